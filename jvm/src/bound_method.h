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
  struct Parameter {
    /// In the entry stub's words.
    uint32_t place;
    Kind kind;
    Facts facts;
    /// A long that C declares as a pointer.
    bool isHandle = false;
  };

  /// `kRoom` is at least the number of the function's arguments.
  template <size_t kRoom> static uint64_t enter(const void *self, const uint64_t *words) noexcept;
  /// For all but a thread's outermost call to a Global sandbox that is running.
  [[gnu::noinline]] uint64_t enterWithLease(const uint64_t *words, Word *arguments) const;
  /// These two are flattened, so that the way in is one frame with no calls but the last. `Keeper`
  /// is `Hazard` or `Lease`.
  template <typename Keeper>
  [[gnu::always_inline, gnu::flatten]] uint64_t visit(ThreadState &state, const Keeper &keeper,
                                                      const uint64_t *words, Word *arguments) const;
  [[gnu::always_inline, gnu::flatten]] uint64_t run(Call &call, const uint64_t *words,
                                                    Word *arguments) const;
  [[gnu::noinline]] jobject checkResult(Call &call, Pointer result) const;
  void checkSignature() const;

  Scopes &scopes_;
  Member method_;
  const abi::Function *function_;
  kernel::Scope scope_;
  /// Those that the function takes after its `JNIEnv`, from the receiver on.
  std::vector<Parameter> parameters_;
  size_t arity_ = 0;
  /// Whether a call can go in under a `Hazard`.
  bool isGlobal_;
  Kind result_;
  /// C returns 32 bits where Java expects a long, so the sign must be extended.
  bool widensResult_ = false;
  EntryStub stub_;
};

} // namespace cheri::jvm
