// The sandboxes that the background revoker has yet to sweep.
#pragma once

#include "sandboxes/instance.h"

namespace cheri::jvm {

[[gnu::noinline]] void listForRevoker(JNIEnv *env, Instance &instance);

/// Whether `noteCallEnded` has anything to do.
inline bool needsListing(const Instance &instance) {
  return instance.pressure.any() &&
         instance.listing.load(std::memory_order_relaxed) != Instance::Listing::Called;
}

/// Call this after a call has left the sandbox, with no array pinned and no exception pending.
inline void noteCallEnded(JNIEnv *env, Instance &instance) {
  if (needsListing(instance))
    listForRevoker(env, instance);
}

/// `visit` says whether a sandbox can leave the list. Returns whether any are still listed.
bool visitListed(bool (*visit)(Instance &));

} // namespace cheri::jvm
