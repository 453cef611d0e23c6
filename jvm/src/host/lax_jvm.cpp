#include "host/lax_jvm.h"

namespace cheri::jvm {
namespace {

/// In slots. The frame grows if it has to.
constexpr jint kScratchCapacity = 16;
/// Of the Java stack.
constexpr jint kSlotsForFunction = 512;

struct {
  jclass assertionError, stackOverflow;
  jmethodID arraycopy;
  /// GNU Classpath's views keep this field of their buffer, and not the buffer. Null elsewhere.
  jfieldID viewsOwner;
} lax;

/// Where a local reference is just the object's address, there is no slot to free by it.
bool hasRawHandles(JNIEnv *env, jobject local) {
  return Local<>(env, env->NewLocalRef(local)).get() == local;
}

bool hasSlots(JNIEnv *env, jint slots) {
  if (env->PushLocalFrame(slots) != JNI_OK) {
    env->ExceptionClear();
    return false;
  }
  env->PopLocalFrame(nullptr);
  return true;
}

bool storesAnything(JNIEnv *env, jobject notClass) {
  const Local<jclass> type(env, env->GetObjectClass(java.object));
  const Local<jobjectArray> classes(env, env->NewObjectArray(1, type.get(), nullptr));
  env->SetObjectArrayElement(classes.get(), 0, notClass);
  const bool stored = env->ExceptionCheck() == JNI_FALSE;
  env->ExceptionClear();
  return stored;
}

} // namespace

void initializeLaxJvm(JNIEnv *env, bool assumed) {
  const Local<> sample(env, env->AllocObject(java.object));
  java.isLax = assumed || hasRawHandles(env, sample.get()) || storesAnything(env, sample.get());
  if (!java.isLax)
    return;

  lax.assertionError = findPermanentClass(env, "java/lang/AssertionError");
  lax.stackOverflow = findPermanentClass(env, "java/lang/StackOverflowError");
  lax.arraycopy = env->GetStaticMethodID(java.system, "arraycopy",
                                         "(Ljava/lang/Object;ILjava/lang/Object;II)V");
  propagate(env);
  if (jclass direct = findOptionalClass(env, "java/nio/DirectByteBufferImpl"))
    lax.viewsOwner = orNull(env, env->GetFieldID(direct, "owner", "Ljava/lang/Object;"));
}

void ScratchFrame::push(JNIEnv *env) noexcept {
  if (env == nullptr)
    return;
  const bool wasPending = env->ExceptionCheck() != JNI_FALSE;
  if (env->PushLocalFrame(kScratchCapacity) == JNI_OK)
    env_ = env;
  else if (!wasPending)
    env->ExceptionClear();
}

bool hasJavaStack(JNIEnv *env) { return hasSlots(env, kSlotsForFunction); }

void requireJavaStack(JNIEnv *env) {
  if (hasSlots(env, 2 * kSlotsForFunction))
    return;
  // Even finding the class could need more stack than is left.
  env->ThrowNew(lax.stackOverflow, nullptr);
  throw Thrown{};
}

void storeChecked(JNIEnv *env, jobjectArray array, jsize index, jobject value) {
  const Local<> source(env, env->NewObjectArray(1, java.object, value));
  env->CallStaticVoidMethod(java.system, lax.arraycopy, source.get(), 0, array, index, 1);
}

void throwChecked(JNIEnv *env, jclass type, const char *message) {
  jmethodID constructor =
      env->GetMethodID(type, "<init>", message != nullptr ? "(Ljava/lang/String;)V" : "()V");
  // GNU Classpath's `AssertionError` has only this one.
  if (constructor == nullptr && message != nullptr && env->IsSameObject(type, lax.assertionError)) {
    env->ExceptionClear();
    constructor = env->GetMethodID(type, "<init>", "(Ljava/lang/Object;)V");
  }
  jstring text =
      constructor != nullptr && message != nullptr ? env->NewStringUTF(message) : nullptr;
  if (env->ExceptionCheck())
    return;
  jobject made = env->NewObject(type, constructor, text);
  if (!env->ExceptionCheck())
    env->Throw(static_cast<jthrowable>(made));
}

Local<> lifetimeOf(JNIEnv *env, jobject buffer) {
  if (lax.viewsOwner == nullptr)
    return {env, env->NewLocalRef(buffer)};
  Local<> owner(env, env->AllocObject(java.object));
  env->SetObjectField(buffer, lax.viewsOwner, owner.get());
  return owner;
}

} // namespace cheri::jvm
