// A thread's outermost call, kept from one native method to the next.
#pragma once

#include "cheri/standing_visit.h"
#include "delegation/call.h"
#include "entry/berth.h"
#include "sandboxes/revoker_list.h"

namespace cheri::jvm {

/// A `Hazard`, a `Call` and a `StandingVisit` in one. A call that has used only short cuts leaves
/// its `Call` as good as new, so the next one to the same berth need not make another.
///
/// This object is a handle that stays in registers. What stands belongs to the `CallStack`.
class StandingCall {
public:
  /// Whether the thread's last call seems to have left one for the berth that has `ticket`.
  [[nodiscard, gnu::always_inline]] bool find(Ticket ticket) { return visit_.find(ticket); }
  /// How many of the class initialisers' calls its sandbox had had.
  [[nodiscard]] size_t callsReplayed() const { return kept().callsReplayed; }
  /// Comes after `find`. Unless it fails, `rest` or `end` must follow.
  [[nodiscard, gnu::always_inline]] bool resume(Ticket ticket, JNIEnv *env) {
    CallStack &stack = this->stack();
    Call &call = this->call();
    // The thread may have been attached to the JVM afresh.
    if (!stack.isEmpty() || call.env() != env) [[unlikely]]
      return false;
    stack.publish(visit_.sandbox());
    if (!visit_.resume(ticket)) [[unlikely]] {
      stack.publish(nullptr);
      CallStack::freeUnused();
      return false;
    }
    stack.innermost = &call;
    return true;
  }
  /// The same for a thread that has none. It fails unless the call is outermost, the sandbox is
  /// running and has had `callsToReplay`, and a `StandingVisit` can begin.
  [[nodiscard]] bool begin(Berth &berth, size_t callsToReplay, JNIEnv *env);

  [[nodiscard]] StandingVisit &visit() { return visit_; }
  [[nodiscard]] Call &call() const { return *static_cast<Call *>(visit_.note()); }
  [[nodiscard]] Berth &berth() const { return *kept().berth; }

  /// Whether the C has returned, and has left nothing behind but its result.
  [[nodiscard, gnu::always_inline]] bool wasUneventful() const {
    return visit_.wasUneventful() && !call().holdsAnything() && !needsListing(call().instance());
  }
  /// Leaves such a call, and gives `result` back.
  [[gnu::always_inline]] uint64_t rest(uint64_t result) const {
    visit_.rest();
    if (visit_.anyRevoked()) [[unlikely]]
      return collectAndLeave(*this, result);
    return leave(result);
  }
  /// Leaves any call, once `endVisit` has ended its visit.
  void endVisit() const noexcept;
  uint64_t end(uint64_t result) const noexcept;

private:
  /// Between calls, the berth and the instance may be gone, unless the ticket holds.
  struct Kept : Call {
    Kept(CallStack &stack, Instance &instance, JNIEnv *env, Berth &berth, size_t callsReplayed)
        : Call(stack, nullptr, instance, env), berth(&berth), callsReplayed(callsReplayed) {}

    Berth *berth;
    size_t callsReplayed;
  };
  struct Place;

  [[nodiscard]] Kept &kept() const { return static_cast<Kept &>(call()); }
  [[nodiscard]] CallStack &stack() const { return *static_cast<CallStack *>(visit_.hostNote()); }

  [[gnu::always_inline]] uint64_t leave(uint64_t result) const {
    CallStack &stack = this->stack();
    stack.innermost = nullptr;
    stack.publish(nullptr);
    // A sandbox leaves its berth only after it has been superseded.
    return visit_.holdsTicket() ? result : freeIfReplaced(*this, result);
  }
  // These two take the result along, so that their callers need not keep it.
  [[gnu::noinline]] static uint64_t collectAndLeave(StandingCall self, uint64_t result) noexcept;
  [[gnu::noinline]] static uint64_t freeIfReplaced(StandingCall self, uint64_t result) noexcept;

  StandingVisit visit_;
};

} // namespace cheri::jvm
