// A native method that is bound to a sandboxed function: the way in from Java.
#pragma once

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

private:
  /// `Handle` is a long that C declares as a pointer.
  enum class Passing : uint8_t { Reference, Number, Boolean, Handle };

  struct Parameter {
    /// In the entry stub's words.
    uint32_t place;
    Kind kind;
    Passing passing;
    Facts facts;
    Widening widening;
  };

  /// In place of a count of parameters: as many as `parameters_` has. Any other count means
  /// that their words are in order.
  static constexpr size_t kAny = SIZE_MAX;

  [[nodiscard]] EntryStub makeStub() const;
  /// For a Global sandbox, and a function with `kCount` parameters after its `JNIEnv`.
  template <size_t kCount>
  [[gnu::always_inline]] static uint64_t enter(const void *self, const uint64_t *words) noexcept;
  template <size_t kCount>
  static uint64_t enterDirectly(uint64_t env, uint64_t receiver, uint64_t first, uint64_t second,
                                uint64_t third, const void *self) noexcept;
  /// For all but a thread's outermost call to a Global sandbox that is running.
  [[gnu::noinline]] static uint64_t enterWithLease(const void *self,
                                                   const uint64_t *words) noexcept;
  /// These two are flattened, so that the way in is one frame with no calls but the last. `Keeper`
  /// is `Hazard` or `Lease`.
  template <size_t kCount, typename Keeper>
  [[gnu::always_inline, gnu::flatten]] uint64_t visit(ThreadState &state, const Keeper &keeper,
                                                      const uint64_t *words) const;
  template <size_t kCount>
  [[gnu::always_inline, gnu::flatten]] uint64_t run(Call &call, const uint64_t *words) const;
  /// For a result that is more than a number.
  [[gnu::noinline]] uint64_t finish(Call &call, Word result) const;
  [[gnu::noinline]] jobject checkResult(Call &call, Pointer result) const;
  void checkSignature() const;

  Scopes &scopes_;
  Member method_;
  const abi::Function *function_;
  kernel::Scope scope_;
  /// Those that the function takes after its `JNIEnv`, from the receiver on.
  std::vector<Parameter> parameters_;
  Kind result_;
  bool returnsNumber_;
  Widening widenResult_;
  EntryStub stub_;
};

} // namespace cheri::jvm
