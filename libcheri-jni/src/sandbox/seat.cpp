#include "sandbox/seat.h"

#include <algorithm>

#include "sandbox/sandbox_state.h"

namespace cheri {

Seat::Seat(SandboxState &owner, abi::Context &context, const Stack &stack, uint32_t number)
    : Thread(owner), owner(owner), stack(stack), number(number),
      privateSeals(owner.space.privateSealTags()),
      privateMemory(table(), owner.space.pinTags(number)) {
  context.shadow = owner.space.shadow();
  context.tagMask = owner.space.tagMask();
  context.data = owner.data;
  context.stackPointer = stack.top;
  context.stackLimit = stack.limit;
  context.localTagBias = stack.firstTag - static_cast<Tag>(stack.limit);
}

void Seat::bind(HostThread &user, Resident &ofUser) {
  // A sandbox that retires now must either see this host or be seen by it.
  std::atomic_ref(host).store(&user);
  poke(hostId, user.id);
  resident = &ofUser;
  suitsUsualVisits = false;
  if (Tripwires *wires = tripwires)
    wires->hideAllPins();
  context().threadLocals = ofUser.threadLocals;
  context().firstThreadLocalTag = ofUser.firstTag;
  context().nativeStackLimit = user.nativeStackFloor + 2 * owner.code.layout.frames->largestFrame;
}

bool Seat::takeIfBoundTo(HostThread &user) noexcept {
  if (peek(hostId) != user.id || !occupancy.take(Activity::Idle, user))
    return false;
  if (hostId == user.id)
    return true;
  occupancy.restore(Activity::Idle);
  return false;
}

void Seat::takeParked() {
  while (!occupancy.take(Activity::Parked, *host)) {
    const std::lock_guard afterSweep(owner.entryMutex);
  }
}

void Seat::emptyLocals(uint64_t from, uint64_t to) {
  from = alignUp(std::clamp(from, stack.limit, stack.top), abi::kLocalAlignment);
  to = alignUp(std::clamp(to, from, stack.top), abi::kLocalAlignment);
  const Table descriptors = table();
  for (uint64_t address = from; address < to; address += abi::kLocalAlignment) {
    Descriptor &local = descriptors[stack.tagAt(address)];
    const uint64_t end = peek(local.loadEnd);
    if (end == 0)
      continue;
    empty(local);
    // Reading the descriptors under a large array would give each of their pages memory.
    if (end > address + kPage)
      address = alignDown(end - 1, abi::kLocalAlignment);
  }
  if (owner.shared.derivedCount() != 0)
    owner.shared.revokeDerived({stack.tagAt(from), stack.tagAt(to)});
}

void Thread::park(Parking &parking) {
  Seat &self = seatOf(*this);
  if (self.borrowers != 0)
    return;
  parking.outer = std::exchange(self.parking, &parking);
  self.occupancy.leave(Activity::Parked);
}

void Thread::unpark(const Parking &parking) {
  Seat &self = seatOf(*this);
  if (self.borrowers != 0)
    return;
  self.resume();
  self.parking = parking.outer;
}

std::unique_ptr<Attachment> &Thread::attachment(Layer layer) {
  return seatOf(*this).resident->attachments[static_cast<size_t>(layer)];
}

} // namespace cheri
