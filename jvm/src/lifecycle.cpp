#include "lifecycle.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "call.h"

namespace cheri::jvm {
namespace {

const abi::Function &entry(const SandboxClass &code, std::string_view name) {
  const abi::Function *function = code.find(name);
  if (function == nullptr || function->invoker == nullptr)
    throw LoadError(
        cheri::format("{} has no {}; link it with cheri-cc -shared", code.name(), name));
  return *function;
}

/// Passes a function as many of `arguments` as it takes.
Word callWith(Thread &thread, const abi::Function &function, std::span<const Word> arguments) {
  const size_t count = std::string_view(function.signature).size() - 1;
  if (function.invoker == nullptr || count > arguments.size())
    throw LoadError(cheri::format("{} has the wrong parameters", function.name));
  return thread.call(function, arguments.first(count));
}

Pointer allocate(Thread &thread, size_t size) {
  const Pointer block = thread.allocate(size);
  if (block.isNull())
    throw Exhausted("the sandbox's environment does not fit in its memory");
  return block;
}

Word copyEnvironment(Thread &thread, const std::vector<std::string> &variables) {
  const Pointer array = allocate(thread, (variables.size() + 1) * sizeof(char *));
  for (size_t i = 0; i < variables.size(); ++i) {
    const std::span bytes = std::as_bytes(std::span(variables[i]));
    const Pointer text = allocate(thread, bytes.size() + 1);
    std::ranges::copy(bytes, thread.writable(text, bytes.size()).begin());
    thread.storeCapability(array + i * sizeof(char *), text);
  }
  return array.word();
}

/// Returns the version that `JNI_OnLoad` asks for.
jint runInitializers(JNIEnv *env, Instance &instance, Global &pending) {
  const SandboxClass &code = *instance.library->code();
  Call call(ThreadState::current(), instance, env, pending);
  const Visit visit(instance.sandbox);
  ++instance.library->otherVisits;
  Thread &thread = visit.thread();
  call.setThread(thread);
  instance.env = callWith(thread, entry(code, "__cheri_entry_jni_env"), {});
  instance.vm = callWith(thread, entry(code, "__cheri_entry_jni_vm"), {});
  callWith(thread, entry(code, "__cheri_entry_start"),
           {{copyEnvironment(thread, instance.settings->gate.environment())}});
  jint version = JNI_VERSION_1_1;
  if (const abi::Function *onLoad = instance.library->lifecycleFunction("JNI_OnLoad"))
    version = fromBits<jint>(callWith(thread, *onLoad, {{instance.vm, Word{}}}).value);
  call.finish(nullptr);
  return version;
}

void runUnload(Instance &instance, const abi::Function &onUnload) {
  const ScopedEnv env;
  if (env.get() == nullptr)
    return;
  Global pending;
  try {
    Call call(ThreadState::current(), instance, env.get(), pending);
    const Visit visit(instance.sandbox);
    call.setThread(visit.thread());
    callWith(visit.thread(), onUnload, {{instance.vm, Word{}}});
  } catch (const std::exception &error) {
    // The Java half, which has the log, went with the loader.
    const std::string line = cheri::format("cheri-jni: JNI_OnUnload of {} failed: {}\n",
                                           instance.library->code()->name(), error.what());
    std::fputs(line.c_str(), stderr);
  }
}

} // namespace

void start(JNIEnv *env, Instance &instance) {
  Global pending;
  jint version = 0;
  try {
    version = runInitializers(env, instance, pending);
  } catch (const Fault &fault) {
    instance.library->throwFault(env, fault, pending.get(), /*restarted=*/false);
    throw Thrown{};
  }
  if (pending) {
    env->Throw(static_cast<jthrowable>(pending.get()));
    throw Thrown{};
  }
  if (!isJniVersion(version))
    throw LoadError(cheri::format("JNI_OnLoad of {} returned {:#x}, which is no JNI version that "
                                  "this JVM supports",
                                  instance.library->code()->name(),
                                  static_cast<uint32_t>(version)));
}

void runRestartActions(JNIEnv *env, Instance &instance) {
  Global pending;
  // Their native calls are nested in this one, and so go to this sandbox.
  const Call call(ThreadState::current(), instance, nullptr, pending);
  env->CallVoidMethod(instance.library->host(), java.host.runRestartActions);
  propagate(env);
}

void unload(std::shared_ptr<Instance> instance) {
  constexpr std::string_view kReason = "its class loader was collected";
  const abi::Function *onUnload = instance->library->lifecycleFunction("JNI_OnUnload");
  if (onUnload == nullptr || instance->sandbox.superseded())
    return instance->end(kReason);
  instance->beginUnloading();
  std::thread([instance = std::move(instance), onUnload, kReason] {
    runUnload(*instance, *onUnload);
    instance->end(kReason);
  }).detach();
}

} // namespace cheri::jvm
