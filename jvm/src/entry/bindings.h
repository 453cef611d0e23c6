// A loaded class, its sandboxes and the methods bound to it: what a handle in Java stands for.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "entry/bound_method.h"
#include "entry/scopes.h"
#include "host/reaper.h"

namespace cheri::jvm {

/// Thread-safe. The JVM may call a bound method until its Java class is unloaded, so none is freed
/// before the `LoadedClass`.
class Bindings final : public Reapable {
public:
  explicit Bindings(std::shared_ptr<LoadedClass> loaded) : scopes_(std::move(loaded)) {}

  [[nodiscard]] Scopes &scopes() { return scopes_; }
  [[nodiscard]] LoadedClass &loaded() const { return *scopes_.loaded(); }

  /// Registers a native method. A null `function` makes it throw `UnsatisfiedLinkError`.
  void bind(JNIEnv *env, jobject declaration, const abi::Function *function, policy::Scope scope);

  [[nodiscard]] jobject lifeline() const override { return loaded().javaHalf(); }
  void reap(JNIEnv *env) override { scopes_.reapObjects(env); }
  void close() override { scopes_.close(); }

private:
  using Key = std::tuple<const Type *, std::string, const abi::Function *, policy::Scope>;

  Scopes scopes_;
  std::mutex mutex_;
  std::map<Key, BoundMethod> methods_;
};

} // namespace cheri::jvm
