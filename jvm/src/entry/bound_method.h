// A native method that is bound to a sandboxed function: the way in from Java.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "cheri/entry_stub.h"
#include "delegation/call.h"
#include "entry/scopes.h"
#include "entry/signature.h"
#include "entry/standing_call.h"

namespace cheri::jvm {

struct Outcome {
  uint64_t result = 0;
  bool faulted = false;
};

/// `words` are a call's arguments as its entry stub has laid them out: the `JNIEnv`, the receiver,
/// and the rest at their `Parameter::place`.
class BoundMethod {
public:
  /// Throws `LoadError` if the function's C signature does not fit the method. With no function,
  /// the method throws `UnsatisfiedLinkError`.
  BoundMethod(Scopes &scopes, Member method, const abi::Function *function, policy::Scope scope);

  [[nodiscard]] void *code() const { return stub_.code(); }
  [[nodiscard]] const std::vector<Parameter> &parameters() const { return parameters_; }
  [[nodiscard]] Kind resultKind() const { return result_; }

  /// Makes the call in a sandbox that the caller keeps. A fault is left pending in the JVM.
  [[gnu::noinline]] Outcome callIn(CallStack &stack, Instance &instance, Berth *berth,
                                   const uint64_t *words) const;

private:
  /// Asking whether a class initialiser is the caller takes a stack trace, so it stops after this
  /// many calls have come from elsewhere.
  static constexpr int kInitialiserProbes = 16;

  // The standing call is compiled once for any method, and once for each small count of parameters
  // of a method that has no floating-point values, whose words are then in order.
  static constexpr size_t kAny = SIZE_MAX;

  [[nodiscard]] EntryStub makeStub() const;
  template <policy::Scope kScope> [[nodiscard]] EntryStub makeStandingStub(bool takesFloats) const;
  /// For any call.
  [[gnu::noinline]] static uint64_t enter(const void *self, const uint64_t *words) noexcept;
  [[gnu::noinline]] uint64_t enterBerth(Berth *berth, const uint64_t *words) const noexcept;
  /// These two are the stub's ways to `resumeStanding`, for a Global or an Object method.
  template <policy::Scope kScope>
  static uint64_t fromWords(const void *self, const uint64_t *words) noexcept;
  template <policy::Scope kScope, size_t kCount>
  static uint64_t fromRegisters(uint64_t env, uint64_t receiver, uint64_t first, uint64_t second,
                                uint64_t third, const void *self) noexcept;

  /// It goes to `beginStanding` unless the thread's standing call is one to the same berth.
  template <policy::Scope kScope, size_t kCount>
  [[gnu::always_inline]] uint64_t resumeStanding(const uint64_t *words) const noexcept;
  /// It goes to `enterBerth` unless a standing call can begin.
  [[gnu::noinline]] uint64_t beginStanding(Berth &berth, size_t callsToReplay,
                                           const uint64_t *words) const noexcept;
  template <size_t kCount>
  [[gnu::always_inline]] uint64_t callStanding(StandingCall standing,
                                               const uint64_t *words) const noexcept;
  /// For a standing call that has left more behind than a number.
  [[gnu::noinline]] uint64_t conclude(StandingCall standing, Word result) const noexcept;

  /// Fills in the C function's `arguments`. `seal` makes a `Pointer` of a `Payload`.
  template <size_t kCount>
  [[gnu::always_inline]] void pass(const Call &call, unsigned depth, const auto &seal,
                                   const uint64_t *words, Word *arguments) const;

  [[nodiscard]] Berth *berthFor(const uint64_t *words) const;
  /// `callIn`, which also records the call if a class initialiser is making it.
  [[gnu::noinline]] uint64_t callAndProbe(Instance &instance, Berth *berth,
                                          const uint64_t *words) const;
  /// Finishes the call.
  [[gnu::always_inline]] uint64_t takeResult(Call &call, Word result) const;
  [[nodiscard]] uint64_t widen(uint64_t result) const {
    return result_ == Kind::Boolean ? normalize(Kind::Boolean, result) : widenResult_(result);
  }
  [[gnu::noinline]] jobject checkResult(Call &call, Pointer result) const;

  Scopes &scopes_;
  Member method_;
  const abi::Function *function_;
  policy::Scope scope_;
  Berth &global_;
  mutable std::atomic<int> probesLeft_;
  /// That of `global_` once the probes are over. Until then it is one that no thread holds.
  mutable std::atomic<Ticket> ticket_ = Ticket{UINT64_MAX};
  std::vector<Parameter> parameters_;
  Kind result_;
  /// Whether the bits that C returns need no check and no widening.
  bool returnsAsItIs_;
  Widening widenResult_;
  EntryStub stub_;
};

} // namespace cheri::jvm
