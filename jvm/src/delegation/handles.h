// The JVM's handles that a call has: its local references, their frames, and the global references
// that the JNI function in progress is using.
#pragma once

#include <cstdint>
#include <memory>

#include "delegation/call.h"

namespace cheri::jvm {

/// Takes over a new local handle, or null, and seals it.
Pointer newLocal(Call &call, jobject handle, Facts facts = {});
template <typename T> Pointer newLocal(Call &call, Local<T> handle, Facts facts = {}) {
  return newLocal(call, handle.release(), facts);
}
void deleteLocal(Call &call, Pointer reference, jobject handle, Facts facts);
/// Throws `Exhausted` unless `count` more local references are within the quota.
void requireLocalRoom(const Call &call, uint64_t count);

void pushFrame(Call &call);
/// `result` is a local handle that no reference has, or null. Returns one for the outer frame.
jobject popFrame(Call &call, jobject result);
/// The same for any `result`, at the end of the call, which revokes the references itself.
jobject popAllFrames(Call &call, jobject result);

/// A handle for the object of a global reference, which is good until `endGlobalUses`. Unless the
/// target `isKept`, it is null once the object has been collected.
jobject useGlobal(Call &call, const std::shared_ptr<GlobalTarget> &target, bool isKept);
[[nodiscard]] GlobalTarget &targetOf(const Call &call, jobject used);
[[gnu::cold, gnu::noinline]] void releaseGlobalUses(Call &call);

/// Each JNI function ends with this.
inline void endGlobalUses(Call &call) {
  if (call.globalUses != 0) [[unlikely]]
    releaseGlobalUses(call);
}

} // namespace cheri::jvm
