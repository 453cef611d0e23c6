#include "heap/mapping_loan.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "cheri/lent_files.h"
#include "heap/mappings.h"

namespace cheri {
namespace {

/// Of all sandboxes together.
constexpr uint64_t kMostSavedPages = (uint64_t{256} << 20) / kPage;
/// Of one mapping. The unused end of a file is often far larger than its data.
constexpr uint64_t kMostBytesRead = uint64_t{4} << 30;

struct LentFiles {
  /// Its holder never touches a mapping, so a signal handler may take it.
  SpinLock lock;
  std::unordered_set<MappingLoan *> loans;
  std::atomic<size_t> count = 0;
  uint64_t savedPages = 0;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
LentFiles &lentFiles = *new LentFiles;

} // namespace

MappingLoan::MappingLoan(std::weak_ptr<Mappings> lender, std::shared_ptr<const void> ground,
                         std::optional<FilePlace> file, Descriptor &descriptor)
    : lender_(std::move(lender)), ground_(std::move(ground)), file_(file),
      descriptor_(&descriptor) {
  if (!file_)
    return;
  const std::lock_guard guard(lentFiles.lock);
  lentFiles.loans.insert(this);
  ++lentFiles.count;
}

MappingLoan::~MappingLoan() {
  if (file_) {
    const std::lock_guard guard(lentFiles.lock);
    lentFiles.loans.erase(this);
    --lentFiles.count;
    lentFiles.savedPages -= saved_.size();
  }
  if (const std::shared_ptr<Mappings> lender = lender_.lock())
    lender->releaseReturned();
}

void MappingLoan::include(uint64_t start, uint64_t size) {
  if (!file_)
    return;
  const std::lock_guard guard(lentFiles.lock);
  start_ = std::min(start_, start);
  end_ = std::max(end_, start + size);
}

void MappingLoan::noteUnmapped() {
  const std::lock_guard guard(lentFiles.lock);
  descriptor_ = nullptr;
}

bool MappingLoan::restore(uint64_t address) {
  const uint64_t page = alignDown(address, kPage);
  const std::lock_guard guard(lentFiles.lock);
  for (const MappingLoan *loan : lentFiles.loans) {
    if (page + kPage <= loan->start_ || page >= loan->end_)
      continue;
    if (loan->descriptor_ != nullptr) {
      addFlag(*loan->descriptor_, label::kDetached);
      empty(*loan->descriptor_);
    }
    const auto found = loan->saved_.find(page);
    return found != loan->saved_.end() && overlayCopy(page, found->second);
  }
  return false;
}

bool MappingLoan::lendsOnlyZeroes(uint64_t from, uint64_t to) const {
  from = std::max(from, start_ - file_->origin);
  to = std::min(to, end_ - file_->origin);
  if (from >= to)
    return true;
  std::vector<std::byte> bytes(to - from);
  return copyWithoutSignal(file_->origin + from, bytes) &&
         std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

bool MappingLoan::save(uint64_t start, uint64_t size) {
  if (size > kMostBytesRead)
    return false;
  std::vector<std::byte> piece(std::min(size, 256 * kPage));
  for (uint64_t done = 0; done < size; done += piece.size()) {
    piece.resize(std::min(piece.size(), size - done));
    if (!copyWithoutSignal(start + done, piece))
      return false;
    for (size_t offset = 0; offset < piece.size(); offset += kPage) {
      const std::span page = std::span(piece).subspan(offset, kPage);
      // What was saved before the file grew again is out of date.
      lentFiles.savedPages -= saved_.erase(start + done + offset);
      if (page[0] == std::byte{0} && std::ranges::equal(page.first(kPage - 1), page.subspan(1)))
        continue;
      if (lentFiles.savedPages == kMostSavedPages)
        return false;
      saved_[start + done + offset].assign(page.begin(), page.end());
      ++lentFiles.savedPages;
    }
  }
  return true;
}

bool anyFileIsLent() { return lentFiles.count != 0; }

bool saveLentBytes(int file, uint64_t size) {
  struct stat status{};
  if (!anyFileIsLent() || fstat(file, &status) != 0 || size >= uint64_t(status.st_size))
    return true;
  const std::lock_guard guard(lentFiles.lock);
  for (MappingLoan *loan : lentFiles.loans) {
    const FilePlace &place = *loan->file_;
    if (place.device != status.st_dev || place.inode != status.st_ino || loan->end_ == 0)
      continue;
    // Linux zeroes the rest of the last page, and sends no signal to whoever reads it.
    const uint64_t kept = alignUp(size, kPage);
    if (!loan->lendsOnlyZeroes(size, kept))
      return false;
    // In offsets, since the origin can wrap round.
    const uint64_t first = std::max(alignDown(loan->start_ - place.origin, kPage), kept);
    const uint64_t last =
        alignUp(std::min<uint64_t>(loan->end_ - place.origin, status.st_size), kPage);
    if (first < last && !loan->save(place.origin + first, last - first))
      return false;
  }
  return true;
}

} // namespace cheri
