#include "entry/allocation.h"

#include <algorithm>
#include <cstring>

#include "fault/diagnosis.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/sweep.h"

namespace cheri {
namespace {

/// The quarantine of the smallest heap: few enough descriptors to stay in the processor's cache.
constexpr uint64_t kLeastQuarantine = 2048;

} // namespace

bool ensureDescriptor(Seat &thread) {
  if (thread.cache.tags.unused != 0)
    return true;
  SandboxState &sandbox = thread.owner;
  DescriptorPool &pool = sandbox.heap.state().descriptors;
  for (bool swept = false;; swept = true) {
    auto guard = sandbox.heap.lock();
    const uint64_t budget = kLeastQuarantine + sweepCost(sandbox);
    std::optional<TagBatch> batch = pool.takeReleased(thread.number);
    if (!batch && (swept || pool.taken() < budget))
      batch = pool.takeFresh();
    if (batch) {
      thread.cache.tags = *batch;
      thread.recentBlocks.add(*batch);
    }
    if (batch || swept)
      return batch.has_value();
    // When the table is full, any descriptor that can be had is worth a sweep.
    const uint64_t worthwhile = pool.taken() < budget ? 1 : budget / 2;
    guard.unlock();
    sweepWhileRunning(thread, worthwhile);
  }
}

Word allocate(Seat &thread, const Heap::Request &request) {
  const Word block =
      ensureDescriptor(thread) ? thread.owner.heap.allocate(thread.cache, request) : Word{};
  if (block.value == 0)
    reportMemoryFull(thread.owner, request.size);
  return block;
}

void reportMemoryFull(Sandbox &sandbox, uint64_t size) {
  if (size <= SandboxOptions::kMostMemory && sandbox.options().memoryFull != nullptr)
    sandbox.options().memoryFull(sandbox);
}

uint64_t usableSize(const Seat &thread, Word block) {
  if (block.value == 0)
    return 0;
  const std::optional<uint64_t> size = thread.owner.heap.sizeOf(block);
  if (!size)
    throw notABlock(thread, "malloc_usable_size", block);
  return *size;
}

void free(Seat &thread, Word block) {
  if (block.value == 0)
    return;
  const std::optional<ClaimedBlock> claimed = thread.owner.heap.claim(block);
  if (!claimed)
    throw notABlock(thread, "free", block);
  thread.owner.free(thread.cache, *claimed);
}

Word reallocate(Seat &thread, Word block, uint64_t size) {
  if (block.value == 0)
    return allocate(thread, {.size = size});
  Heap &heap = thread.owner.heap;
  const std::optional<ClaimedBlock> old = heap.claim(block);
  if (!old)
    throw notABlock(thread, "realloc", block);
  // A block that stays keeps its tag: C code that sees the same address keeps its old pointers.
  if ((old->label & label::kHasDerived) == 0 && heap.resize(*old, size))
    return block;
  const Word moved = allocate(thread, {.size = size, .growing = size > old->size});
  if (moved.value == 0) {
    heap.unclaim(*old);
    return {};
  }
  const uint64_t kept = std::min(size, old->size);
  std::memcpy(at(moved.value), at(old->base), kept);
  if (old->mayHoldTags && kept >= sizeof(uint64_t)) {
    expectTags(thread.table()[moved.tag], thread.context().tagMask);
    thread.owner.shadow.copy(moved.value, old->base, kept);
  }
  if (!heap.freeCached(thread.cache, *old))
    thread.owner.free(thread.cache, *old);
  return moved;
}

} // namespace cheri
