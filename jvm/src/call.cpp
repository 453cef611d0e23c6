#include "call.h"

#include <ranges>

#include "quotas.h"

namespace cheri::jvm {
namespace {

/// The JVM is told to expect local references this many at a time.
constexpr jint kCapacityStep = 16;

} // namespace

jobject Call::finishSlowly(jobject result) {
  revokeDelegations();
  pins().releaseAll(/*commit=*/true);
  releaseResources();
  for (Monitor &monitor : state_.monitors)
    if (monitor.call == this)
      monitor.call = nullptr;
  needsCleanUp_ = false;
  return popHostFrames(result);
}

void Call::abandon() {
  if (env_ == nullptr)
    return;
  pins().releaseAll(/*commit=*/false);
  releaseResources();
  popHostFrames(nullptr);
  abandonMonitors(*this);
  exitOrphanedMonitors(env_, state_, nullptr);
  references_ = 0;
  needsCleanUp_ = false;
}

void Call::revokeDelegations() {
  pins().revokeAll();
  for (const auto &resource : resources())
    thread_->revokePrivate(resource->memory);
}

void Call::raise(const char *type, std::string_view message) {
  inJava([&] { throwJava(env_, type, message); });
  std::terminate();
}

void Call::takeException() {
  jthrowable thrown = env_->ExceptionOccurred();
  if (thrown == nullptr)
    return;
  env_->ExceptionClear();
  const Local<> owned(env_, thrown);
  if (!env_->IsInstanceOf(thrown, java.refusal)) {
    setPending(thrown);
    return;
  }
  throw Fault(FaultKind::Permission, inJava([&] {
                jobject text = orNull(env_, env_->CallObjectMethod(thrown, java.getMessage));
                const Local<jstring> message(env_, text);
                return text == nullptr ? "refused" : printable(toUtf8(env_, message.get()));
              }));
}

void Call::requireRoom(uint64_t count) const {
  if (references_ + count > referenceQuota(instance_))
    exceedReferences(instance_, Counted::LocalReferences);
}

Pointer Call::newLocal(jobject handle, Facts facts) {
  if (handle == nullptr)
    return {};
  try {
    requireRoom(1);
    if (references_ % kCapacityStep == kCapacityStep / 2 &&
        env_->EnsureLocalCapacity(2 * kCapacityStep) != JNI_OK)
      throw Thrown{};
    const Pointer reference = seal(handle, facts);
    ++references_;
    return reference;
  } catch (...) {
    env_->DeleteLocalRef(handle);
    throw;
  }
}

void Call::deleteLocal(Pointer reference, jobject handle, Facts facts) {
  thread_->revokePrivate(reference);
  // The JVM still needs its arguments, and host code further out may be using an outer call's
  // handle.
  if (facts.has(Facts::kArgument) || facts.depth() != depth_ || depth_ == Facts::kDeepest)
    return;
  pins().outlive(handle);
  env_->DeleteLocalRef(handle);
  --references_;
}

void Call::pushFrame() {
  requireRoom(1);
  needsCleanUp_ = true;
  state_.frames.push_back({thread_->pushSeals(), references_});
  if (env_->PushLocalFrame(kCapacityStep) != JNI_OK) {
    thread_->popSeals(state_.frames.back().seals);
    state_.frames.pop_back();
    throw Thrown{};
  }
  ++frames_;
  ++references_;
}

jobject Call::popFrame(jobject result) {
  if (frames_ == 0)
    misuse("this call has pushed no local frame");
  endGlobalUses();
  pins().outlive(nullptr);
  const LocalFrame frame = state_.frames.back();
  state_.frames.pop_back();
  --frames_;
  references_ = frame.references;
  thread_->popSeals(frame.seals);
  return env_->PopLocalFrame(result);
}

jobject Call::popHostFrames(jobject result) {
  for (; frames_ != 0; --frames_) {
    state_.frames.pop_back();
    result = env_->PopLocalFrame(result);
  }
  return result;
}

jobject Call::useGlobal(const std::shared_ptr<GlobalTarget> &target, bool isKept) {
  GlobalUse &use = state_.globalUses.emplace_back(target, target->handle.get());
  ++globalUses_;
  if (!isKept)
    use.handle = env_->NewLocalRef(use.handle);
  return use.handle;
}

GlobalTarget &Call::targetOf(jobject used) const {
  return *std::ranges::find(std::views::reverse(state_.globalUses), used, &GlobalUse::handle)
              ->target;
}

void Call::releaseGlobalUses() {
  for (; globalUses_ != 0; --globalUses_) {
    const GlobalUse last = std::move(state_.globalUses.back());
    state_.globalUses.pop_back();
    if (last.handle != nullptr && last.handle != last.target->handle.get())
      env_->DeleteLocalRef(last.handle);
  }
}

void Call::hold(std::unique_ptr<CallResource> resource) {
  needsCleanUp_ = true;
  state_.resources.push_back(std::move(resource));
  ++resources_;
}

void Call::releaseResources() {
  for (; resources_ != 0; --resources_) {
    // Its destructor may run Java, and so another call.
    const std::unique_ptr<CallResource> last = std::move(state_.resources.back());
    state_.resources.pop_back();
  }
}

} // namespace cheri::jvm
