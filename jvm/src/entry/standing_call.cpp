#include "entry/standing_call.h"

#include <new>
#include <optional>

#include "entry/lease.h"

namespace cheri::jvm {
namespace {

/// A compiler that sees a function return its argument has the caller keep that after all.
uint64_t concealed(uint64_t result) {
  asm("" : "+r"(result));
  return result;
}

} // namespace

struct StandingCall::Place final : Attachment {
  std::optional<Kept> kept;
};

[[gnu::always_inline]] bool StandingCall::begin(Berth &berth, size_t callsToReplay, JNIEnv *env) {
  CallStack *stack = CallStack::findQuickly();
  // A monitor that outlasts its call gives each later call something to see to.
  if (stack == nullptr || !stack->monitors.empty())
    return false;
  Hazard hazard(*stack, &berth);
  if (hazard.sandbox() == nullptr)
    return false;
  if (stack->standing == nullptr) [[unlikely]]
    stack->standing.reset(new (std::nothrow) Place);
  Instance &instance = Instance::of(*hazard.sandbox());
  const size_t callsReplayed = instance.callsReplayed;
  if (stack->standing == nullptr || callsReplayed < callsToReplay ||
      !visit_.begin(instance.sandbox, berth.ticket()))
    return false;
  hazard.handOver();
  std::optional<Kept> &kept = static_cast<Place &>(*stack->standing).kept;
  Call &call = kept.emplace(*stack, instance, env, berth, callsReplayed);
  call.setThread(visit_.thread());
  call.thread().hostNote() = stack;
  visit_.setNote(&call);
  return true;
}

[[gnu::always_inline]] void StandingCall::endVisit() const noexcept {
  visit_.end();
  if (visit_.anyRevoked()) [[unlikely]]
    visit_.collectRevoked();
}

[[gnu::always_inline]] uint64_t StandingCall::end(uint64_t result) const noexcept {
  if (call().hasLeft()) [[unlikely]]
    visit_.giveUpTicket();
  call().forget();
  return leave(result);
}

uint64_t StandingCall::collectAndLeave(StandingCall self, uint64_t result) noexcept {
  self.visit_.collectRevoked();
  return self.leave(concealed(result));
}

uint64_t StandingCall::freeIfReplaced(StandingCall self, uint64_t result) noexcept {
  if (self.berth().ready() != self.visit_.sandbox())
    CallStack::freeUnused();
  return concealed(result);
}

} // namespace cheri::jvm
