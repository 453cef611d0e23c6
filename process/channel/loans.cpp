#include "loans.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "cheri/process/library.h"

namespace cheri::process {
namespace {

/// Every mapping of the file is aligned to this.
constexpr uint64_t kGranule = 256 << 10;

constinit std::atomic<uint64_t> orphanedBytes = 0;

} // namespace

class Loans::Loan {
public:
  Loan(std::shared_ptr<Loans> loans, uint64_t offset, std::span<std::byte> bytes,
       std::shared_ptr<const void> mapping)
      : loans_(std::move(loans)), start_(offset & -kGranule), end_(offset + bytes.size()),
        first_(bytes.data() - offset % kGranule), mapping_(std::move(mapping)) {
    const std::scoped_lock lock(loans_->mutex_);
    for (uint64_t granule = start_; granule < end_; granule += kGranule)
      if (++loans_->borrowers_[granule] == 1 && loans_->hasEnded_)
        orphanedBytes += kGranule;
  }

  ~Loan() {
    const std::scoped_lock lock(loans_->mutex_);
    for (uint64_t granule = start_; granule < end_; granule += kGranule) {
      const auto found = loans_->borrowers_.find(granule);
      if (--found->second != 0)
        continue;
      loans_->borrowers_.erase(found);
      if (loans_->hasEnded_) {
        madvise(first_ + (granule - start_), kGranule, MADV_REMOVE);
        orphanedBytes -= kGranule;
      }
    }
  }

  Loan(const Loan &) = delete;
  Loan &operator=(const Loan &) = delete;

private:
  const std::shared_ptr<Loans> loans_;
  const uint64_t start_;
  const uint64_t end_;
  std::byte *const first_;
  const std::shared_ptr<const void> mapping_;
};

std::shared_ptr<const void> Loans::lend(uint64_t offset, std::span<std::byte> bytes,
                                        std::shared_ptr<const void> mapping) {
  // They all point here, so that the JVM counts them as one resource.
  return {std::make_shared<Loan>(shared_from_this(), offset, bytes, std::move(mapping)), this};
}

void Loans::freeTheRest(int file, wire::Range spared) {
  const auto punch = [&](uint64_t from, uint64_t to) {
    if (from < to)
      fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(from),
                static_cast<off_t>(to - from));
  };
  const auto freeBetween = [&](uint64_t from, uint64_t to) {
    punch(from, std::min(to, spared.start));
    punch(std::max(from, spared.start + spared.size), to);
  };
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(hasEnded_, true))
    orphanedBytes += borrowers_.size() * kGranule;
  uint64_t from = 0;
  for (const auto &[granule, count] : borrowers_)
    freeBetween(std::exchange(from, granule + kGranule), granule);
  freeBetween(from, wire::kMemoryFileSize);
}

uint64_t bytesLentByEndedHelpers() { return orphanedBytes; }

} // namespace cheri::process
