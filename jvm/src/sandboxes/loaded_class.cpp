#include "sandboxes/loaded_class.h"

namespace cheri::jvm {
namespace {

Local<> loaderOf(JNIEnv *env, jobject javaHalf) {
  return {env, env->CallObjectMethod(javaHalf, java.callbacks.loader)};
}

Local<jobjectArray> frameStrings(JNIEnv *env, const std::vector<SourceFrame> &frames,
                                 std::string SourceFrame::*part) {
  const auto count = static_cast<jsize>(frames.size());
  Local<jobjectArray> array(env,
                            env->NewObjectArray(count, builtin(Builtin::String).handle, nullptr));
  for (jsize i = 0; i < count; ++i) {
    if (const std::string &text = frames[i].*part; !text.empty())
      env->SetObjectArrayElement(array.get(), i, newString(env, text).get());
    propagate(env);
  }
  return array;
}

Local<jintArray> frameLines(JNIEnv *env, const std::vector<SourceFrame> &frames) {
  std::vector<jint> lines;
  lines.reserve(frames.size());
  for (const SourceFrame &frame : frames)
    lines.push_back(static_cast<jint>(frame.line));
  const auto count = static_cast<jsize>(lines.size());
  Local<jintArray> array(env, env->NewIntArray(count));
  env->SetIntArrayRegion(array.get(), 0, count, lines.data());
  propagate(env);
  return array;
}

} // namespace

LoadedClass::LoadedClass(JNIEnv *env, std::shared_ptr<SandboxClass> code, jobject javaHalf,
                         jobjectArray anchorRoot, process::Library *prebuilt)
    : code_(std::move(code)), prebuilt_(prebuilt), anchor_(env, anchorRoot),
      javaHalf_(anchor_.keep(env, javaHalf)), catalog_(env, anchor_) {
  auto policy = std::make_shared<const policy::ClassPolicy>();
  settings_ = std::make_shared<Settings>(policy, kernel::Gate(std::string(code_->name()), policy));
  latest_ = settings_.get();
}

std::shared_ptr<Sandbox> LoadedClass::createSandbox(const SandboxOptions &options,
                                                    const Settings &settings) {
  if (prebuilt_ == nullptr)
    return Sandbox::create(code_, options);
  return prebuilt_->createSandbox(options, settings.policy, settings.gate.environment(),
                                  {offHeap_->descriptor(), offHeap_->memory(), offHeap_});
}

const abi::Function &LoadedClass::typed(const abi::Function &function,
                                        std::string_view signature) const {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a function lasts as its class does.
  return prebuilt_ != nullptr ? prebuilt_->typed(function, signature) : function;
}

bool LoadedClass::isSameHandle(const Sandbox &sandbox, uint64_t earlier, uint64_t now) const {
  return sandbox.hasIssued(now) ||
         (prebuilt_ != nullptr && process::Library::isSamePointer(sandbox, earlier, now));
}

const abi::Function *LoadedClass::lifecycleFunction(std::string_view name) const {
  const abi::Function *function = code_->find(name);
  return function != nullptr ? function : code_->find(cheri::format("{}_{}", name, code_->name()));
}

void LoadedClass::outlive(JNIEnv *env, jclass type) {
  if (anchor_.isPermanent())
    return;
  const Local<> loader(env, env->CallObjectMethod(type, java.reflection.classLoader));
  if (env->IsSameObject(loader.get(), loaderOf(env, javaHalf()).get()))
    return;
  const std::scoped_lock lock(mutex_);
  root_ = Global::strong(env, javaHalf());
}

std::shared_ptr<const Settings> LoadedClass::settings() {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void LoadedClass::configure(std::shared_ptr<const Settings> settings) {
  catalog_.forgetDecisions();
  const std::scoped_lock lock(mutex_);
  settings_.swap(settings);
  latest_ = settings_.get();
}

void LoadedClass::throwFault(JNIEnv *env, const Fault &fault, jobject pending,
                             bool restarted) const noexcept {
  try {
    env->ExceptionClear();
    if (fault.aftermath.neverEntered)
      throwJava(env, "java/lang/StackOverflowError", fault.message());
    const Local<jthrowable> throwable(
        env, env->CallObjectMethod(
                 javaHalf(), java.callbacks.fault, newString(env, name(fault.kind())).get(),
                 newString(env, fault.message()).get(),
                 frameStrings(env, fault.frames(), &SourceFrame::function).get(),
                 frameStrings(env, fault.frames(), &SourceFrame::file).get(),
                 frameLines(env, fault.frames()).get(), pending, static_cast<jboolean>(restarted)));
    env->Throw(throwable.get());
  } catch (...) {
    translateException(env);
  }
}

} // namespace cheri::jvm
