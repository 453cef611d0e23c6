// A native method that is bound to a sandboxed function: the way in from Java.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "call.h"
#include "entry_stubs.h"
#include "scopes.h"

namespace cheri::jvm {

class BoundMethod {
public:
  /// Throws `LoadError` if the function's C signature does not fit the method. With no function,
  /// the method throws `UnsatisfiedLinkError`.
  BoundMethod(Scopes &scopes, Member method, const abi::Function *function, kernel::Scope scope);

  [[nodiscard]] void *code() const { return stub_.code(); }

  /// Repeats a class initialiser's call in a sandbox that is starting. Throws `Thrown` if it fails.
  void replay(JNIEnv *env, Instance &instance, const RecordedCall &recorded) const;

private:
  /// `Handle` is a long that C declares as a pointer.
  enum class Passing : uint8_t { Reference, Number, Boolean, Long, Handle };

  struct Parameter {
    /// In the entry stub's words.
    uint32_t place;
    Kind kind;
    Passing passing;
    Facts facts;
    Widening widening;
  };

  struct Outcome {
    uint64_t result = 0;
    bool faulted = false;
  };

  /// Asking whether a class initialiser is the caller takes a stack trace, so it stops after this
  /// many calls have come from elsewhere.
  static constexpr int kInitialiserProbes = 16;

  /// In place of a count of parameters: as many as `parameters_` has. Any other count means
  /// that their words are in order.
  static constexpr size_t kAny = SIZE_MAX;

  [[nodiscard]] EntryStub makeStub() const;
  // The handlers of entry stubs. `kCount` is the number of parameters after the `JNIEnv`.

  /// For a Global sandbox.
  template <size_t kCount>
  static uint64_t enterDirectly(uint64_t env, uint64_t receiver, uint64_t first, uint64_t second,
                                uint64_t third, const void *self) noexcept;
  /// For any method.
  static uint64_t enter(const void *self, const uint64_t *words) noexcept;

  /// The way in is flattened into one frame, with no calls but the last.
  template <size_t kCount>
  [[gnu::always_inline]] uint64_t enterSlot(Slot &slot, const uint64_t *words) const noexcept;
  /// For a sandbox that a hazard keeps, but which has a timeout or is new to the thread.
  [[gnu::noinline]] uint64_t visitKept(ThreadState &state, Slot &slot, Instance &instance,
                                       const uint64_t *words) const;
  /// For all but a thread's outermost call to a sandbox that is running. `slot` is as for `Lease`.
  [[gnu::noinline]] uint64_t enterWithLease(Slot *slot, const uint64_t *words) const noexcept;
  /// The call's arguments, if a class initialiser of the library is making it.
  [[gnu::cold]] std::optional<RecordedCall> recordIfInitialising(const uint64_t *words) const;
  /// `Inside` is a kind of visit, to be made from `entrance`. `slot` is null for a Method sandbox.
  template <size_t kCount, typename Inside>
  [[gnu::always_inline, gnu::flatten]] Outcome visit(ThreadState &state, Slot *slot,
                                                     Instance &instance, auto &entrance,
                                                     const uint64_t *words) const;
  template <size_t kCount, typename Inside>
  [[gnu::always_inline]] uint64_t run(Call &call, const Inside &inside,
                                      const uint64_t *words) const;
  /// For a result that is more than a number.
  [[gnu::noinline]] uint64_t finish(Call &call, Word result) const;
  [[gnu::noinline]] jobject checkResult(Call &call, Pointer result) const;
  void checkSignature() const;

  Scopes &scopes_;
  Member method_;
  const abi::Function *function_;
  kernel::Scope scope_;
  Slot &global_;
  mutable std::atomic<int> probesLeft_;
  /// Those that the function takes after its `JNIEnv`, from the receiver on.
  std::vector<Parameter> parameters_;
  Kind result_;
  bool returnsNumber_;
  Widening widenResult_;
  EntryStub stub_;
};

} // namespace cheri::jvm
