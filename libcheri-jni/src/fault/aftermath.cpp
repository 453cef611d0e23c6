#include "fault/aftermath.h"

#include <ranges>
#include <vector>

#include "cheri/format.h"
#include "fault/stops.h"
#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// Whether all the locks that the call took are free again.
bool releaseLocks(const Run &run) {
  Seat &seat = run.seat;
  const HeldLocks &held = seat.resident->locks;
  const std::span taken = held.latest(run.locksTaken);
  const auto canBeReleased = [](const HeldLocks::Lock &lock) { return lock.release.value != 0; };
  if (held.anyUnnamed() || !std::ranges::all_of(taken, canBeReleased))
    return false;
  // Each release changes the list, and may fault in turn.
  const std::vector locks(taken.begin(), taken.end());
  try {
    for (const HeldLocks::Lock &lock : std::views::reverse(locks)) {
      const Word argument{lock.address, lookUp(seat, lock.address, 0)};
      seat.call(seat.owner.code.function(Pointer(lock.release)), {&argument, 1});
    }
  } catch (const Fault &) {
    return false;
  }
  return true;
}

[[noreturn]] void fail(const Run &run, Fault fault) {
  Seat &seat = run.seat;
  SandboxState &sandbox = seat.owner;
  Resident &resident = *seat.resident;
  Aftermath &aftermath = fault.aftermath;
  aftermath.neverEntered = false;
  aftermath.callNumber = run.number;
  sandbox.orphans.adoptRecentBlocks(seat);

  // A hostile `release` that used a stale handle itself must not recur for ever.
  if (aftermath.usedStaleHandle && resident.locks.any()) {
    aftermath.usedStaleHandle = !std::exchange(seat.releasesLocks, true) && releaseLocks(run);
    seat.releasesLocks = false;
  }
  const bool heldLock = resident.locks.any() && !aftermath.usedStaleHandle;
  if (heldLock)
    sandbox.abandonLocks(resident.locks.latest(run.locksTaken));
  if (heldLock || !resident.started || seat.busError != 0) {
    const std::string reason = cheri::format("{} fault: {}", name(fault.kind()), fault.message());
    aftermath.supersededSandbox |= sandbox.supersede(reason);
    if (seat.busError != 0)
      sandbox.retire(reason);
  }
  throw std::move(fault);
}

Fault signalledFault(const Run &run) {
  if (run.ending->illegalInstruction)
    return {FaultKind::Abort, "this processor lacks an instruction that the code uses: rebuild it "
                              "without the -march or -m flag that allows it"};
  try {
    raiseStop(run.seat);
  } catch (const Fault &fault) {
    return fault;
  }
  return {FaultKind::Abort, "the call was stopped"};
}

Word recover(Run &run, uint64_t stackPointer) {
  Seat &seat = run.seat;
  abi::Context &context = seat.context();
  seat.emptyLocals(context.stackPointer, stackPointer);
  poke(context.stackPointer, stackPointer);
  context.unwinding = 0;
  Run::Ending &ending = run.end();
  if (ending.result)
    return *ending.result;
  Fault fault = ending.fault ? std::move(*ending.fault) : signalledFault(run);
  // One that comes from a call made by a service has that call's frames already.
  std::vector<SourceFrame> frames = fault.frames();
  for (SourceFrame &frame : run.sourceFrames())
    frames.push_back(std::move(frame));
  fault.setFrames(std::move(frames));
  fail(run, std::move(fault));
}

/// A handle in the result would already be stale, or the call has read zeroes in place of a file.
void failIfUnsound(const Run &run) {
  Seat &seat = run.seat;
  if (!seat.owner.isRetired && seat.busError == 0)
    return;
  try {
    raiseStop(seat);
  } catch (Fault &fault) {
    fail(run, std::move(fault));
  }
}

} // namespace

Word settle(Run &run, uint64_t stackPointer, Word result) {
  run.floats.leaveSandbox();
  if (run.ending)
    return recover(run, stackPointer);
  failIfUnsound(run);
  return result;
}

} // namespace cheri
