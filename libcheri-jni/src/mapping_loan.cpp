#include "mapping_loan.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "cheri/lent_files.h"
#include "sandbox_state.h"

namespace cheri {
namespace {

/// Of all sandboxes together.
constexpr uint64_t kMostSavedBytes = uint64_t{256} << 20;

struct LentFiles {
  /// Its holder never touches a mapping, so a signal handler may take it.
  SpinLock lock;
  std::unordered_set<MappingLoan *> loans;
  std::atomic<size_t> count = 0;
  uint64_t savedBytes = 0;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
LentFiles &lentFiles = *new LentFiles;

} // namespace

MappingLoan::MappingLoan(Sandbox &lender, std::shared_ptr<const void> ground,
                         std::optional<FilePlace> file)
    : lender_(lender.weak_from_this()), ground_(std::move(ground)), file_(file) {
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
    for (const Saved &saved : saved_)
      lentFiles.savedBytes -= saved.bytes.size();
  }
  if (const std::shared_ptr<Sandbox> lender = lender_.lock())
    stateOf(*lender).mappings.releaseReturned();
}

void MappingLoan::include(uint64_t start, uint64_t size) {
  if (!file_)
    return;
  const std::lock_guard guard(lentFiles.lock);
  start_ = std::min(start_, alignDown(start, kPage));
  end_ = std::max(end_, alignUp(start + size, kPage));
}

bool MappingLoan::restore(uint64_t address) {
  const uint64_t page = alignDown(address, kPage);
  const std::lock_guard guard(lentFiles.lock);
  for (const MappingLoan *loan : lentFiles.loans)
    for (const Saved &saved : loan->saved_)
      if (page - saved.start < saved.bytes.size())
        return overlayCopy(page, std::span(saved.bytes).subspan(page - saved.start, kPage));
  return false;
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
    // In offsets, since the origin can wrap round.
    const uint64_t first = std::max(loan->start_ - place.origin, alignUp(size, kPage));
    const uint64_t last = std::min(loan->end_ - place.origin, alignUp(status.st_size, kPage));
    if (first >= last)
      continue;
    const uint64_t start = place.origin + first;
    // What was saved from here, before the file grew again, is out of date.
    for (MappingLoan::Saved &saved : loan->saved_) {
      if (saved.start < start + (last - first)) {
        const uint64_t kept = std::min(saved.bytes.size(), start - std::min(start, saved.start));
        lentFiles.savedBytes -= saved.bytes.size() - kept;
        saved.bytes.resize(kept);
        saved.bytes.shrink_to_fit();
      }
    }
    std::erase_if(loan->saved_, [](const auto &saved) { return saved.bytes.empty(); });
    if (last - first > kMostSavedBytes - lentFiles.savedBytes)
      return false;
    std::vector<std::byte> bytes(last - first);
    if (!copyWithoutSignal(start, bytes))
      return false;
    loan->saved_.push_back({start, std::move(bytes)});
    lentFiles.savedBytes += last - first;
  }
  return true;
}

} // namespace cheri
