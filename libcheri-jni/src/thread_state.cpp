#include "thread_state.h"

#include <algorithm>

#include "call.h"
#include "context_functions.h"
#include "sandbox_state.h"

namespace cheri {

ThreadState::ThreadState(SandboxState &owner, abi::Context &context, const Stack &stack,
                         uint32_t number)
    : Thread(owner), owner(owner), stack(stack), number(number),
      privateSeals(owner.reservation.privateSealTags()),
      privateMemory(table(), owner.reservation.pinTags(number)) {
  context.shadow = owner.reservation.shadow();
  context.tagMask = owner.reservation.tagMask();
  context.data = owner.data;
  context.stackPointer = stack.top;
  context.stackLimit = stack.limit;
  context.localTagBias = stack.firstTag - static_cast<Tag>(stack.limit);
  installFunctions(context, owner.code.layout, owner.options.jni);
}

void ThreadState::bind(HostThread &user, Resident &ofUser) {
  // A sandbox that retires now must either see this host or be seen by it.
  std::atomic_ref(host).store(&user);
  poke(hostId, user.id);
  resident = &ofUser;
  context().threadLocals = ofUser.threadLocals;
  context().firstThreadLocalTag = ofUser.firstTag;
  context().nativeStackLimit = user.nativeStackFloor + 2 * owner.code.layout.frames->largestFrame;
}

bool ThreadState::takeIfBoundTo(HostThread &user) noexcept {
  if (peek(hostId) != user.id || !occupancy.take(Activity::Idle, user))
    return false;
  if (hostId == user.id)
    return true;
  occupancy.restore(Activity::Idle);
  return false;
}

void ThreadState::takeParked() {
  while (!occupancy.take(Activity::Parked, *host)) {
    const std::lock_guard afterSweep(owner.entryMutex);
  }
}

void ThreadState::emptyLocals(uint64_t from, uint64_t to) {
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
  if (owner.grants.derivedCount() != 0)
    owner.grants.revokeDerived({stack.tagAt(from), stack.tagAt(to)});
}

// Sandboxed frames may keep a tag in a callee-saved register, so these are read before any changes.
[[gnu::naked]] void Thread::saveRegisters(Parking * /*into*/) noexcept {
  asm(R"(
    mov %rbx, 0(%rdi)
    mov %rbp, 8(%rdi)
    mov %r12, 16(%rdi)
    mov %r13, 24(%rdi)
    mov %r14, 32(%rdi)
    mov %r15, 40(%rdi)
    lea 8(%rsp), %rax
    mov %rax, 48(%rdi)
    ret
  )");
}

void Thread::park(Parking &parking) {
  ThreadState &self = stateOf(*this);
  if (self.borrowers != 0)
    return;
  parking.outer = std::exchange(self.parking, &parking);
  self.occupancy.leave(Activity::Parked);
}

void Thread::unpark(const Parking &parking) {
  ThreadState &self = stateOf(*this);
  if (self.borrowers != 0)
    return;
  self.resume();
  self.parking = parking.outer;
}

uint32_t Thread::callNumber() {
  ThreadState &self = stateOf(*this);
  uint32_t &number = self.host->call->number;
  while (number == 0)
    number = ++self.owner.lastCallNumber;
  return number;
}

[[gnu::always_inline]] bool Thread::hasCallNumber() const {
  return stateOf(*this).host->call->number != 0;
}

std::unique_ptr<Attachment> &Thread::attachment(Layer layer) {
  return stateOf(*this).resident->attachments[static_cast<size_t>(layer)];
}

} // namespace cheri
