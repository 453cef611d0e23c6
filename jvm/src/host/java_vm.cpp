#include "host/java_vm.h"

#include <algorithm>
#include <array>
#include <new>

#include "cheri/policy/policy.h"
#include "cheri/sandbox.h"
#include "host/hotspot.h"
#include "host/unicode.h"

namespace cheri::jvm {

Java java;

namespace {

/// Looks up the methods of one class, throwing if one is missing.
class MethodFinder {
public:
  MethodFinder(JNIEnv *env, const char *type) : env_(env), type_(env, env->FindClass(type)) {}

  jmethodID operator()(const char *name, const char *signature) const {
    jmethodID method = env_->GetMethodID(type_.get(), name, signature);
    propagate(env_);
    return method;
  }

private:
  JNIEnv *env_;
  Local<jclass> type_;
};

void findCallbacks(JNIEnv *env) {
  const MethodFinder jvm(env, "cherijni/NativeRuntime$Jvm");
  java.jvm.watch = jvm("watch", "(Ljava/lang/Object;)V");
  java.jvm.wakeRevoker = jvm("wakeRevoker", "()V");
  java.jvm.elementSize = jvm("elementSize", "(Ljava/nio/Buffer;)I");
  java.jvm.awaitMonitor = jvm("awaitMonitor", "(Ljava/lang/Object;)Z");
  java.jvm.closeHook = jvm("closeHook", "(Ljava/io/FileDescriptor;)Ljava/io/Closeable;");

  const MethodFinder callback(env, "cherijni/NativeRuntime$Callbacks");
  java.callbacks = {
      .loader = callback("loader", "()Ljava/lang/ClassLoader;"),
      .findClass = callback("findClass", "(Ljava/lang/String;Z)Ljava/lang/Class;"),
      .lookUp = callback("lookUp", "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;"
                                   "Ljava/lang/reflect/Member;)Lcherijni/Declaration;"),
      .admitReflected =
          callback("admitReflected", "(Ljava/lang/reflect/Member;)Lcherijni/Declaration;"),
      .mayStore = callback("mayStore", "(Lcherijni/Declaration;)Z"),
      .denyStore = callback("denyStore", "(Lcherijni/Declaration;)Ljava/lang/String;"),
      .checkVirtual = callback("checkVirtual", "(Ljava/lang/Object;Lcherijni/Declaration;)V"),
      .checkNonvirtual = callback("checkNonvirtual", "(Ljava/lang/Object;Lcherijni/Declaration;)V"),
      .checkAllocate = callback("checkAllocate", "(Ljava/lang/Class;)V"),
      .checkDefine = callback("checkDefine", "(Ljava/lang/String;)V"),
      .registerNative =
          callback("register", "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;I)V"),
      .unregisterNatives = callback("unregister", "(Ljava/lang/Class;)V"),
      .fault =
          callback("fault", "(Ljava/lang/String;Ljava/lang/String;[Ljava/lang/String;"
                            "[Ljava/lang/String;[ILjava/lang/Throwable;Z)Ljava/lang/Throwable;"),
      .warn = callback("warn", "(Ljava/lang/String;)V"),
      .denied = callback("denied", "(Ljava/lang/String;)V"),
      .securityContext = callback("securityContext", "()Ljava/lang/Object;"),
      .checkPermission =
          callback("checkPermission",
                   "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/Object;)I"),
      .threadFaulted = callback("threadFaulted", "(Ljava/lang/String;Ljava/lang/String;)V"),
      .isInitialising = callback("isInitialising", "()Z"),
      .keepArguments = callback("keepArguments", "([Ljava/lang/Object;)[Ljava/lang/Object;"),
      .copyArguments = callback("copyArguments", "([Ljava/lang/Object;)[Ljava/lang/Object;"),
      .runRestartActions = callback("runRestartActions", "()V"),
  };
  java.refusal = findPermanentClass(env, "cherijni/NativeRuntime$Refusal");
}

void findReflection(JNIEnv *env) {
  const MethodFinder type(env, "java/lang/Class");
  java.reflection = {
      .className = type("getName", "()Ljava/lang/String;"),
      .isPrimitive = type("isPrimitive", "()Z"),
      .classLoader = type("getClassLoader", "()Ljava/lang/ClassLoader;"),
      .classModifiers = type("getModifiers", "()I"),
  };
  const MethodFinder declaration(env, "cherijni/Declaration");
  java.declaration = {
      .declaringClass = declaration("getDeclaringClass", "()Ljava/lang/Class;"),
      .modifiers = declaration("getModifiers", "()I"),
      .name = declaration("getName", "()Ljava/lang/String;"),
      .signature = declaration("signature", "()Ljava/lang/String;"),
      .types = declaration("types", "()[Ljava/lang/Class;"),
  };
}

/// Reading the field spares each system call a call into Java.
void findSecurityManager(JNIEnv *env) {
  // OpenJDK's field, then GNU Classpath's.
  for (const auto &[type, name] : {std::pair{"java/lang/System", "security"},
                                   std::pair{"java/lang/SecurityManager", "current"}}) {
    jclass holder = findOptionalClass(env, type);
    if (holder == nullptr)
      continue;
    if (jfieldID field =
            orNull(env, env->GetStaticFieldID(holder, name, "Ljava/lang/SecurityManager;"))) {
      java.securityManager = {holder, field};
      return;
    }
  }
}

bool pinsAreCopies(JNIEnv *env) {
  const Local<jarray> array(env, env->NewByteArray(1));
  void *first = env->GetPrimitiveArrayCritical(array.get(), nullptr);
  void *second = env->GetPrimitiveArrayCritical(array.get(), nullptr);
  env->ReleasePrimitiveArrayCritical(array.get(), second, JNI_ABORT);
  env->ReleasePrimitiveArrayCritical(array.get(), first, JNI_ABORT);
  return first != second;
}

std::u16string charsOf(JNIEnv *env, jstring string) {
  std::u16string chars(env->GetStringLength(string), u'\0');
  env->GetStringRegion(string, 0, static_cast<jsize>(chars.size()),
                       reinterpret_cast<jchar *>(chars.data()));
  propagate(env);
  return chars;
}

void raise(JNIEnv *env, const char *type, std::string_view message) {
  if (jclass found = env->FindClass(type)) {
    env->ThrowNew(found, encodeModifiedUtf8(decodeUtf8(message)).c_str());
    env->DeleteLocalRef(found);
  }
}

} // namespace

void initializeJava(JNIEnv *env, jobject jvm, bool pinsSingleObjects) {
  java.version = env->GetVersion();
  java.pinning = pinsSingleObjects ? Pinning::SingleObject : Pinning::StopsCollector;
  if (pinsAreCopies(env))
    java.pinning = Pinning::Copies;
  java.jvm.object = env->NewGlobalRef(jvm);
  findCallbacks(env);
  findReflection(env);
  findSecurityManager(env);
  // HotSpot loads classes on the first use of a direct buffer, which must not be while pinned.
  const Local<> buffer(env, env->NewDirectByteBuffer(&java, 0));
  env->GetDirectBufferCapacity(buffer.get());
  propagate(env);

  java.object = findPermanentClass(env, "java/lang/Object");
  java.system = findPermanentClass(env, "java/lang/System");
  java.identityHashCode =
      env->GetStaticMethodID(java.system, "identityHashCode", "(Ljava/lang/Object;)I");
  propagate(env);
  java.gc = env->GetStaticMethodID(java.system, "gc", "()V");
  propagate(env);
  java.array = findPermanentClass(env, "java/lang/reflect/Array");
  java.newArray =
      env->GetStaticMethodID(java.array, "newInstance", "(Ljava/lang/Class;I)Ljava/lang/Object;");
  propagate(env);
  java.getMessage = MethodFinder(env, "java/lang/Throwable")("getMessage", "()Ljava/lang/String;");
  java.buffer = findPermanentClass(env, "java/nio/Buffer");
  java.charBuffer = findPermanentClass(env, "java/nio/CharBuffer");
  java.asReadOnlyBuffer =
      MethodFinder(env, "java/nio/ByteBuffer")("asReadOnlyBuffer", "()Ljava/nio/ByteBuffer;");
}

bool isJniVersion(jint version) {
  constexpr std::array kVersions{JNI_VERSION_1_1, JNI_VERSION_1_2, JNI_VERSION_1_4, JNI_VERSION_1_6,
                                 JNI_VERSION_1_8, JNI_VERSION_9,   JNI_VERSION_10,  JNI_VERSION_19,
                                 JNI_VERSION_20,  JNI_VERSION_21,  JNI_VERSION_24};
  return version <= java.version && std::ranges::find(kVersions, version) != kVersions.end();
}

void throwJava(JNIEnv *env, const char *type, std::string_view message) {
  raise(env, type, message);
  throw Thrown{};
}

void throwOutOfMemory(JNIEnv *env, std::string_view message) {
  throwJava(env, "java/lang/OutOfMemoryError", message);
}

void translateException(JNIEnv *env) noexcept {
  try {
    throw;
  } catch (const Thrown &) {
    return;
  } catch (const LoadError &error) {
    raise(env, "java/lang/UnsatisfiedLinkError", error.what());
  } catch (const policy::PolicyError &error) {
    raise(env, "java/lang/IllegalArgumentException", error.what());
  } catch (const Exhausted &error) {
    raise(env, "java/lang/OutOfMemoryError", error.what());
  } catch (const std::bad_alloc &) {
    raise(env, "java/lang/OutOfMemoryError", "the CHERI JNI runtime is out of native memory");
  } catch (const std::exception &error) {
    raise(env, "java/lang/InternalError", error.what());
  }
}

void Global::destroy() {
  const ScopedEnv env;
  if (env.get() == nullptr)
    return;
  if (weak_)
    env.get()->DeleteWeakGlobalRef(handle_);
  else
    env.get()->DeleteGlobalRef(handle_);
}

ScopedEnv::ScopedEnv() {
  auto **env = reinterpret_cast<void **>(&env_);
  if (java.vm->GetEnv(env, JNI_VERSION_1_6) == JNI_EDETACHED)
    attached_ = java.vm->AttachCurrentThreadAsDaemon(env, nullptr) == JNI_OK;
}

ScopedEnv::~ScopedEnv() {
  if (attached_)
    java.vm->DetachCurrentThread();
}

jclass findPermanentClass(JNIEnv *env, const char *name) {
  return static_cast<jclass>(env->NewGlobalRef(Local<>(env, env->FindClass(name)).get()));
}

jclass findOptionalClass(JNIEnv *env, const char *name) {
  const Local<> found(env, orNull(env, env->FindClass(name)));
  return static_cast<jclass>(env->NewGlobalRef(found.get()));
}

Local<jstring> newString(JNIEnv *env, std::string_view text) {
  if (text.size() > INT32_MAX)
    throwOutOfMemory(env, "a Java string cannot be that long");
  const std::u16string chars = decodeUtf8(text);
  return {env, env->NewString(reinterpret_cast<const jchar *>(chars.data()),
                              static_cast<jsize>(chars.size()))};
}

std::string toUtf8(JNIEnv *env, jstring string) { return encodeUtf8(charsOf(env, string)); }

jint identityHash(JNIEnv *env, jobject object) {
  if (hotSpot.identityHash != nullptr)
    return hotSpot.identityHash(env, object);
  const jint hash = env->CallStaticIntMethod(java.system, java.identityHashCode, object);
  propagate(env);
  return hash;
}

std::string className(JNIEnv *env, jclass type) {
  return toUtf8(env,
                Local<jstring>(env, env->CallObjectMethod(type, java.reflection.className)).get());
}

} // namespace cheri::jvm
