// Seeded sequences of JNI calls, whose arguments are often of the wrong kind, or stale.
#include "cases.h"

#include <stdlib.h>

enum { kPoolSize = 64, kCalls = 60, kBlockSize = 32 };

/// Values of one kind. New ones take the place of old ones at random.
typedef struct {
  void *values[kPoolSize];
  unsigned count;
} Pool;

static Pool references;
static Pool fields;
static Pool methods;
static Pool pointers;
static unsigned short state[3];

static unsigned below(unsigned limit) { return (unsigned)(nrand48(state) >> 8) % limit; }

static void add(Pool *pool, const void *value) {
  pool->values[pool->count < kPoolSize ? pool->count++ : below(kPoolSize)] = (void *)value;
}

static void *pick(Pool *pool) {
  Pool *const all[] = {&references, &fields, &methods, &pointers};
  if (below(60) == 0) {
    pool = all[below(4)];
  }
  char *value = pool->values[below(pool->count)];
  return below(100) == 0 ? value + below(64) : value;
}

static jint number(void) {
  static const jint kEdges[] = {-1, 16, 17, 100000, INT32_MAX, INT32_MIN};
  return below(8) == 0 ? kEdges[below(sizeof kEdges / sizeof *kEdges)] : (jint)below(4);
}

#define REF pick(&references)
#define FID pick(&fields)
#define MID pick(&methods)
#define PTR pick(&pointers)
#define NUM number()
#define MODE ((jint)below(3))
#define ARGUMENTS ((jvalue[]){{.l = REF}, {.i = NUM}})

/// Does `action` if it is the chosen one, and counts it either way.
#define ONE(action) (choice-- == 0 ? (void)(action) : (void)0)

#define TYPED_CALLS(Type, type, signature, value)                                                  \
  static void callOn##Type(JNIEnv *env) {                                                          \
    int choice = (int)below(11);                                                                   \
    ONE(JNI(Get##Type##Field, REF, FID));                                                          \
    ONE(JNI(Set##Type##Field, REF, FID, (type)NUM));                                               \
    ONE(JNI(SetStatic##Type##Field, REF, FID, (type)NUM));                                         \
    ONE(JNI(Call##Type##MethodA, REF, MID, ARGUMENTS));                                            \
    ONE(JNI(CallNonvirtual##Type##Method, REF, REF, MID, NUM));                                    \
    ONE(JNI(CallStatic##Type##MethodA, REF, MID, ARGUMENTS));                                      \
    ONE(add(&references, JNI(New##Type##Array, NUM % 1000)));                                      \
    ONE(add(&pointers, JNI(Get##Type##ArrayElements, REF, NULL)));                                 \
    ONE(JNI(Release##Type##ArrayElements, REF, PTR, MODE));                                        \
    ONE(JNI(Get##Type##ArrayRegion, REF, NUM, NUM, PTR));                                          \
    ONE(JNI(Set##Type##ArrayRegion, REF, NUM, NUM, PTR));                                          \
  }
FOR_EACH_PRIMITIVE(TYPED_CALLS)

static void callOnObjects(JNIEnv *env) {
  int choice = (int)below(18);
  ONE(add(&references, JNI(GetObjectField, REF, FID)));
  ONE(add(&references, JNI(GetStaticObjectField, REF, FID)));
  ONE(JNI(SetObjectField, REF, FID, REF));
  ONE(JNI(SetStaticObjectField, REF, FID, REF));
  ONE(add(&references, JNI(CallObjectMethod, REF, MID, REF)));
  ONE(JNI(CallVoidMethodA, REF, MID, ARGUMENTS));
  ONE(JNI(CallStaticVoidMethod, REF, MID, REF, NUM));
  ONE(add(&references, JNI(NewObject, REF, MID, NUM)));
  ONE(add(&references, JNI(NewObjectArray, NUM % 1000, REF, REF)));
  ONE(add(&references, JNI(GetObjectArrayElement, REF, NUM)));
  ONE(JNI(SetObjectArrayElement, REF, NUM, REF));
  ONE(add(&references, JNI(GetSuperclass, REF)));
  ONE(JNI(IsAssignableFrom, REF, REF));
  ONE(JNI(IsInstanceOf, REF, REF));
  ONE(add(&references, JNI(ToReflectedField, REF, FID, (jboolean)NUM)));
  ONE(add(&references, JNI(ToReflectedMethod, REF, MID, (jboolean)NUM)));
  ONE(add(&fields, JNI(FromReflectedField, REF)));
  ONE(add(&methods, JNI(FromReflectedMethod, REF)));
}

static void callOnLifetimes(JNIEnv *env) {
  int choice = (int)below(16);
  ONE(add(&references, JNI(GetObjectClass, REF)));
  ONE(add(&references, JNI(NewLocalRef, REF)));
  ONE(add(&references, JNI(NewGlobalRef, REF)));
  ONE(add(&references, JNI(NewWeakGlobalRef, REF)));
  ONE(JNI(DeleteLocalRef, REF));
  ONE(JNI(DeleteGlobalRef, REF));
  ONE(JNI(DeleteWeakGlobalRef, REF));
  ONE(JNI(GetObjectRefType, REF));
  ONE(JNI(PushLocalFrame, NUM));
  ONE(add(&references, JNI(PopLocalFrame, REF)));
  ONE(JNI(MonitorEnter, REF));
  ONE(JNI(MonitorExit, REF));
  ONE(JNI(Throw, REF));
  ONE(JNI(ThrowNew, REF, PTR));
  ONE(add(&references, JNI(ExceptionOccurred)));
  ONE(JNI(ExceptionClear));
}

static void callOnMemory(JNIEnv *env) {
  int choice = (int)below(18);
  ONE(add(&pointers, JNI(GetPrimitiveArrayCritical, REF, NULL)));
  ONE(add(&pointers, JNI(GetPrimitiveArrayCritical, REF, PTR)));
  ONE(JNI(ReleasePrimitiveArrayCritical, REF, PTR, MODE));
  ONE(add(&pointers, JNI(GetDirectBufferAddress, REF)));
  ONE(add(&references, JNI(NewDirectByteBuffer, PTR, NUM)));
  ONE(add(&references, JNI(NewString, PTR, NUM)));
  ONE(add(&references, JNI(NewStringUTF, PTR)));
  ONE(add(&pointers, JNI(GetStringChars, REF, NULL)));
  ONE(add(&pointers, JNI(GetStringUTFChars, REF, NULL)));
  ONE(add(&pointers, JNI(GetStringCritical, REF, NULL)));
  ONE(JNI(ReleaseStringChars, REF, PTR));
  ONE(JNI(ReleaseStringUTFChars, REF, PTR));
  ONE(JNI(ReleaseStringCritical, REF, PTR));
  ONE(JNI(GetStringRegion, REF, NUM, NUM, PTR));
  ONE(JNI(GetStringUTFRegion, REF, NUM, NUM, PTR));
  ONE(free(PTR));
  ONE(((volatile char *)PTR)[NUM] = (char)below(256));
  ONE(((volatile char *)PTR)[below(20)] = (char)below(256));
}

static void fillPools(JNIEnv *env, jobjectArray objects, jobjectArray members) {
  references.count = fields.count = methods.count = pointers.count = 0;
  for (jsize i = 0; i < JNI(GetArrayLength, objects); ++i) {
    add(&references, JNI(GetObjectArrayElement, objects, i));
  }
  jclass field = JNI(FindClass, "java/lang/reflect/Field");
  for (jsize i = 0; i < JNI(GetArrayLength, members); ++i) {
    jobject member = JNI(GetObjectArrayElement, members, i);
    if (JNI(IsInstanceOf, member, field)) {
      add(&fields, JNI(FromReflectedField, member));
    } else {
      add(&methods, JNI(FromReflectedMethod, member));
    }
  }
  add(&pointers, calloc(kBlockSize, 1));
  add(&pointers, "constant");
}

#define CALL_ON(Type, ...) callOn##Type,

/// Counts each call that returns in `progress`. The first that faults ends the sequence.
NATIVE(void, RandomCallsTest_run, jint seed, jobjectArray objects, jobjectArray members,
       jobject progress) {
  static void (*const typed[])(JNIEnv *) = {FOR_EACH_PRIMITIVE(CALL_ON)};
  static void (*const general[])(JNIEnv *) = {callOnObjects, callOnLifetimes, callOnMemory};
  volatile jint *returned = JNI(GetDirectBufferAddress, progress);
  state[0] = state[2] = (unsigned short)seed;
  state[1] = (unsigned short)(seed >> 16);
  fillPools(env, objects, members);
  for (int call = 0; call < kCalls; ++call) {
    (below(5) == 0 ? typed[below(8)] : general[below(3)])(env);
    ++*returned;
  }
}
