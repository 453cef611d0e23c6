// The native methods of cherijni.NativeRuntime, which documents them.
#include <array>
#include <cstring>
#include <optional>

#include "cheri/kernel/describe.h"
#include "cheri/policy/defaults.h"
#include "cheri/policy/learner.h"
#include "cheri/replaced_libraries.h"
#include "delegation/cleaners.h"
#include "delegation/file_descriptors.h"
#include "delegation/segments.h"
#include "entry/bindings.h"
#include "entry/lifecycle.h"
#include "entry/native_memory.h"
#include "entry/prebuilt.h"
#include "entry/recovery.h"
#include "entry/revoker.h"
#include "gate/supervisor.h"
#include "host/bus_errors.h"
#include "host/hotspot.h"
#include "host/lax_jvm.h"
#include "host/libraries.h"
#include "host/natives.h"
#include "host/reaper.h"
#include "jni/functions.h"
#include "sandboxes/revoker_list.h"

namespace cheri::jvm {
namespace {

/// Set at most once, before any sandbox class is configured.
auto &learner = *new std::shared_ptr<policy::Learner>;

Bindings &bindingsOf(jlong handle) { return *reinterpret_cast<Bindings *>(handle); }

std::string textOf(JNIEnv *env, jbyteArray bytes) {
  std::string text(env->GetArrayLength(bytes), '\0');
  readRegion(env, bytes, Kind::Byte, 0, std::as_writable_bytes(std::span(text)));
  return text;
}

jobjectArray toArray(JNIEnv *env, const std::vector<std::optional<std::string>> &strings) {
  const auto count = static_cast<jsize>(strings.size());
  Local<jobjectArray> array(env,
                            env->NewObjectArray(count, builtin(Builtin::String).handle, nullptr));
  for (jsize i = 0; i < count; ++i) {
    if (strings[i])
      env->SetObjectArrayElement(array.get(), i, newString(env, *strings[i]).get());
    propagate(env);
  }
  return array.release();
}

void initialize(JNIEnv *env, jobject jvm, jboolean pinsSingleObjects, jboolean assumeLax) {
  initializeJava(env, jvm, pinsSingleObjects != 0);
  initializeLaxJvm(env, assumeLax != 0);
  initializeHotSpot(env);
  initializeBuiltins(env);
  initializeFileDescriptors(env);
  initializeSegments(env);
  initializeCleaners(env);
  initializeNativeMemory(env);
  initializeBusErrors();
  initializeFunctions();
}

jobjectArray readPolicy(JNIEnv *env, jbyteArray text, jstring origin) {
  static constexpr std::array kIsolations{"capability", "process", "none"};
  static constexpr std::array kScopes{"global", "object", "method"};
  const policy::Policy policy =
      policy::Policy::parse(textOf(env, text), toUtf8(env, origin), kernel::findSystemCall);
  std::vector<std::optional<std::string>> triples;
  std::vector<std::string> names = policy.classNames();
  names.emplace_back(policy::Policy::kOthers);
  for (const std::string &name : names) {
    const auto add = [&](const char *key, const std::string &value) {
      triples.insert(triples.end(), {name, key, value});
    };
    const auto settings = policy.forClass(name);
    add("isolation", kIsolations[static_cast<size_t>(settings->isolation)]);
    add("scope", kScopes[static_cast<size_t>(settings->scope)]);
    for (const std::string &grant : settings->java)
      add("java", grant);
    for (const std::string &allocator : settings->offHeap)
      add("off-heap", allocator);
    for (const std::string &other : settings->needs)
      add("needs", other);
    for (const std::string &pattern : settings->library)
      add("library", pattern);
  }
  return toArray(env, triples);
}

jbyteArray addDefaults(JNIEnv *env, jbyteArray text, jstring name, jbyteArray defaults,
                       jstring origin) {
  const std::string joined = policy::addDefaults(textOf(env, text),
                                                 {.sandboxClass = toUtf8(env, name),
                                                  .text = textOf(env, defaults),
                                                  .source = toUtf8(env, origin)},
                                                 kernel::findSystemCall);
  const auto size = static_cast<jsize>(joined.size());
  Local<jbyteArray> array(env, env->NewByteArray(size));
  env->SetByteArrayRegion(array.get(), 0, size, reinterpret_cast<const jbyte *>(joined.data()));
  return array.release();
}

jobjectArray describe(JNIEnv *env, jstring path) {
  const std::shared_ptr<SandboxClass> code = SandboxClass::load(toUtf8(env, path));
  const abi::Class &layout = code->layout();
  std::vector<std::optional<std::string>> names{layout.name};
  for (const abi::Function &function : std::span(layout.functions.data, layout.functions.size))
    names.push_back(function.exported != 0 ? std::optional(function.name) : std::nullopt);
  return toArray(env, names);
}

jlong handleFor(JNIEnv *env, std::shared_ptr<LoadedClass> loaded) {
  const auto bindings = std::make_shared<Bindings>(std::move(loaded));
  adopt(env, bindings);
  return reinterpret_cast<jlong>(bindings.get());
}

jlong open(JNIEnv *env, jobject javaHalf, jstring path, jobjectArray anchorRoot) {
  return handleFor(env, std::make_shared<LoadedClass>(env, SandboxClass::load(toUtf8(env, path)),
                                                      javaHalf, anchorRoot));
}

jlong openPrebuilt(JNIEnv *env, jobject javaHalf, jstring path, jobjectArray anchorRoot,
                   jstring name, jobjectArray exports, jlongArray dependencies) {
  std::vector<std::string> symbols(env->GetArrayLength(exports));
  for (jsize i = 0; std::string &symbol : symbols)
    symbol = toUtf8(env, Local<jstring>(env, env->GetObjectArrayElement(exports, i++)).get());
  std::vector<jlong> handles(env->GetArrayLength(dependencies));
  env->GetLongArrayRegion(dependencies, 0, static_cast<jsize>(handles.size()), handles.data());
  std::vector<const process::Library *> earlier(handles.size());
  std::ranges::transform(handles, earlier.begin(),
                         [](jlong handle) { return bindingsOf(handle).loaded().prebuilt(); });
  const auto library = std::make_shared<process::Library>(
      hostOfHelpers(), toUtf8(env, name), toUtf8(env, path), std::move(symbols), earlier);
  return handleFor(env, std::make_shared<LoadedClass>(env, library->sandboxClass(), javaHalf,
                                                      anchorRoot, library.get()));
}

jclass defineInLoader(JNIEnv *env, jobject loader, jbyteArray classFile) {
  const std::string bytes = textOf(env, classFile);
  return env->DefineClass(nullptr, loader, reinterpret_cast<const jbyte *>(bytes.data()),
                          static_cast<jsize>(bytes.size()));
}

jboolean isExported(JNIEnv *env, jstring symbol) { return isInAnyLibrary(toUtf8(env, symbol)); }

jobjectArray replacedLibraries(JNIEnv *env, jlong handle) {
  const std::vector<std::string> checksums =
      abi::replacedLibraries(bindingsOf(handle).loaded().code()->layout().options);
  return toArray(env, {checksums.begin(), checksums.end()});
}

void configure(JNIEnv *env, jlong handle, jstring name, jbyteArray text) {
  const std::string sandboxClass = toUtf8(env, name);
  const auto policy = policy::Policy::parse(textOf(env, text), "the policy", kernel::findSystemCall)
                          .forClass(sandboxClass);
  Bindings &bindings = bindingsOf(handle);
  bindings.loaded().configure(
      std::make_shared<Settings>(policy, kernel::Gate(sandboxClass, policy, learner)));
  bindings.scopes().emptyPool();
}

void bind(JNIEnv *env, jlong handle, jobject method, jint function, jint scope) {
  Bindings &bindings = bindingsOf(handle);
  const auto &functions = bindings.loaded().code()->layout().functions;
  if (function < 0 || static_cast<uint64_t>(function) >= functions.size)
    throw LoadError("the sandbox class changed while it was being loaded");
  bindings.bind(env, method, &functions.data[function], static_cast<policy::Scope>(scope));
}

void unbind(JNIEnv *env, jlong handle, jobject method) {
  bindingsOf(handle).bind(env, method, nullptr, policy::Scope::Global);
}

std::shared_ptr<Instance> acquireGlobal(JNIEnv *env, jlong handle) {
  Scopes &scopes = bindingsOf(handle).scopes();
  return scopes.global().acquire(env, scopes, nullptr);
}

void startGlobal(JNIEnv *env, jlong handle) {
  if (bindingsOf(handle).loaded().lifecycleFunction("JNI_OnLoad") != nullptr)
    noteCallEnded(env, *acquireGlobal(env, handle));
}

void reset(JNIEnv *env, jlong handle) {
  bindingsOf(handle).scopes().global().endAll("Sandboxes.resetGlobalSandbox was called");
  exitOrphanedMonitors(env, CallStack::current(), nullptr);
}

void revoke(JNIEnv * /*env*/, jlong handle) {
  if (const std::shared_ptr<Instance> instance = bindingsOf(handle).scopes().global().peek()) {
    reclaimOrphans(*instance, std::chrono::milliseconds(10));
    instance->pressure.sweep(instance->sandbox);
  }
}

jint delegateDescriptor(JNIEnv *env, jlong handle, jobject file) {

  const int number = acquireGlobal(env, handle)->process().adopt(hostNumberOf(env, file)).number;
  if (number < 0)
    throwJava(env, "java/io/IOException",
              cheri::format("the file descriptor cannot be delegated: {}", std::strerror(-number)));
  return number;
}

jlongArray counters(JNIEnv *env, jlong handle) {
  const LoadedClass &loaded = bindingsOf(handle).loaded();
  const Counters counted = loaded.code()->counters();
  const std::array<uint64_t, 6> values{counted.calls -
                                           std::min<uint64_t>(counted.calls, loaded.otherVisits),
                                       loaded.denials,
                                       counted.memory,
                                       counted.liveSandboxes,
                                       counted.sweeps,
                                       counted.leaksReleased};
  Local<jlongArray> array(env, env->NewLongArray(values.size()));
  env->SetLongArrayRegion(array.get(), 0, values.size(),
                          reinterpret_cast<const jlong *>(values.data()));
  return array.release();
}

jboolean revokeIdleSandboxes(JNIEnv * /*env*/) { return revokeIdle(); }

void startLearning(JNIEnv *env, jstring path, jbyteArray base) {
  learner = std::make_shared<policy::Learner>(toUtf8(env, path), textOf(env, base));
}

void learn(JNIEnv *env, jstring name, jstring key, jstring item) {
  if (learner != nullptr)
    learner->add(toUtf8(env, name), toUtf8(env, key), policy::escapeItem(toUtf8(env, item)));
}

bool registerRuntime(JNIEnv *env) {
  const std::array methods{
      native<initialize>("initialize", "(Lcherijni/NativeRuntime$Jvm;ZZ)V"),
      native<readPolicy>("readPolicy", "([BLjava/lang/String;)[Ljava/lang/String;"),
      native<addDefaults>("addDefaults", "([BLjava/lang/String;[BLjava/lang/String;)[B"),
      native<describe>("describe", "(Ljava/lang/String;)[Ljava/lang/String;"),
      native<open>("open",
                   "(Lcherijni/NativeRuntime$Callbacks;Ljava/lang/String;[Ljava/lang/Object;)J"),
      native<openPrebuilt>("openPrebuilt",
                           "(Lcherijni/NativeRuntime$Callbacks;Ljava/lang/String;"
                           "[Ljava/lang/Object;Ljava/lang/String;[Ljava/lang/String;[J)J"),
      native<defineInLoader>("defineClass", "(Ljava/lang/ClassLoader;[B)Ljava/lang/Class;"),
      native<isExported>("isExported", "(Ljava/lang/String;)Z"),
      native<revokeFileDescriptor>("revokeFileDescriptor", "(Ljava/io/FileDescriptor;)V"),
      native<revokeClosedFileDescriptors>("revokeClosedFileDescriptors", "()Z"),
      native<replacedLibraries>("replacedLibraries", "(J)[Ljava/lang/String;"),
      native<configure>("configure", "(JLjava/lang/String;[B)V"),
      native<bind>("bind", "(JLcherijni/Declaration;II)V"),
      native<unbind>("unbind", "(JLcherijni/Declaration;)V"),
      native<startGlobal>("start", "(J)V"),
      native<reset>("reset", "(J)V"),
      native<revoke>("revoke", "(J)V"),
      native<delegateDescriptor>("delegateDescriptor", "(JLjava/io/FileDescriptor;)I"),
      native<counters>("counters", "(J)[J"),
      native<revokeIdleSandboxes>("revokeIdle", "()Z"),
      native<noteSecurityManager>("noteSecurityManager", "()V"),
      native<reap>("reap", "()V"),
      native<startLearning>("startLearning", "(Ljava/lang/String;[B)V"),
      native<learn>("learn", "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;)V"),
  };
  jclass runtime = env->FindClass("cherijni/NativeRuntime");
  return runtime != nullptr &&
         env->RegisterNatives(runtime, methods.data(), methods.size()) == JNI_OK;
}

} // namespace
} // namespace cheri::jvm

jint JNI_OnLoad(JavaVM *vm, void * /*reserved*/) {
  cheri::jvm::java.vm = vm;
  const cheri::jvm::ScopedEnv env;
  return env.get() != nullptr && cheri::jvm::registerRuntime(env.get()) ? JNI_VERSION_1_6 : JNI_ERR;
}
