#include "entry/lifecycle.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "delegation/call.h"
#include "delegation/off_heap.h"
#include "entry/berth.h"
#include "entry/endings.h"
#include "gate/supervisor.h"
#include "jni/functions.h"
#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

constexpr std::chrono::seconds kLongestStop{5};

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
  // A Method sandbox is reset twice as quickly if its heap is unused. Format 1 needs an array.
  if (variables.empty() && thread.sandbox().sandboxClass().layout().formatVersion > 1)
    return {};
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
jint runConstructors(Call &call) {
  Instance &instance = call.instance();
  const SandboxClass &code = *instance.loaded->code();
  const Visit visit(instance.sandbox);
  ++instance.loaded->otherVisits;
  Thread &thread = visit.thread();
  call.setThread(thread);
  instance.env = callWith(thread, entry(code, "__cheri_entry_jni_env"), {});
  instance.vm = callWith(thread, entry(code, "__cheri_entry_jni_vm"), {});
  callWith(thread, entry(code, "__cheri_entry_start"),
           {{copyEnvironment(thread, instance.settings->gate.environment())}});
  jint version = JNI_VERSION_1_1;
  if (const abi::Function *onLoad = instance.loaded->lifecycleFunction("JNI_OnLoad");
      onLoad != nullptr && call.pending() == nullptr)
    version = fromBits<jint>(callWith(thread, *onLoad, {{instance.vm, Word{}}}).value);
  call.finish(nullptr);
  return version;
}

void runUnload(Instance &instance, const abi::Function &onUnload) {
  const ScopedEnv env;
  if (env.get() == nullptr)
    return;
  try {
    Call call(CallStack::current(), instance, env.get());
    const Visit visit(instance.sandbox);
    call.setThread(visit.thread());
    callWith(visit.thread(), onUnload, {{instance.vm, Word{}}});
  } catch (const std::exception &error) {
    // The Java half, which has the log, went with the loader.
    const std::string line = cheri::format("cheri-jni: JNI_OnUnload of {} failed: {}\n",
                                           instance.loaded->code()->name(), error.what());
    std::fputs(line.c_str(), stderr);
  }
}

} // namespace

std::shared_ptr<Instance> create(JNIEnv *env, std::shared_ptr<LoadedClass> loaded,
                                 const Berth *berth, jobject owner) {
  std::shared_ptr<const Settings> settings = loaded->settings();
  const policy::ClassPolicy &policy = *settings->policy;
  const std::shared_ptr<Sandbox> sandbox =
      loaded->createSandbox({.memory = policy.memory,
                             .timeout = policy.timeout,
                             .gate = kernel::Process::serve,
                             .jni = java.isLax ? Thread::serve<serveJniOnLaxJvm> : dispatchJni,
                             .sealedNames = kSealedNames,
                             .threadEnding = endThread,
                             .memoryFull = logMemoryFull,
                             .castOutside = castOffHeap},
                            *settings);
  sandbox->attach(Layer::Gate, std::make_unique<kernel::Process>(
                                   settings->gate, supervisor(),
                                   berth != nullptr ? berth->succession() : nullptr));
  sandbox->attach(Layer::Host, std::make_unique<Instance>(env, *sandbox, std::move(loaded),
                                                          std::move(settings), berth, owner));
  Instance &instance = Instance::of(*sandbox);
  watchForExit(instance);
  noteSecurityManager(env);
  // A weak pointer would keep the deleter, so the deleter lets go of the sandbox itself.
  return {&instance, [kept = instance.share()](Instance *unused) mutable {
            end(*unused, "it is no longer in use");
            stopWatchingForExit(*unused);
            kept.reset();
          }};
}

void start(JNIEnv *env, Instance &instance) {
  Call call(CallStack::current(), instance, env);
  jint version = 0;
  try {
    const kernel::Process::RepeatedStep step(instance.process());
    version = runConstructors(call);
  } catch (const Fault &fault) {
    call.leave();
    instance.loaded->throwFault(env, fault, call.pending(), /*restarted=*/false);
    throw Thrown{};
  }
  if (call.pending() != nullptr) {
    env->Throw(call.pending());
    throw Thrown{};
  }
  if (!isJniVersion(version))
    throw LoadError(cheri::format("JNI_OnLoad of {} returned {:#x}, which is no JNI version that "
                                  "this JVM supports",
                                  instance.loaded->code()->name(), static_cast<uint32_t>(version)));
}

void runRestartActions(JNIEnv *env, Instance &instance) {
  // Their native calls are nested in this one, and so go to this sandbox.
  const Call call(CallStack::current(), instance, nullptr);
  env->CallVoidMethod(instance.loaded->javaHalf(), java.callbacks.runRestartActions);
  propagate(env);
}

void end(Instance &instance, std::string_view reason) {
  instance.sandbox.retire(reason);
  std::call_once(instance.ended, [&] {
    // Whoever takes its locks next must not be overtaken by a write that is under way.
    instance.sandbox.awaitStops(kLongestStop);
    flushStreams(instance);
    instance.process().closeFileDescriptors();
  });
}

void unload(std::shared_ptr<Instance> instance) {
  constexpr std::string_view kReason = "its class loader was collected";
  const abi::Function *onUnload = instance->loaded->lifecycleFunction("JNI_OnUnload");
  if (onUnload == nullptr || instance->sandbox.superseded())
    return end(*instance, kReason);
  instance->isUnloading = true;
  instance->ids.forget();
  std::thread([instance = std::move(instance), onUnload, kReason] {
    runUnload(*instance, *onUnload);
    end(*instance, kReason);
  }).detach();
}

} // namespace cheri::jvm
