// A library, its sandboxes and the methods bound to it: what a handle in Java stands for.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "bound_method.h"
#include "scopes.h"

namespace cheri::jvm {

/// Thread-safe. The JVM may call a bound method until its class is unloaded, so none is freed
/// before the library.
class Bindings {
public:
  explicit Bindings(std::shared_ptr<Library> library) : scopes_(std::move(library)) {}

  [[nodiscard]] Scopes &scopes() { return scopes_; }
  [[nodiscard]] Library &library() const { return *scopes_.library(); }

  /// Registers `reflected`, a `Method`. A null `function` makes it throw `UnsatisfiedLinkError`.
  void bind(JNIEnv *env, jobject reflected, const abi::Function *function, kernel::Scope scope);

private:
  using Key = std::tuple<const Type *, std::string, const abi::Function *, kernel::Scope>;

  Scopes scopes_;
  std::mutex mutex_;
  std::map<Key, BoundMethod> methods_;
};

} // namespace cheri::jvm
