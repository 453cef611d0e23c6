#include "aftermath.h"

#include <ranges>
#include <vector>

#include "cheri/format.h"
#include "look_up.h"
#include "sandbox_state.h"

namespace cheri {
namespace {

/// Whether all the locks that the call took are free again.
bool releaseLocks(const Call &call) {
  ThreadState &thread = call.thread;
  const HeldLocks &held = thread.resident->locks;
  const std::span taken = held.latest(call.locksTaken);
  const auto canBeReleased = [](const HeldLocks::Lock &lock) { return lock.release.value != 0; };
  if (held.anyUnnamed() || !std::ranges::all_of(taken, canBeReleased))
    return false;
  // Each release changes the list, and may fault in turn.
  const std::vector locks(taken.begin(), taken.end());
  try {
    for (const HeldLocks::Lock &lock : std::views::reverse(locks)) {
      const Word argument{lock.address, lookUp(thread, lock.address, 0)};
      thread.call(thread.owner.code.function(Pointer(lock.release)), {&argument, 1});
    }
  } catch (const Fault &) {
    return false;
  }
  return true;
}

} // namespace

void fail(const Call &call, Fault fault) {
  ThreadState &thread = call.thread;
  SandboxState &sandbox = thread.owner;
  Resident &resident = *thread.resident;
  Aftermath &aftermath = fault.aftermath;
  aftermath.neverEntered = false;
  aftermath.callNumber = call.number;
  sandbox.orphans.adoptRecentBlocks(thread);

  // A hostile `release` that used a stale handle itself must not recur for ever.
  if (aftermath.usedStaleHandle && resident.locks.any()) {
    aftermath.usedStaleHandle = !std::exchange(thread.releasesLocks, true) && releaseLocks(call);
    thread.releasesLocks = false;
  }
  const bool heldLock = resident.locks.any() && !aftermath.usedStaleHandle;
  if (heldLock)
    sandbox.abandonLocks(resident.locks.latest(call.locksTaken));
  if (heldLock || !resident.started || thread.busError != 0) {
    const std::string reason = cheri::format("{} fault: {}", name(fault.kind()), fault.message());
    aftermath.supersededSandbox |= sandbox.supersede(reason);
    if (thread.busError != 0)
      sandbox.retire(reason);
  }
  throw std::move(fault);
}

} // namespace cheri
