#include "sandbox/pin_readers.h"

#include <chrono>
#include <thread>

#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

void awaitCallOut(Seat &owner, Seat &reader, uint64_t epoch, int64_t deadline) {
  constexpr unsigned kYields = 100;
  for (unsigned tries = 0;
       reader.occupancy.observe() == Activity::Busy && peek(reader.epoch) < epoch; ++tries) {
    // The reader may be waiting for this thread likewise.
    owner.noteEpoch();
    if (now() >= deadline && !owner.owner.isRetired)
      owner.owner.retire("a thread kept using a pinned array until its holder's timeout");
    if (tries < kYields)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

} // namespace

[[gnu::always_inline]] bool Thread::mayHoldUpPins() const {
  return seatOf(*this).owner.pinReaders.load(std::memory_order_relaxed) != 0;
}

void awaitPinReaders(Seat &owner) {
  SandboxState &sandbox = owner.owner;
  std::optional<uint64_t> epoch;
  for (Seat *each = sandbox.seats; each != nullptr; each = each->next) {
    Tripwires *tripwires = each->tripwires;
    if (each == &owner || tripwires == nullptr || !tripwires->hasReadPins(owner.number))
      continue;
    if (!epoch)
      epoch = sandbox.shared.startEpoch();
    // The visit's own deadline has gone if it is ending.
    const std::chrono::nanoseconds timeout = sandbox.options.timeout;
    const int64_t deadline = timeout.count() > 0 ? deadlineAfter(timeout) : kNoDeadline;
    awaitCallOut(owner, *each, *epoch, std::min<int64_t>(deadline, owner.host->deadline));
    if (owner.privateMemory.liveCount() == 0)
      tripwires->hidePins(owner.number);
  }
}

} // namespace cheri
