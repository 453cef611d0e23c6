#include "heap/mappings.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "cheri/sandbox.h"

namespace cheri {
namespace {

/// So that one sandbox cannot take the mappings that the others need.
constexpr unsigned kMostFiles = 2048;
/// A file splits the region's mapping in three, and may have a standby.
constexpr unsigned kMappingsPerFile = 3;

std::optional<FilePlace> placeOf(const std::optional<FileRange> &file, uint64_t start) {
  if (!file)
    return std::nullopt;
  struct stat status{};
  fstat(file->descriptor, &status);
  return FilePlace{status.st_dev, status.st_ino, start - file->offset};
}

} // namespace

Word Mappings::map(TagBatch &tags, uint64_t size, Access access, std::optional<FileRange> file,
                   const std::function<bool()> &isAlone) {
  const std::lock_guard guard(mutex_);
  errno = size == 0 ? EINVAL : ENOMEM;
  if (size == 0 || size > INT64_MAX || (file && files_ == kMostFiles))
    return {};
  size = alignUp(size, kPage);
  const bool isShared = file && file->shared;
  TagBatch rest = tags;
  if (isShared && isAlone())
    annexes_.forgetWriters();
  const Home home = takeHome(size, access, isShared, rest.take());
  const Tag tag = home.tag;
  if (home.size == 0) {
    errno = ENOMEM;
    return {};
  }
  std::optional<StandbyFile> standby;
  if (file) {
    // On Linux, a private mapping that is never written follows the file as a shared one does.
    if (file->shared && access != Access::ReadWrite) {
      file->shared = false;
      standby.emplace(size, *file);
    }
    if (!addFile(home.base, size, *file)) {
      const int error = errno;
      giveHome(home);
      errno = error;
      return {};
    }
  }
  if (home.span != nullptr)
    tags = rest;
  Mapping mapping{home,
                  {home.base, home.base + size, file.has_value()},
                  access,
                  isShared,
                  placeOf(file, home.base),
                  std::move(standby),
                  {}};
  publish(tag, mappings_.emplace(tag, std::move(mapping)).first->second, abi::kNoTagsYet);
  return {home.base, tag};
}

Mappings::Home Mappings::takeHome(uint64_t size, Access access, bool isShared, Tag tag) {
  // A span's tags are quicker to reach, but one that is not written has none, and crowds the heap.
  const bool prefersAnnex = isShared && access != Access::ReadWrite && size > tagMask_ / 8;
  const Home first = prefersAnnex ? takeAnnex(size, access) : takeSpan(size, isShared, tag);
  if (first.size != 0 || !isShared)
    return first;
  return prefersAnnex ? takeSpan(size, isShared, tag) : takeAnnex(size, access);
}

Mappings::Home Mappings::takeSpan(uint64_t size, bool isShared, Tag tag) {
  if (size > SandboxOptions::kMostMemory)
    return {};
  // The extra page keeps one past the end from being another object's address.
  Span *span = heap_.takeSpan(size + kPage, Use::Mapping, isShared ? kPage : size, tag);
  if (span == nullptr)
    return {};
  return {.span = span, .base = span->base, .size = span->size, .tag = tag};
}

Mappings::Home Mappings::takeAnnex(uint64_t size, Access access) {
  Annex *annex = annexes_.take(size, /*isPrivate=*/access != Access::ReadWrite);
  if (annex == nullptr)
    return {};
  if (annex->firstTag == 0) {
    const auto guard = heap_.lock();
    annex->firstTag = heap_.state().descriptors.takeRun(Annex::kDescriptors).value_or(0);
  }
  if (annex->firstTag == 0) {
    annex->isTaken = false;
    return {};
  }
  annex->tag = annex->firstTag + annex->uses++ % Annex::kDescriptors * kTagStride;
  return {.annex = annex, .base = annex->start, .size = size, .tag = annex->tag};
}

void Mappings::giveHome(const Home &home) {
  if (home.span != nullptr) {
    heap_.giveSpan(*home.span);
    return;
  }
  home.annex->shadow.clear(quota_);
  home.annex->tag = 0;
  home.annex->isTaken = false;
}

Tag Mappings::occupantOf(uint64_t address) {
  if (const Annex *annex = annexes_.find(address))
    return annex->tag;
  const std::optional<Heap::Occupant> occupant = heap_.occupantOf(address);
  return occupant && occupant->use == Use::Mapping ? occupant->tag : 0;
}

bool Mappings::addFile(uint64_t start, uint64_t size, const FileRange &file) {
  if (!share_.take(kMappingsPerFile)) {
    errno = ENOMEM;
    return false;
  }
  if (!overlayFile(start, size, file)) {
    share_.giveBack(kMappingsPerFile);
    return false;
  }
  ++files_;
  return true;
}

bool Mappings::unmap(Word start, uint64_t size) {
  std::shared_ptr<MappingLoan> loan; // Its destructor takes the lock.
  const std::lock_guard guard(mutex_);
  Mapping *mapping = find(start, size);
  if (mapping == nullptr)
    return false;
  Bounds &bounds = mapping->bounds;
  if (size == bounds.end - bounds.base) {
    const Home home = mapping->home;
    loan = mapping->loan.lock();
    const bool isLent = loan != nullptr;
    if (isLent) {
      loan->noteUnmapped();
      mapping->standby.reset();
      unreturned_.push_back(std::move(*mapping));
      unreturnedBytes_ += home.size;
    } else if (!removeFile(*mapping)) {
      return false;
    }
    empty(table_[start.tag]);
    if (home.span != nullptr)
      heap_.quarantine(start.tag, label::kUnknownSize);
    else
      poke(table_[start.tag].tagMask, labelled(0, label::kFreed | label::kUnknownSize));
    mappings_.erase(start.tag);
    if (!isLent)
      giveHome(home);
    else if (home.span != nullptr)
      heap_.withholdSpan(*home.span);
    else
      home.annex->tag = 0;
    return true;
  }
  if (start.value == bounds.base)
    bounds.base += size;
  else if (start.value + size == bounds.end)
    bounds.end -= size;
  republish(start.tag, *mapping);
  if (!mapping->file && mapping->loan.expired())
    discard(start.value, size);
  return true;
}

bool Mappings::removeFile(const Mapping &mapping) {
  if (!mapping.file)
    return true;
  // A thread may still be storing there, and no quota bounds the zero pages of an annex.
  const auto overlay = mapping.home.annex != nullptr ? overlayNothing : overlayZeroes;
  if (!overlay(mapping.home.base, mapping.home.size))
    return false;
  --files_;
  share_.giveBack(kMappingsPerFile);
  return true;
}

std::shared_ptr<const void> Mappings::lend(const std::weak_ptr<Mappings> &self,
                                           std::shared_ptr<const void> ground,
                                           std::span<std::byte> bytes) {
  std::shared_ptr<MappingLoan> loan; // Its destructor takes the lock.
  const std::lock_guard guard(mutex_);
  const Tag tag = mappings_.empty() ? 0 : occupantOf(addressOf(bytes.data()));
  if (tag == 0)
    return ground;
  Mapping &mapping = mappings_.at(tag);
  loan = mapping.loan.lock();
  if (loan == nullptr)
    mapping.loan = loan =
        std::make_shared<MappingLoan>(self, std::move(ground), mapping.file, table_[tag]);
  loan->include(addressOf(bytes.data()), bytes.size());
  return loan;
}

void Mappings::releaseReturned() {
  const std::lock_guard guard(mutex_);
  unreturned_.remove_if([&](const Mapping &mapping) {
    if (!mapping.loan.expired() || !removeFile(mapping))
      return false;
    unreturnedBytes_ -= mapping.home.size;
    giveHome(mapping.home);
    return true;
  });
}

Sandbox::Unreturned Mappings::unreturned() {
  const std::lock_guard guard(mutex_);
  return {unreturnedBytes_, unreturned_.size()};
}

bool Mappings::protect(Word start, uint64_t size, Access access) {
  const std::lock_guard guard(mutex_);
  Mapping *mapping = find(start, size);
  if (mapping == nullptr)
    return false;
  if (access == Access::ReadWrite && mapping->standby) {
    if (!mapping->standby->moveTo(mapping->home.base))
      return false;
    mapping->standby.reset();
  }
  const bool whole = size == mapping->bounds.end - mapping->bounds.base;
  mapping->access = whole ? access : std::max(access, mapping->access);
  republish(start.tag, *mapping);
  return true;
}

bool Mappings::anyWritesFile() {
  const std::lock_guard guard(mutex_);
  return files_ != 0 && std::ranges::any_of(mappings_, [](const auto &entry) {
           return entry.second.isShared && entry.second.access == Access::ReadWrite;
         });
}

std::optional<Mappings::Bounds> Mappings::boundsOf(Tag tag) {
  const std::lock_guard guard(mutex_);
  const auto found = mappings_.find(tag);
  return found != mappings_.end() ? std::optional(found->second.bounds) : std::nullopt;
}

Mappings::Mapping *Mappings::find(Word start, uint64_t &size) {
  const auto found = mappings_.find(start.tag);
  if (found == mappings_.end() || size == 0 || start.value % kPage != 0 ||
      !covers(found->second.bounds.base, found->second.bounds.end, start.value, size))
    return nullptr;
  size = alignUp(size, kPage);
  return &found->second;
}

void Mappings::publish(Tag tag, Mapping &mapping, uint64_t tagMask) {
  const auto [base, end, isFile] = mapping.bounds;
  mapping.wasWritable |= mapping.access == Access::ReadWrite;
  if (mapping.home.annex != nullptr) {
    mapping.home.annex->wasWritable |= mapping.wasWritable;
    tagMask = annexesHoldTags_ ? abi::kInAnnex | (mapping.wasWritable ? abi::kTagsInAnnex : 0) : 0;
  }
  fill(table_[tag],
       {base, mapping.access >= Access::Read ? end : 0,
        mapping.access == Access::ReadWrite ? end : 0, labelled(tagMask, label::kMapping)});
}

void Mappings::republish(Tag tag, Mapping &mapping) {
  if ((labelOf(table_[tag]) & label::kDetached) == 0)
    publish(tag, mapping, tagMask_);
}

} // namespace cheri
