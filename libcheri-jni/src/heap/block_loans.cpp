#include "heap/block_loans.h"

namespace cheri {
namespace {

/// With its records, here and in the host.
uint64_t weightOf(const ClaimedBlock &block) { return block.size + 256; }

} // namespace

class BlockLoans::BlockLoan {
public:
  BlockLoan(std::weak_ptr<BlockLoans> lender, std::shared_ptr<const void> ground, uint64_t base)
      : lender_(std::move(lender)), ground_(std::move(ground)), base_(base) {}
  ~BlockLoan() {
    if (const std::shared_ptr<BlockLoans> lender = lender_.lock())
      lender->takeBack(base_);
  }
  BlockLoan(const BlockLoan &) = delete;
  BlockLoan &operator=(const BlockLoan &) = delete;

private:
  std::weak_ptr<BlockLoans> lender_;
  std::shared_ptr<const void> ground_;
  uint64_t base_;
};

std::shared_ptr<const void> BlockLoans::lend(const std::weak_ptr<BlockLoans> &self,
                                             std::shared_ptr<const void> ground, uint64_t base) {
  const void *address = ground.get();
  const std::lock_guard guard(mutex_);
  Lent &lent = byBase_[base];
  std::shared_ptr<BlockLoan> loan = lent.loan.lock();
  if (loan == nullptr)
    lent.loan = loan = std::make_shared<BlockLoan>(self, std::move(ground), base);
  return {std::move(loan), address};
}

bool BlockLoans::free(const ClaimedBlock &block) {
  const std::lock_guard guard(mutex_);
  const auto found = byBase_.find(block.base);
  if (found == byBase_.end() || found->second.loan.expired())
    return false;
  heap_.setAside(block);
  found->second.freed = block;
  unreturnedBytes_ += weightOf(block);
  return true;
}

void BlockLoans::takeBack(uint64_t base) {
  const std::lock_guard guard(mutex_);
  const auto found = byBase_.find(base);
  // The block may have been lent again since the loan expired.
  if (found == byBase_.end() || !found->second.loan.expired())
    return;
  if (const std::optional<ClaimedBlock> &freed = found->second.freed) {
    unreturnedBytes_ -= weightOf(*freed);
    heap_.finishFreeing(*freed);
  }
  byBase_.erase(found);
}

} // namespace cheri
