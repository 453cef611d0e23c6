// Delegated memory over which a sandbox may make a direct buffer.
#pragma once

#include <functional>

#include "cheri/sandbox.h"
#include "java_vm.h"

namespace cheri::jvm {

/// Keeps memory alive by itself. When it is called, it does so for as long as `buffer` lives too.
using Keeper = std::function<void(JNIEnv *env, jobject buffer)>;

/// A base of a `Grant`.
class Lendable {
public:
  /// Runs no Java.
  [[nodiscard]] virtual Keeper lend(JNIEnv *env) const = 0;

protected:
  Lendable() = default;
  ~Lendable() = default;
};

} // namespace cheri::jvm
