#include "initialisers.h"

#include "bound_method.h"

namespace cheri::jvm {

void Initialisers::add(RecordedCall call) {
  const std::scoped_lock lock(mutex_);
  // No fresh sandbox can start once a call has been too large to keep.
  if (!calls_.empty() && calls_.back().objects.get() == nullptr)
    return;
  calls_.push_back(std::move(call));
  count_ = calls_.size();
}

void Initialisers::replay(JNIEnv *env, Instance &instance) {
  const struct Replaying {
    Instance &instance;
    ~Replaying() { instance.isReplaying = false; }
  } replaying{instance};
  instance.isReplaying = true;
  for (; areAheadOf(instance); ++instance.callsReplayed) {
    std::unique_lock lock(mutex_);
    const RecordedCall &call = calls_[instance.callsReplayed];
    lock.unlock();
    if (call.objects.get() == nullptr)
      throw LoadError(cheri::format(
          "{} cannot have a fresh sandbox: its class initialisers passed more than 64 MiB to "
          "native "
          "methods, which is too much to repeat; move that work out of the initialisers",
          instance.library->code()->name()));
    call.method->replay(env, instance, call);
  }
}

} // namespace cheri::jvm
