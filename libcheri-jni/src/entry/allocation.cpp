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

/// Needs the heap's lock.
bool takeBatch(Seat &seat, DescriptorPool &pool, bool mayBeFresh) {
  std::optional<TagBatch> batch = pool.takeReleased(seat.number);
  if (!batch && mayBeFresh)
    batch = pool.takeFresh();
  if (batch) {
    seat.cache.tags = *batch;
    seat.recentBlocks.add(*batch);
  }
  return batch.has_value();
}

} // namespace

bool ensureDescriptor(Seat &seat) {
  if (seat.cache.tags.unused != 0)
    return true;
  SandboxState &sandbox = seat.owner;
  DescriptorPool &pool = sandbox.heap.state().descriptors;
  auto guard = sandbox.heap.lock();
  const auto sweepAndTake = [&](uint64_t worthwhile, Pace pace) {
    guard.unlock();
    sweepWhileRunning(seat, worthwhile, pace);
    guard.lock();
    return takeBatch(seat, pool, /*mayBeFresh=*/true);
  };
  if (const auto cost = youngSweepCost(sandbox); cost && pool.takenLately() >= *cost) {
    guard.unlock();
    sweepWhileRunning(seat, *cost / 2, Pace::YoungOnly);
    guard.lock();
  }
  const uint64_t budget = kLeastQuarantine + sweepCost(sandbox);
  const bool isSweeping = sandbox.gradualScan != nullptr;
  const bool isDue = pool.taken() >= budget;
  if (!isSweeping && takeBatch(seat, pool, !isDue))
    return true;
  if ((isSweeping || isDue) && sweepAndTake(budget / 2, Pace::Gradual))
    return true;
  // When the table is full, any descriptor that can be had is worth a sweep.
  return sweepAndTake(1, Pace::AtOnce);
}

Word allocate(Seat &seat, const Heap::Request &request) {
  const auto attempt = [&] {
    return ensureDescriptor(seat) ? seat.owner.heap.allocate(seat.cache, request) : Word{};
  };
  Word block = attempt();
  if (block.value == 0 && seat.owner.shared.anyRevoked()) [[unlikely]] {
    // Copies that have been released may still be counted against the quota.
    seat.owner.shared.collect(SharedCapabilities::Haste::Thorough);
    block = attempt();
  }
  if (block.value == 0)
    reportMemoryFull(seat.owner, request.size);
  return block;
}

void reportMemoryFull(Sandbox &sandbox, uint64_t size) {
  if (size <= SandboxOptions::kMostMemory && sandbox.options().memoryFull != nullptr)
    sandbox.options().memoryFull(sandbox);
}

uint64_t usableSize(const Seat &seat, Word block) {
  if (block.value == 0)
    return 0;
  const std::optional<uint64_t> size = seat.owner.heap.sizeOf(block);
  if (!size)
    throw notABlock(seat, "malloc_usable_size", block);
  return *size;
}

void free(Seat &seat, Word block) {
  if (block.value == 0)
    return;
  const std::optional<ClaimedBlock> claimed = seat.owner.heap.claim(block);
  if (!claimed)
    throw notABlock(seat, "free", block);
  seat.owner.free(seat.cache, *claimed);
}

Word reallocate(Seat &seat, Word block, uint64_t size) {
  if (block.value == 0)
    return allocate(seat, {.size = size});
  Heap &heap = seat.owner.heap;
  const std::optional<ClaimedBlock> old = heap.claim(block);
  if (!old)
    throw notABlock(seat, "realloc", block);
  // A block that stays keeps its tag: C code that sees the same address keeps its old pointers.
  if ((old->label & label::kHasDerived) == 0 && heap.resize(*old, size))
    return block;
  const Word moved = allocate(seat, {.size = size, .growing = size > old->size});
  if (moved.value == 0) {
    heap.unclaim(*old);
    return {};
  }
  const uint64_t kept = std::min(size, old->size);
  std::memcpy(at(moved.value), at(old->base), kept);
  if (old->mayHoldTags && kept >= sizeof(uint64_t)) {
    expectTags(seat.table()[moved.tag], seat.context().tagMask);
    seat.owner.shadow.copy(moved.value, seat.owner.shadow, old->base, kept);
  }
  if (!heap.freeCached(seat.cache, *old))
    seat.owner.free(seat.cache, *old);
  return moved;
}

} // namespace cheri
