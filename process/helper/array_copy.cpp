#include "array_copy.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "heap.h"

namespace cheri::helper {
namespace {

constexpr size_t kMostSpare = 8;
constexpr unsigned kMostGuards = 4096;
constinit std::atomic<unsigned> guards = 0;

void destroy(const GuardedBlocks::Block &block) {
  if (block.hasGuard) {
    mprotect(block.start + block.size, kPage, PROT_READ | PROT_WRITE);
    --guards;
  }
  release(block.start);
}

} // namespace

GuardedBlocks::~GuardedBlocks() { std::ranges::for_each(spare_, destroy); }

GuardedBlocks::Block GuardedBlocks::take(size_t size) {
  // With its guard, a block fills a size of the heap's.
  const size_t rounded = std::bit_ceil(size + kPage) - kPage;
  for (auto spare = spare_.end(); spare != spare_.begin();) {
    if (const Block block = *--spare; block.size == rounded) {
      spare_.erase(spare);
      return block;
    }
  }
  if (guards >= kMostGuards)
    return {static_cast<std::byte *>(allocate(size, Quota::Obey)), size, false};
  auto *start = static_cast<std::byte *>(allocate(rounded + kPage, Quota::Obey, kPage));
  const bool hasGuard = start != nullptr && mprotect(start + rounded, kPage, PROT_NONE) == 0;
  guards += hasGuard ? 1 : 0;
  return {start, rounded, hasGuard};
}

void GuardedBlocks::give(Block block) {
  if (!block.hasGuard)
    return destroy(block);
  if (spare_.size() == kMostSpare) {
    destroy(spare_.front());
    spare_.erase(spare_.begin());
  }
  spare_.push_back(block);
}

} // namespace cheri::helper
