#include "sandbox/sweep.h"

#include <algorithm>
#include <thread>

#include "arch/x86_64/processor.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/standstill.h"
#include "sandbox/tag_scan.h"

namespace cheri {
namespace {

/// Besides the tags that it reads, each free pays for looking at this many entries.
constexpr uint64_t kDescriptorsPerFree = 16;
constexpr uint64_t kSharedPerFree = 4;
/// Besides those, a sweep of the young has Linux look at a page of the shadow for each free. This
/// many frees pay for the most that it reads.
constexpr uint64_t kLeastYoungSweepCost = 256 << 10;
constexpr uint64_t kLeastDeadEntries = 128;
constexpr uint32_t kLeastDerivedLimit = 4096;

/// A part of a gradual sweep, for each batch of descriptors or each delegation. That is eight times
/// what their frees pay for, so the quarantine grows by about an eighth meanwhile.
constexpr uint64_t kBytesPerPart = 64 << 10;
/// The revoker's parts, and the rest between them in which other threads can get the locks.
constexpr uint64_t kBytesPerRevokersPart = 2 << 20;
constexpr std::chrono::microseconds kRestBetweenParts{60};

struct SweepLocks {
  explicit SweepLocks(SandboxState &sandbox)
      : shared(sandbox.shared.lock()), heap(sandbox.heap.lock()) {}
  std::unique_lock<SpinLock> shared;
  std::unique_lock<SpinLock> heap;
};

// These four need the locks.

void dropGradualScan(SandboxState &sandbox) {
  sandbox.isRevokersScan = false;
  if (std::exchange(sandbox.gradualScan, nullptr) != nullptr)
    sandbox.shared.clearMarks();
}

/// Whether the gradual scan is ready to end. If this throws, the scan is dropped.
bool advanceGradualScan(SandboxState &sandbox, uint64_t bytes) {
  try {
    return sandbox.gradualScan->advance(bytes);
  } catch (...) {
    dropGradualScan(sandbox);
    throw;
  }
}

/// A reset would undo what a gradual scan relies on.
bool suitsGradualScan(SandboxState &sandbox) {
  return sandbox.saved == nullptr && TagScan::wouldBeLong(sandbox);
}

/// Null if there is too little to release, or too much to read.
std::unique_ptr<TagScan> startYoungScan(SandboxState &sandbox, uint64_t worthwhile) {
  if (!sandbox.elders)
    return nullptr;
  auto scan = std::make_unique<TagScan>(sandbox, *sandbox.elders);
  if (scan->quarantined() < worthwhile)
    return nullptr;
  if (scan->narrowToWritten())
    return scan;
  // The written pages only grow in number, until a gradual sweep protects them again.
  sandbox.elders.reset();
  return nullptr;
}

uint64_t progressOf(const SandboxState &sandbox) {
  uint64_t progress = 0;
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    progress += peek(each->visitsEnded) + peek(each->resumptions);
  return progress;
}

/// Reads most of a large heap while the threads run on. It starts afresh, since an earlier scan may
/// have marked what has leaked since.
void scanBesideThreads(SandboxState &sandbox) {
  {
    const std::lock_guard noSnapshot(sandbox.entryMutex);
    const SweepLocks locks(sandbox);
    if (!suitsGradualScan(sandbox) || !write_watch::isAvailable())
      return;
    dropGradualScan(sandbox);
    auto scan = std::make_unique<TagScan>(sandbox);
    if (!scan->makeGradual())
      return;
    sandbox.gradualScan = std::move(scan);
    sandbox.isRevokersScan = true;
  }
  for (;;) {
    std::this_thread::sleep_for(kRestBetweenParts);
    const SweepLocks locks(sandbox);
    if (!sandbox.isRevokersScan || advanceGradualScan(sandbox, kBytesPerRevokersPart))
      return;
  }
}

bool sweepAtStandstill(SandboxState &sandbox, std::chrono::nanoseconds patience, bool derivedOnly) {
  const std::lock_guard oneAtATime(sandbox.revokerMutex);
  const uint64_t progressAtStart = progressOf(sandbox);
  scanBesideThreads(sandbox);
  const Standstill standstill(sandbox, patience);
  const SweepLocks locks(sandbox);
  // With no standstill, the next thread that allocates ends the scan.
  const bool isGradual = std::exchange(sandbox.isRevokersScan, false);
  if (!standstill.reached())
    return false;
  if (!isGradual)
    dropGradualScan(sandbox);
  const std::unique_ptr<TagScan> scan =
      isGradual ? std::move(sandbox.gradualScan) : std::make_unique<TagScan>(sandbox);
  scan->scanRest();
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    if (const uint64_t stackPointer = each->stoppedAt())
      scan->scanNative(*each, stackPointer);
  sandbox.code.leaksReleased += sandbox.shared.revokeUnmarked(derivedOnly);
  scan->finish();
  if (!derivedOnly) {
    sandbox.heap.state().pages.trim();
    sandbox.progressAtSweep = isGradual ? progressAtStart : progressOf(sandbox);
  }
  return true;
}

[[gnu::noinline]] void sweepBelow(Seat &seat, uint64_t worthwhile, Pace pace,
                                  uint64_t stackPointer) {
  SandboxState &sandbox = seat.owner;
  const SweepLocks locks(sandbox);
  if (pace == Pace::AtOnce)
    dropGradualScan(sandbox);
  std::unique_ptr<TagScan> scan;
  if (pace == Pace::YoungOnly) {
    scan = startYoungScan(sandbox, worthwhile);
    if (scan == nullptr)
      return;
  } else if (sandbox.gradualScan != nullptr) {
    if (!advanceGradualScan(sandbox, kBytesPerPart) || sandbox.isRevokersScan)
      return;
    scan = std::move(sandbox.gradualScan);
  } else {
    scan = std::make_unique<TagScan>(sandbox);
    if (scan->quarantined() < worthwhile)
      return;
    if (pace == Pace::Gradual && suitsGradualScan(sandbox) && scan->makeGradual()) {
      sandbox.gradualScan = std::move(scan);
      return;
    }
  }
  scan->scanRest();
  scan->scanNative(seat, stackPointer);
  scan->finish();
}

} // namespace

uint64_t sweepCost(SandboxState &sandbox) {
  return sandbox.lastSweepCost +
         sandbox.heap.state().descriptors.used().size() / kDescriptorsPerFree;
}

std::optional<uint64_t> youngSweepCost(SandboxState &sandbox) {
  if (!sandbox.elders)
    return std::nullopt;
  const Heap::State &heap = sandbox.heap.state();
  const uint64_t shadowPages = (heap.pages.top() - sandbox.data) / (2 * kPage);
  return std::max(kLeastYoungSweepCost, shadowPages +
                                            heap.descriptors.used().size() / kDescriptorsPerFree +
                                            sandbox.shared.size() / kSharedPerFree);
}

[[gnu::noinline, clang::disable_tail_calls]] void sweepWhileRunning(Seat &seat, uint64_t worthwhile,
                                                                    Pace pace) {
  // This puts every callee-saved register in this frame, where the scan finds it.
  __builtin_unwind_init();
  sweepBelow(seat, worthwhile, pace, arch::stackPointer());
}

void abandonSweep(SandboxState &sandbox) {
  const SweepLocks locks(sandbox);
  dropGradualScan(sandbox);
  sandbox.elders.reset();
}

void makeRoomToShare(Seat &seat) {
  SandboxState &sandbox = seat.owner;
  if (sandbox.shared.anyRevoked())
    sandbox.shared.collect();
  const uint64_t dead = sandbox.shared.awaitingSweep();
  if (sandbox.shared.isFull())
    return sweepWhileRunning(seat, 0, Pace::AtOnce);
  if (dead < kLeastDeadEntries)
    return;
  auto guard = sandbox.heap.lock();
  const uint64_t budget = sweepCost(sandbox) + sandbox.shared.size() / kSharedPerFree;
  guard.unlock();
  if (dead >= std::min<uint64_t>(budget, AddressSpace::kSharedCapabilities / 8))
    sweepWhileRunning(seat, 0, Pace::Gradual);
}

void collectDerived(Seat &seat) {
  SandboxState &sandbox = seat.owner;
  if (sandbox.shared.derivedCount() < std::max(kLeastDerivedLimit, sandbox.derivedLimit.load()))
    return;
  seat.outside([&] { sweepAtStandstill(sandbox, std::chrono::milliseconds(1), true); });
  const auto guard = sandbox.heap.lock();
  const uint64_t count = sandbox.shared.derivedCount();
  sandbox.derivedLimit =
      count + std::clamp<uint64_t>(count + sweepCost(sandbox), kLeastDerivedLimit,
                                   AddressSpace::kSharedCapabilities / 8);
}

bool Sandbox::wantsSweep() const {
  const SandboxState &self = stateOf(*this);
  if (self.shared.anyRevoked())
    return true;
  if (!self.shared.anyCollectable())
    return false;
  for (const Seat *each = self.seats; each != nullptr; each = each->next)
    if (each->occupancy.glance() == Activity::Busy)
      return true;
  return progressOf(self) != self.progressAtSweep;
}

bool Sandbox::sweep(std::chrono::nanoseconds patience) {
  const bool complete = sweepAtStandstill(stateOf(*this), patience, false);
  stateOf(*this).shared.collect(SharedCapabilities::Haste::Thorough);
  return complete;
}

} // namespace cheri
