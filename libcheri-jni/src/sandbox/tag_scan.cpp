#include "sandbox/tag_scan.h"

#include <algorithm>

#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// Each free pays for scanning this much: bytes of memory, and lines of tags found there. The bytes
/// after the first few million are slower, having left the processor's cache.
constexpr uint64_t kCachedBytes = 16 << 20;
constexpr uint64_t kCachedBytesPerFree = 512;
constexpr uint64_t kUncachedBytesPerFree = 128;
constexpr uint64_t kLinesPerFree = 2;
/// The processor's own prefetching stops at the end of each page.
constexpr size_t kTagsFetchedAhead = 2048;

/// Reading the tags of this much memory takes a few milliseconds.
constexpr uint64_t kLongScan = 48 << 20;
constexpr uint64_t kLongestYoungScan = 16 << 20;
constexpr uint64_t kShortScan = 4 << 20;
constexpr uint64_t kProtectedPerPart = 16 << 20;
constexpr uint64_t kEffortPerSpan = 64;
constexpr size_t kMostDoubtful = 1 << 16;
/// A watch splits the mapping that the shadow is in.
constexpr uint64_t kMappingsOfWatch = 2;

bool isScanned(const SandboxState &sandbox, const Span &span) {
  if (span.use == Use::Block || span.use == Use::Mapping)
    return mayHoldTags(sandbox.space.table()[span.tag]);
  return span.use == Use::Slots || span.use == Use::ThreadLocals;
}

/// `memset` leaves a pointer's tag behind, but what it has zeroed holds nothing.
[[gnu::no_sanitize("thread")]] bool isZero(const uint64_t &word) { return word == 0; }

bool watchShadow(SandboxState &sandbox) {
  AddressSpace &space = sandbox.space;
  if (!write_watch::isAvailable() || !space.share().take(kMappingsOfWatch))
    return false;
  const uint64_t lastWord = space.start() + space.regionSize() - sizeof(uint64_t);
  if (write_watch::start({alignDown(addressOf(&sandbox.shadow[sandbox.data]), kPage),
                          alignUp(addressOf(&sandbox.shadow[lastWord]), kPage)}))
    return true;
  space.share().giveBack(kMappingsOfWatch);
  return false;
}

/// The same addresses, each only once.
std::vector<AddressRange> merged(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::start);
  std::vector<AddressRange> apart;
  for (const AddressRange &range : ranges) {
    if (!apart.empty() && range.start <= apart.back().end)
      apart.back().end = std::max(apart.back().end, range.end);
    else
      apart.push_back(range);
  }
  return apart;
}

} // namespace

TagScan::TagScan(SandboxState &sandbox)
    : sandbox_(sandbox), pool_(sandbox.heap.state().descriptors), poolTags_(pool_.used()),
      sharedTags_(sandbox.shared.tags()), quarantine_(pool_.quarantined()), unread_{allMemory()} {}

TagScan::TagScan(SandboxState &sandbox, const TagSet &elders)
    : sandbox_(sandbox), pool_(sandbox.heap.state().descriptors), poolTags_(pool_.used()),
      sharedTags_(sandbox.shared.tags()), quarantine_(pool_.quarantinedYoung(elders)),
      unread_{allMemory()}, isForYoung_(true) {}

AddressRange TagScan::allMemory() const {
  return {sandbox_.data, sandbox_.heap.state().pages.top()};
}

bool TagScan::wouldBeLong(SandboxState &sandbox) {
  const Pages &pages = sandbox.heap.state().pages;
  if (pages.top() - sandbox.data < kLongScan)
    return false;
  uint64_t bytes = sandbox.dataEnd - sandbox.data;
  for (uint64_t address = pages.start(); address < pages.top() && bytes < kLongScan;) {
    const Span &span = pages.spanOf(address);
    bytes += isScanned(sandbox, span) ? span.size : 0;
    address = span.end();
  }
  return bytes >= kLongScan;
}

bool TagScan::narrowToWritten() {
  unread_.clear();
  return takeWritten(allMemory(), unread_) <= kLongestYoungScan;
}

bool TagScan::makeGradual() {
  sandbox_.elders.reset();
  sandbox_.isShadowWatched = sandbox_.isShadowWatched || watchShadow(sandbox_);
  unprotected_ = allMemory();
  passBytes_ = unprotected_.end - unprotected_.start;
  return isGradual_ = sandbox_.isShadowWatched;
}

uint64_t TagScan::takeWritten(AddressRange memory, std::vector<AddressRange> &into) const {
  const auto [start, end] = memory;
  const uint64_t firstTag = addressOf(&sandbox_.shadow[start]);
  const uint64_t tagsEnd = addressOf(&sandbox_.shadow[end]);
  std::vector<AddressRange> written;
  const auto find = isForYoung_ ? write_watch::listWritten : write_watch::takeWritten;
  if (!find({firstTag, tagsEnd}, written))
    written = {{firstTag, tagsEnd}};
  const auto wordOf = [&](uint64_t tag) {
    return start + (std::clamp(tag, firstTag, tagsEnd) - firstTag) / sizeof(Tag) * sizeof(uint64_t);
  };
  uint64_t bytes = 0;
  for (const AddressRange &tags : written) {
    into.push_back({wordOf(tags.start), wordOf(tags.end)});
    bytes += into.back().end - into.back().start;
  }
  return bytes;
}

bool TagScan::advance(uint64_t bytes) {
  if (isReady_)
    return true;
  if (unprotected_.start != unprotected_.end) {
    const uint64_t next = std::min(unprotected_.start + kProtectedPerPart, unprotected_.end);
    std::vector<AddressRange> readAnyway;
    takeWritten({std::exchange(unprotected_.start, next), next}, readAnyway);
    return false;
  }
  // Each pass is quicker than the last, so that less is written during it.
  scanUnread(effort_ + (bytes << std::min(passes_, 2U)));
  if (!unread_.empty())
    return false;
  const uint64_t written = takeWritten(allMemory(), unread_);
  isReady_ = written <= kShortScan || written > passBytes_ / 4 * 3;
  passBytes_ = written;
  ++passes_;
  return isReady_;
}

void TagScan::scanRest() {
  isEnding_ = true;
  for (const Seat *each = sandbox_.seats; each != nullptr; each = each->next)
    anyPaused_ |= each->pause.isInForce();
  if (isGradual_) {
    // What is still unread has often been written again, and need not be read twice.
    takeWritten(allMemory(), unread_);
    unread_.insert(unread_.end(), doubtful_.begin(), doubtful_.end());
    unread_ = merged(std::move(unread_));
  }
  scanUnread(UINT64_MAX);
  for (const Seat *each = sandbox_.seats; each != nullptr; each = each->next)
    scan(each->lowestLocal(), each->stack.top);
  for (const Annex *each = sandbox_.space.annexes().newest(); each != nullptr; each = each->older)
    each->shadow.forEachPart([&](uint64_t start, uint64_t end) {
      scanTags(&each->shadow.tags()[start], start, end, /*readable=*/false);
    });
}

void TagScan::scanUnread(uint64_t limit) {
  const Pages &pages = sandbox_.heap.state().pages;
  for (; !unread_.empty(); unread_.pop_back()) {
    auto &[address, end] = unread_.back();
    // A free span can be found only from its first page.
    for (bool startsSpan = false; address < end; effort_ += kEffortPerSpan) {
      if (effort_ >= limit)
        return;
      const uint64_t room = std::min(end - address, alignUp(std::min(limit - effort_, end), kPage));
      uint64_t stop = pages.start();
      bool isRead = address < sandbox_.dataEnd, readable = true;
      if (isRead) {
        stop = sandbox_.dataEnd;
      } else if (address >= pages.start()) {
        const Span *span = startsSpan ? &pages.spanOf(address) : pages.find(address);
        stop = span != nullptr ? span->end() : alignUp(address + 1, kPage);
        isRead = span != nullptr && isScanned(sandbox_, *span);
        readable = isRead && span->use != Use::Mapping;
        startsSpan = span != nullptr;
      }
      const uint64_t next = isRead ? std::min(stop, address + room) : stop;
      if (isRead)
        scan(address, next, readable);
      startsSpan = next == pages.start() || (startsSpan && next == stop);
      address = next;
    }
  }
}

void TagScan::scanNative(const Seat &seat, uint64_t stackPointer) {
  for (const auto *each = seat.parking; each != nullptr; each = each->outer)
    scanWords(seat, each->registers);
  if (seat.nativeTop != 0)
    scanWords(seat, {at<uint64_t>(stackPointer), at<uint64_t>(seat.nativeTop)});
  for (const Word &argument : seat.context().arguments)
    if (const SharedCapabilities::Entry *entry = sandbox_.shared.live(argument.tag);
        entry && (entry->derived() || seat.pause.isInForce()))
      sandbox_.shared.mark(argument.tag);
}

void TagScan::finish() {
  ++sandbox_.code.sweeps;
  if (isForYoung_) {
    pool_.releaseYoung(std::move(quarantine_));
    // It has not seen every tag of a delegation.
    sandbox_.shared.clearMarks();
    // Stacks and annexes are read whole, and the frees between two such scans do not pay for much.
    if (bytesScanned_ > 2 * kLongestYoungScan)
      sandbox_.elders.reset();
    return;
  }
  pool_.release(std::move(quarantine_.tags));
  sandbox_.shared.finishSweep();
  const uint64_t cached = std::min(bytesScanned_, kCachedBytes);
  sandbox_.lastSweepCost = cached / kCachedBytesPerFree +
                           (bytesScanned_ - cached) / kUncachedBytesPerFree +
                           linesRead_ / kLinesPerFree;
  if (isGradual_)
    sandbox_.elders = pool_.inUse();
}

void TagScan::scan(uint64_t start, uint64_t end, bool readable) {
  scanTags(&sandbox_.shadow[start], start, end, readable);
}

void TagScan::scanTags(Tag *tags, uint64_t start, uint64_t end, bool readable) {
  const size_t count = (end - start) / sizeof(uint64_t);
  const Tag poolEnd = poolTags_.end;
  const Tag firstShared = sharedTags_.first;
  const Tag highestOld = quarantine_.lowest - 1;
  uint64_t linesRead = 0;
  for (size_t line = 0; line < count; line += kTagsPerLine) {
    __builtin_prefetch(tags + line + kTagsFetchedAhead, /*write=*/0, /*locality=*/2);
    if (lineIsClear(tags + line))
      continue;
    ++linesRead;
    // Long-lived blocks tend to have the low descriptors, and those in quarantine the high ones.
    for (unsigned rest = tagsAbove(tags + line, highestOld); rest != 0; rest &= rest - 1) {
      const size_t index = line + std::countr_zero(rest);
      const Tag tag = peek(tags[index]);
      if (quarantine_.tags.contains(std::min(tag, poolEnd)) || tag >= firstShared) [[unlikely]]
        if (index < count)
          visit(tags[index], readable ? at<uint64_t>(start) + index : nullptr);
    }
  }
  bytesScanned_ += end - start;
  effort_ += end - start;
  linesRead_ += linesRead;
}

/// Replaces by exchange, because a running thread may have stored a good tag since.
void TagScan::visit(Tag &place, const uint64_t *word) {
  Tag tag = peek(place);
  if (poolTags_.contains(tag)) {
    if (quarantine_.tags.contains(tag))
      std::atomic_ref(place).compare_exchange_strong(tag, kFreedMarker);
  } else if (sharedTags_.contains(tag)) {
    if (sandbox_.shared.live(tag) == nullptr)
      std::atomic_ref(place).compare_exchange_strong(tag, kRevokedMarker);
    else if (word == nullptr || anyPaused_ || !isZero(*word) ||
             (!isEnding_ && doubtful_.size() == kMostDoubtful))
      sandbox_.shared.mark(tag);
    else if (!isEnding_)
      doubtful_.push_back({addressOf(word), addressOf(word + 1)});
  }
}

[[gnu::no_sanitize("address", "thread")]] void TagScan::scanWords(const Seat &seat,
                                                                  std::span<const uint64_t> words) {
  const uint64_t table = addressOf(&seat.table()[0]);
  for (const uint64_t word : words) {
    keep(word);
    keep(word >> 32);
    // Compiled code may keep the descriptor's address instead of its tag.
    if (word - table <= UINT32_MAX)
      keep(alignDown(word - table, kTagStride));
  }
  linesRead_ += words.size_bytes() / (kTagsPerLine * sizeof(Tag));
}

void TagScan::keep(Tag tag) {
  if (tag % kTagStride != 0)
    return;
  if (poolTags_.contains(tag))
    quarantine_.tags.erase(tag);
  else
    sandbox_.shared.mark(tag);
}

} // namespace cheri
