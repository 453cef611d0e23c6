/* Every function of the JNI, in the order of its tables. <jni.h>, the glue inside a sandbox and the
 * checked JNI outside it all expand these lists, so they cannot disagree.
 *
 * A list takes one macro for each shape of row. None shows the leading JNIEnv or JavaVM.
 *   N(result, name)                          has no other parameter.
 *   F(result, name, parameters, arguments)   is an ordinary function.
 *   X(result, name, parameters, arguments)   ends with `method` and then `...`. */
#pragma once

#define CHERI_JNI_UNPACK(...) __VA_ARGS__

/* clang-format off */
#define CHERI_JNI_PRIMITIVES(M, F, X)                                                              \
  M(F, X, jboolean, Boolean) M(F, X, jbyte, Byte) M(F, X, jchar, Char) M(F, X, jshort, Short)      \
  M(F, X, jint, Int) M(F, X, jlong, Long) M(F, X, jfloat, Float) M(F, X, jdouble, Double)
#define CHERI_JNI_VALUES(M, F, X) M(F, X, jobject, Object) CHERI_JNI_PRIMITIVES(M, F, X)
#define CHERI_JNI_RESULTS(M, F, X) CHERI_JNI_VALUES(M, F, X) M(F, X, void, Void)

#define CHERI_JNI_INVOCATION(F, X, T, Name, parameters, arguments)                                 \
  X(T, Name, (CHERI_JNI_UNPACK parameters, jmethodID method), (CHERI_JNI_UNPACK arguments, method))\
  F(T, Name##V, (CHERI_JNI_UNPACK parameters, jmethodID method, va_list list),                     \
    (CHERI_JNI_UNPACK arguments, method, list))                                                    \
  F(T, Name##A, (CHERI_JNI_UNPACK parameters, jmethodID method, const jvalue *values),             \
    (CHERI_JNI_UNPACK arguments, method, values))
#define CHERI_JNI_CALL(F, X, T, Type)                                                              \
  CHERI_JNI_INVOCATION(F, X, T, Call##Type##Method, (jobject object), (object))
#define CHERI_JNI_CALL_NONVIRTUAL(F, X, T, Type)                                                   \
  CHERI_JNI_INVOCATION(F, X, T, CallNonvirtual##Type##Method, (jobject object, jclass type),       \
                       (object, type))
#define CHERI_JNI_CALL_STATIC(F, X, T, Type)                                                       \
  CHERI_JNI_INVOCATION(F, X, T, CallStatic##Type##Method, (jclass type), (type))
#define CHERI_JNI_GET_FIELD(F, X, T, Type)                                                         \
  F(T, Get##Type##Field, (jobject object, jfieldID field), (object, field))
#define CHERI_JNI_SET_FIELD(F, X, T, Type)                                                         \
  F(void, Set##Type##Field, (jobject object, jfieldID field, T value), (object, field, value))
#define CHERI_JNI_GET_STATIC_FIELD(F, X, T, Type)                                                  \
  F(T, GetStatic##Type##Field, (jclass type, jfieldID field), (type, field))
#define CHERI_JNI_SET_STATIC_FIELD(F, X, T, Type)                                                  \
  F(void, SetStatic##Type##Field, (jclass type, jfieldID field, T value), (type, field, value))
#define CHERI_JNI_NEW_ARRAY(F, X, T, Type) F(T##Array, New##Type##Array, (jsize length), (length))
#define CHERI_JNI_GET_ELEMENTS(F, X, T, Type)                                                      \
  F(T *, Get##Type##ArrayElements, (T##Array array, jboolean *isCopy), (array, isCopy))
#define CHERI_JNI_RELEASE_ELEMENTS(F, X, T, Type)                                                  \
  F(void, Release##Type##ArrayElements, (T##Array array, T *elements, jint mode),                  \
    (array, elements, mode))
#define CHERI_JNI_GET_REGION(F, X, T, Type)                                                        \
  F(void, Get##Type##ArrayRegion, (T##Array array, jsize start, jsize length, T *into),            \
    (array, start, length, into))
#define CHERI_JNI_SET_REGION(F, X, T, Type)                                                        \
  F(void, Set##Type##ArrayRegion, (T##Array array, jsize start, jsize length, const T *from),      \
    (array, start, length, from))
#define CHERI_JNI_LOOK_UP(F, T, Name)                                                              \
  F(T, Name, (jclass type, const char *name, const char *signature), (type, name, signature))

#define CHERI_JNI_ENV_FUNCTIONS(N, F, X)                                                           \
  N(jint, GetVersion)                                                                              \
  F(jclass, DefineClass, (const char *name, jobject loader, const jbyte *bytes, jsize length),     \
    (name, loader, bytes, length))                                                                 \
  F(jclass, FindClass, (const char *name), (name))                                                 \
  F(jmethodID, FromReflectedMethod, (jobject method), (method))                                    \
  F(jfieldID, FromReflectedField, (jobject field), (field))                                        \
  F(jobject, ToReflectedMethod, (jclass type, jmethodID method, jboolean isStatic),                \
    (type, method, isStatic))                                                                      \
  F(jclass, GetSuperclass, (jclass type), (type))                                                  \
  F(jboolean, IsAssignableFrom, (jclass from, jclass to), (from, to))                              \
  F(jobject, ToReflectedField, (jclass type, jfieldID field, jboolean isStatic),                   \
    (type, field, isStatic))                                                                       \
  F(jint, Throw, (jthrowable throwable), (throwable))                                              \
  F(jint, ThrowNew, (jclass type, const char *message), (type, message))                           \
  N(jthrowable, ExceptionOccurred)                                                                 \
  N(void, ExceptionDescribe)                                                                       \
  N(void, ExceptionClear)                                                                          \
  F(void, FatalError, (const char *message), (message))                                            \
  F(jint, PushLocalFrame, (jint capacity), (capacity))                                             \
  F(jobject, PopLocalFrame, (jobject result), (result))                                            \
  F(jobject, NewGlobalRef, (jobject object), (object))                                             \
  F(void, DeleteGlobalRef, (jobject object), (object))                                             \
  F(void, DeleteLocalRef, (jobject object), (object))                                              \
  F(jboolean, IsSameObject, (jobject first, jobject second), (first, second))                      \
  F(jobject, NewLocalRef, (jobject object), (object))                                              \
  F(jint, EnsureLocalCapacity, (jint capacity), (capacity))                                        \
  F(jobject, AllocObject, (jclass type), (type))                                                   \
  CHERI_JNI_INVOCATION(F, X, jobject, NewObject, (jclass type), (type))                            \
  F(jclass, GetObjectClass, (jobject object), (object))                                            \
  F(jboolean, IsInstanceOf, (jobject object, jclass type), (object, type))                         \
  CHERI_JNI_LOOK_UP(F, jmethodID, GetMethodID)                                                     \
  CHERI_JNI_RESULTS(CHERI_JNI_CALL, F, X)                                                          \
  CHERI_JNI_RESULTS(CHERI_JNI_CALL_NONVIRTUAL, F, X)                                               \
  CHERI_JNI_LOOK_UP(F, jfieldID, GetFieldID)                                                       \
  CHERI_JNI_VALUES(CHERI_JNI_GET_FIELD, F, X)                                                      \
  CHERI_JNI_VALUES(CHERI_JNI_SET_FIELD, F, X)                                                      \
  CHERI_JNI_LOOK_UP(F, jmethodID, GetStaticMethodID)                                               \
  CHERI_JNI_RESULTS(CHERI_JNI_CALL_STATIC, F, X)                                                   \
  CHERI_JNI_LOOK_UP(F, jfieldID, GetStaticFieldID)                                                 \
  CHERI_JNI_VALUES(CHERI_JNI_GET_STATIC_FIELD, F, X)                                               \
  CHERI_JNI_VALUES(CHERI_JNI_SET_STATIC_FIELD, F, X)                                               \
  F(jstring, NewString, (const jchar *chars, jsize length), (chars, length))                       \
  F(jsize, GetStringLength, (jstring string), (string))                                            \
  F(const jchar *, GetStringChars, (jstring string, jboolean *isCopy), (string, isCopy))           \
  F(void, ReleaseStringChars, (jstring string, const jchar *chars), (string, chars))               \
  F(jstring, NewStringUTF, (const char *bytes), (bytes))                                           \
  F(jsize, GetStringUTFLength, (jstring string), (string))                                         \
  F(const char *, GetStringUTFChars, (jstring string, jboolean *isCopy), (string, isCopy))         \
  F(void, ReleaseStringUTFChars, (jstring string, const char *bytes), (string, bytes))             \
  F(jsize, GetArrayLength, (jarray array), (array))                                                \
  F(jobjectArray, NewObjectArray, (jsize length, jclass type, jobject initial),                    \
    (length, type, initial))                                                                       \
  F(jobject, GetObjectArrayElement, (jobjectArray array, jsize index), (array, index))             \
  F(void, SetObjectArrayElement, (jobjectArray array, jsize index, jobject value),                 \
    (array, index, value))                                                                         \
  CHERI_JNI_PRIMITIVES(CHERI_JNI_NEW_ARRAY, F, X)                                                  \
  CHERI_JNI_PRIMITIVES(CHERI_JNI_GET_ELEMENTS, F, X)                                               \
  CHERI_JNI_PRIMITIVES(CHERI_JNI_RELEASE_ELEMENTS, F, X)                                           \
  CHERI_JNI_PRIMITIVES(CHERI_JNI_GET_REGION, F, X)                                                 \
  CHERI_JNI_PRIMITIVES(CHERI_JNI_SET_REGION, F, X)                                                 \
  F(jint, RegisterNatives, (jclass type, const JNINativeMethod *methods, jint count),              \
    (type, methods, count))                                                                        \
  F(jint, UnregisterNatives, (jclass type), (type))                                                \
  F(jint, MonitorEnter, (jobject object), (object))                                                \
  F(jint, MonitorExit, (jobject object), (object))                                                 \
  F(jint, GetJavaVM, (JavaVM **vm), (vm))                                                          \
  F(void, GetStringRegion, (jstring string, jsize start, jsize length, jchar *into),               \
    (string, start, length, into))                                                                 \
  F(void, GetStringUTFRegion, (jstring string, jsize start, jsize length, char *into),             \
    (string, start, length, into))                                                                 \
  F(void *, GetPrimitiveArrayCritical, (jarray array, jboolean *isCopy), (array, isCopy))          \
  F(void, ReleasePrimitiveArrayCritical, (jarray array, void *elements, jint mode),                \
    (array, elements, mode))                                                                       \
  F(const jchar *, GetStringCritical, (jstring string, jboolean *isCopy), (string, isCopy))        \
  F(void, ReleaseStringCritical, (jstring string, const jchar *chars), (string, chars))            \
  F(jweak, NewWeakGlobalRef, (jobject object), (object))                                           \
  F(void, DeleteWeakGlobalRef, (jweak object), (object))                                           \
  N(jboolean, ExceptionCheck)                                                                      \
  F(jobject, NewDirectByteBuffer, (void *address, jlong capacity), (address, capacity))            \
  F(void *, GetDirectBufferAddress, (jobject buffer), (buffer))                                    \
  F(jlong, GetDirectBufferCapacity, (jobject buffer), (buffer))                                    \
  F(jobjectRefType, GetObjectRefType, (jobject object), (object))                                  \
  F(jobject, GetModule, (jclass type), (type))                                                     \
  F(jboolean, IsVirtualThread, (jobject object), (object))                                         \
  F(jlong, GetStringUTFLengthAsLong, (jstring string), (string))

#define CHERI_JNI_VM_FUNCTIONS(N, F)                                                               \
  N(jint, DestroyJavaVM)                                                                           \
  F(jint, AttachCurrentThread, (void **env, void *arguments), (env, arguments))                    \
  N(jint, DetachCurrentThread)                                                                     \
  F(jint, GetEnv, (void **env, jint version), (env, version))                                      \
  F(jint, AttachCurrentThreadAsDaemon, (void **env, void *arguments), (env, arguments))
/* clang-format on */
