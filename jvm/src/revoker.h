// The background revoker's work list. Its thread is Java's.
#pragma once

#include "instance.h"

namespace cheri::jvm {

[[gnu::noinline]] void listForRevoker(JNIEnv *env, Instance &instance);

/// Call this after a call has left the sandbox, with no array pinned and no exception pending.
inline void noteActivity(JNIEnv *env, Instance &instance) {
  if (instance.holdsAnything() &&
      instance.activity.load(std::memory_order_relaxed) != Instance::Activity::Called) [[unlikely]]
    listForRevoker(env, instance);
}

/// Sweeps the listed sandboxes that are due. Returns whether any are still listed.
bool revokeIdle();

} // namespace cheri::jvm
