#include "entry/initialisers.h"

#include "entry/bound_method.h"

namespace cheri::jvm {
namespace {

void repeat(JNIEnv *env, Instance &instance, const RecordedCall &recorded) {
  const BoundMethod &method = *recorded.method;
  const std::vector<Parameter> &parameters = method.parameters();
  if (env->PushLocalFrame(static_cast<jint>(parameters.size()) + 16) != JNI_OK)
    throw Thrown{};
  const struct Frame {
    JNIEnv *env;
    ~Frame() { env->PopLocalFrame(nullptr); }
  } frame{env};
  const Local<jobjectArray> objects(env, env->CallObjectMethod(instance.loaded->javaHalf(),
                                                               java.callbacks.copyArguments,
                                                               recorded.objects.get()));
  std::vector<uint64_t> words(ArgumentLayout::kFirstOnStack + parameters.size());
  words[0] = reinterpret_cast<uint64_t>(env);
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool isObject = parameters[i].passing == Parameter::Passing::Reference;
    words[parameters[i].place] = isObject ? reinterpret_cast<uint64_t>(env->GetObjectArrayElement(
                                                objects.get(), static_cast<jsize>(i)))
                                          : recorded.numbers[i];
    propagate(env);
  }
  const Outcome outcome = method.callIn(CallStack::current(), instance, nullptr, words.data());
  ++instance.loaded->otherVisits;
  if (recorded.threw && !outcome.faulted)
    env->ExceptionClear();
  propagate(env);
  if (method.resultKind() == Kind::Long)
    instance.renameHandle(recorded.result, outcome.result);
}

} // namespace

std::optional<RecordedCall> recordIfInitialising(JNIEnv *env, LoadedClass &loaded,
                                                 const BoundMethod &method, const uint64_t *words) {
  const std::vector<Parameter> &parameters = method.parameters();
  const bool isInitialising =
      env->CallBooleanMethod(loaded.javaHalf(), java.callbacks.isInitialising) != 0;
  propagate(env);
  if (!isInitialising)
    return std::nullopt;
  const Local<jobjectArray> objects(env,
                                    env->NewObjectArray(static_cast<jsize>(parameters.size()),
                                                        builtin(Builtin::Object).handle, nullptr));
  std::vector<uint64_t> numbers;
  for (const Parameter &parameter : parameters) {
    if (parameter.passing == Parameter::Passing::Reference)
      env->SetObjectArrayElement(objects.get(), static_cast<jsize>(numbers.size()),
                                 reinterpret_cast<jobject>(words[parameter.place]));
    propagate(env);
    numbers.push_back(words[parameter.place]);
  }
  const Local<> kept(
      env, env->CallObjectMethod(loaded.javaHalf(), java.callbacks.keepArguments, objects.get()));
  return RecordedCall{&method, std::move(numbers),
                      kept.get() != nullptr ? loaded.anchor().keep(env, kept.get())
                                            : Anchor::Kept()};
}

void Initialisers::add(RecordedCall call, Instance &madeIn) {
  const std::scoped_lock lock(mutex_);
  // No fresh sandbox can start once a call has been too large to keep.
  if (!calls_.empty() && calls_.back().objects.get() == nullptr)
    return;
  // A Method sandbox is about to forget it.
  if (madeIn.scope != policy::Scope::Method)
    madeIn.callsMade.insert(calls_.size());
  calls_.push_back(std::move(call));
  count_ = calls_.size();
}

void Initialisers::replay(JNIEnv *env, Instance &instance) {
  repeatOutstanding(env, instance, &instance);
}

void Initialisers::catchUp(JNIEnv *env, Instance &instance) {
  const std::scoped_lock alone(instance.replayMutex);
  try {
    repeatOutstanding(env, instance, &CallStack::current());
  } catch (...) {
    ++instance.callsReplayed;
    throw;
  }
}

void Initialisers::repeatOutstanding(JNIEnv *env, Instance &instance, const void *replayer) {
  const struct Replaying {
    Instance &instance;
    const void *outer;
    ~Replaying() { instance.replayer = outer; }
  } replaying{instance, instance.replayer.exchange(replayer)};
  for (; areAheadOf(instance); ++instance.callsReplayed) {
    std::unique_lock lock(mutex_);
    if (instance.callsMade.contains(instance.callsReplayed))
      continue;
    const RecordedCall &call = calls_[instance.callsReplayed];
    lock.unlock();
    if (call.objects.get() == nullptr)
      throw LoadError(cheri::format(
          "{} cannot have a fresh sandbox: its class initialisers passed more than 64 MiB to "
          "native methods, which is too much to repeat; move that work out of the initialisers",
          instance.loaded->code()->name()));
    const kernel::Process::RepeatedStep step(instance.process());
    repeat(env, instance, call);
  }
}

} // namespace cheri::jvm
