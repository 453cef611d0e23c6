#include "delegation/call.h"

#include <ranges>

#include "delegation/handles.h"

namespace cheri::jvm {

jobject Call::finishSlowly(jobject result) {
  revokeDelegations();
  pins().releaseAll(/*commit=*/true);
  releaseResources();
  for (Monitor &monitor : stack_.monitors)
    if (monitor.call == this)
      monitor.call = nullptr;
  needsCleanUp_ = false;
  return popAllFrames(*this, result);
}

void Call::abandon() {
  if (env_ == nullptr)
    return;
  pins().releaseAll(/*commit=*/false);
  releaseResources();
  popAllFrames(*this, nullptr);
  abandonMonitors(*this);
  exitOrphanedMonitors(env_, stack_, nullptr);
  localReferences = 0;
  needsCleanUp_ = false;
}

void Call::revokeDelegations() {
  pins().revokeAll();
  stack_.smallCopies.revoke(*thread_, smallCopies);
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

void Call::hold(std::unique_ptr<CallResource> resource) {
  needsCleanUp_ = true;
  stack_.resources.push_back(std::move(resource));
  ++resources_;
}

void Call::releaseResources() {
  stack_.smallCopies.giveBack(smallCopies, smallCopies);
  for (; resources_ != 0; --resources_) {
    // Its destructor may run Java, and so another call.
    const std::unique_ptr<CallResource> last = std::move(stack_.resources.back());
    stack_.resources.pop_back();
  }
}

} // namespace cheri::jvm
