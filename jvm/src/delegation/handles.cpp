#include "delegation/handles.h"

#include <algorithm>
#include <ranges>

#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

/// The JVM is told to expect local references this many at a time.
constexpr jint kCapacityStep = 16;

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
    if (call.localReferences % kCapacityStep == kCapacityStep / 2 &&
        call.env()->EnsureLocalCapacity(2 * kCapacityStep) != JNI_OK)
      throw Thrown{};
    const Pointer reference =
        call.thread().sealPrivate(kReference, {handle, facts.atDepth(call.depth()).bits()});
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
  call.env()->DeleteLocalRef(handle);
  --call.localReferences;
}

void pushFrame(Call &call) {
  requireLocalRoom(call, 1);
  call.expectCleanUp();
  std::vector<LocalFrame> &frames = call.stack().frames;
  frames.push_back({call.thread().pushSeals(), call.localReferences});
  if (call.env()->PushLocalFrame(kCapacityStep) != JNI_OK) {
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
  return call.env()->PopLocalFrame(result);
}

jobject popAllFrames(Call &call, jobject result) {
  for (; call.localFrames != 0; --call.localFrames) {
    call.stack().frames.pop_back();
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
