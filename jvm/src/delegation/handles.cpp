#include "delegation/handles.h"

#include <algorithm>
#include <ranges>

#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

/// The JVM is told to expect local references this many at a time.
constexpr jint kCapacityStep = 16;

// On a lax JVM each JNI function runs in a `ScratchFrame`, so a local reference that must outlast
// it is really a global one, and the sandbox's frames are only counted.

[[gnu::cold, gnu::noinline]] jobject keepLaxLocal(Call &call, jobject handle) {
  call.expectCleanUp();
  std::vector<LaxLocal> &locals = call.stack().laxLocals;
  locals.push_back({call.env()->NewGlobalRef(handle), &call, call.localFrames});
  if (locals.back().handle != nullptr)
    return locals.back().handle;
  locals.pop_back();
  throw Exhausted("the JVM has no room for another reference");
}

/// References to one object may have one handle. Dropping the latest keeps it for long enough.
[[gnu::cold, gnu::noinline]] void deleteLaxLocal(Call &call, jobject handle) {
  std::vector<LaxLocal> &locals = call.stack().laxLocals;
  locals.erase(std::ranges::find(std::views::reverse(locals), handle, &LaxLocal::handle).base() -
               1);
  call.env()->DeleteGlobalRef(handle);
}

/// Deletes those that the call made with at least this many frames pushed.
[[gnu::cold, gnu::noinline]] void dropLaxLocals(Call &call, uint32_t frames) {
  std::vector<LaxLocal> &locals = call.stack().laxLocals;
  for (; !locals.empty() && locals.back().call == &call && locals.back().frames >= frames;
       locals.pop_back())
    call.env()->DeleteGlobalRef(locals.back().handle);
}

} // namespace

void requireLocalRoom(const Call &call, uint64_t count) {
  if (call.localReferences + count > referenceQuota(call.instance()))
    exceedReferences(call.instance(), Counted::LocalReferences);
}

Pointer newLocal(Call &call, jobject handle, Facts facts) {
  if (handle == nullptr)
    return {};
  try {
    requireLocalRoom(call, 1);
    jobject kept = handle;
    if (java.isLax) [[unlikely]]
      kept = keepLaxLocal(call, handle);
    else if (call.localReferences % kCapacityStep == kCapacityStep / 2 &&
             call.env()->EnsureLocalCapacity(2 * kCapacityStep) != JNI_OK)
      throw Thrown{};
    const Pointer reference =
        call.thread().sealPrivate(kReference, {kept, facts.atDepth(call.depth()).bits()});
    ++call.localReferences;
    return reference;
  } catch (...) {
    call.env()->DeleteLocalRef(handle);
    throw;
  }
}

void deleteLocal(Call &call, Pointer reference, jobject handle, Facts facts) {
  call.thread().revokePrivate(reference);
  // The JVM still needs its arguments, and host code further out may be using an outer call's
  // handle.
  if (facts.has(Facts::kArgument) || facts.depth() != call.depth() ||
      call.depth() == Facts::kDeepest)
    return;
  call.pins().outlive(handle);
  if (java.isLax) [[unlikely]]
    deleteLaxLocal(call, handle);
  else
    call.env()->DeleteLocalRef(handle);
  --call.localReferences;
}

void pushFrame(Call &call) {
  requireLocalRoom(call, 1);
  call.expectCleanUp();
  std::vector<LocalFrame> &frames = call.stack().frames;
  frames.push_back({call.thread().pushSeals(), call.localReferences});
  if (!java.isLax && call.env()->PushLocalFrame(kCapacityStep) != JNI_OK) {
    call.thread().popSeals(frames.back().seals);
    frames.pop_back();
    throw Thrown{};
  }
  ++call.localFrames;
  ++call.localReferences;
}

jobject popFrame(Call &call, jobject result) {
  if (call.localFrames == 0)
    misuse("this call has pushed no local frame");
  endGlobalUses(call);
  call.pins().outlive(nullptr);
  const LocalFrame frame = call.stack().frames.back();
  call.stack().frames.pop_back();
  --call.localFrames;
  call.localReferences = frame.references;
  call.thread().popSeals(frame.seals);
  if (!java.isLax)
    return call.env()->PopLocalFrame(result);
  dropLaxLocals(call, call.localFrames + 1);
  return result;
}

jobject popAllFrames(Call &call, jobject result) {
  if (java.isLax) [[unlikely]] {
    result = result != nullptr ? call.env()->NewLocalRef(result) : nullptr;
    dropLaxLocals(call, 0);
  }
  for (; call.localFrames != 0; --call.localFrames) {
    call.stack().frames.pop_back();
    if (!java.isLax)
      result = call.env()->PopLocalFrame(result);
  }
  return result;
}

jobject useGlobal(Call &call, const std::shared_ptr<GlobalTarget> &target, bool isKept) {
  GlobalUse &use = call.stack().globalUses.emplace_back(target, target->handle.get());
  ++call.globalUses;
  if (!isKept)
    use.handle = call.env()->NewLocalRef(use.handle);
  return use.handle;
}

GlobalTarget &targetOf(const Call &call, jobject used) {
  return *std::ranges::find(std::views::reverse(call.stack().globalUses), used, &GlobalUse::handle)
              ->target;
}

void releaseGlobalUses(Call &call) {
  std::vector<GlobalUse> &uses = call.stack().globalUses;
  for (; call.globalUses != 0; --call.globalUses) {
    const GlobalUse last = std::move(uses.back());
    uses.pop_back();
    if (last.handle != nullptr && last.handle != last.target->handle.get())
      call.env()->DeleteLocalRef(last.handle);
  }
}

} // namespace cheri::jvm
