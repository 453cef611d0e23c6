// Seeded sequences of JNI calls. Most arguments are right, so that a sequence gets deep; the others
// are any value that it has seen, which may be of another type, altered, or stale.
#include "cases.h"

#include <stdlib.h>

enum { kMostSeen = 256, kMostHeld = 8, kCalls = 200, kBlockSize = 64, kOddsOfWrong = 60 };

typedef void Release(JNIEnv *env, jobject owner, void *memory, jint mode);

/// Delegated memory that has yet to be released.
typedef struct {
  jobject owner;
  void *memory;
  Release *release;
} Held;

static unsigned short state[3];
static void *seen[kMostSeen];
static unsigned seenCount;
static Held held[kMostHeld];
static unsigned heldCount;
static void *block;

HELPER unsigned below(unsigned limit) { return (unsigned)(nrand48(state) >> 8) % limit; }

HELPER void *see(const void *value) {
  return seen[seenCount < kMostSeen ? seenCount++ : below(kMostSeen)] = (void *)value;
}

HELPER void *mostly(const void *right) {
  char *value = see(right);
  if (below(kOddsOfWrong) != 0) {
    return value;
  }
  return below(10) == 0 ? value + below(64) : seen[below(seenCount)];
}

HELPER jint small(void) {
  static const jint kEdges[] = {-1, 16, 17, 100000, INT32_MAX, INT32_MIN};
  return below(kOddsOfWrong) == 0 ? kEdges[below(sizeof kEdges / sizeof *kEdges)] : (jint)below(3);
}

HELPER void hold(jobject owner, const void *memory, Release *release) {
  held[heldCount < kMostHeld ? heldCount++ : below(kMostHeld)] =
      (Held){owner, see(memory), release};
}

#define OBJ mostly(subject)
#define CLS mostly(SUBJECT_CLASS)
#define STR mostly(JNI(NewStringUTF, "a string"))
#define PTR mostly(block)
#define NUM small()
#define MEMBER(name, type) mostly(GET(name, type))

/// Does `action` if it is the chosen one, and counts it either way.
#define ONE(action) (choice-- == 0 ? (void)(action) : (void)0)
#define ONE_GIVING(action) ONE(see(action))

#define TYPED_CALLS(Type, type, signature, value)                                                  \
  static void release##Type(JNIEnv *env, jobject owner, void *memory, jint mode) {                 \
    JNI(Release##Type##ArrayElements, owner, memory, mode);                                        \
  }                                                                                                \
  static void callOn##Type(JNIEnv *env, jobject subject) {                                         \
    jfieldID field = mostly(FIELD("a" #Type, signature));                                          \
    jmethodID echo = mostly(METHOD("echo", "(" signature ")" signature));                          \
    jobject array = mostly(JNI(New##Type##Array, below(2) == 0 ? 4 : 20000));                      \
    int choice = (int)below(8);                                                                    \
    ONE(JNI(Get##Type##Field, OBJ, field));                                                        \
    ONE(JNI(Set##Type##Field, OBJ, field, (type)NUM));                                             \
    ONE(JNI(SetStatic##Type##Field, CLS, mostly(STATIC_FIELD("static" #Type, signature)), 2));     \
    ONE(JNI(Call##Type##MethodA, OBJ, echo, PTR));                                                 \
    ONE(JNI(CallNonvirtual##Type##Method, OBJ, CLS, echo, (type)NUM));                             \
    ONE(hold(array, JNI(Get##Type##ArrayElements, array, NULL), release##Type));                   \
    ONE(JNI(Get##Type##ArrayRegion, array, NUM, NUM, PTR));                                        \
    ONE(JNI(Set##Type##ArrayRegion, array, NUM, NUM, PTR));                                        \
  }
FOR_EACH_PRIMITIVE(TYPED_CALLS)

static void callOnObjects(JNIEnv *env, jobject subject) {
  jfieldID text = mostly(FIELD("text", STRING));
  jmethodID echo = mostly(METHOD("echo", "(" STRING ")" STRING));
  int choice = (int)below(15);
  ONE_GIVING(JNI(GetObjectField, OBJ, text));
  ONE(JNI(SetObjectField, OBJ, text, STR));
  ONE(JNI(SetObjectField, OBJ, mostly(FIELD("next", SUBJECT)), OBJ));
  ONE(JNI(SetStaticObjectField, CLS, mostly(STATIC_FIELD("staticText", STRING)), STR));
  ONE(JNI(GetIntField, OBJ, mostly(FIELD("fixed", "I"))));
  ONE_GIVING(JNI(CallObjectMethod, OBJ, echo, STR));
  ONE(JNI(CallStaticVoidMethod, CLS, mostly(STATIC_METHOD("addTo", "(" SUBJECT "I)V")), OBJ, NUM));
  ONE_GIVING(JNI(NewObject, mostly(JNI(GetObjectClass, STR)),
                 mostly(METHOD_OF("java/lang/String", "<init>", "()V"))));
  ONE_GIVING(JNI(NewObjectArray, NUM % 1000, CLS, OBJ));
  ONE_GIVING(JNI(GetObjectArrayElement, MEMBER("strings", "[" STRING), NUM));
  ONE(JNI(SetObjectArrayElement, MEMBER("strings", "[" STRING), NUM, STR));
  ONE(JNI(IsAssignableFrom, CLS, mostly(JNI(GetSuperclass, CLS))));
  ONE(JNI(IsInstanceOf, OBJ, CLS));
  ONE_GIVING(JNI(FromReflectedField, mostly(JNI(ToReflectedField, CLS, text, JNI_FALSE))));
  ONE_GIVING(JNI(FromReflectedMethod, mostly(JNI(ToReflectedMethod, CLS, echo, JNI_FALSE))));
}

static void callOnLifetimes(JNIEnv *env, jobject subject) {
  int choice = (int)below(12);
  ONE_GIVING(JNI(NewGlobalRef, STR));
  ONE_GIVING(JNI(NewWeakGlobalRef, STR));
  ONE(JNI(DeleteLocalRef, mostly(JNI(NewLocalRef, OBJ))));
  ONE(JNI(DeleteGlobalRef, mostly(JNI(NewGlobalRef, OBJ))));
  ONE(JNI(DeleteWeakGlobalRef, mostly(JNI(NewWeakGlobalRef, OBJ))));
  ONE(JNI(GetObjectRefType, seen[below(seenCount)]));
  ONE(JNI(PushLocalFrame, NUM));
  ONE_GIVING((JNI(PushLocalFrame, NUM), JNI(PopLocalFrame, STR)));
  ONE((JNI(MonitorEnter, OBJ), JNI(MonitorExit, OBJ)));
  ONE(JNI(ThrowNew, mostly(JNI(FindClass, "java/lang/IllegalStateException")), mostly("text")));
  ONE(JNI(ExceptionCheck) && JNI(Throw, mostly(JNI(ExceptionOccurred))));
  ONE(JNI(ExceptionClear));
}

static void releaseCritical(JNIEnv *env, jobject owner, void *memory, jint mode) {
  JNI(ReleasePrimitiveArrayCritical, owner, memory, mode);
}

static void releaseText(JNIEnv *env, jobject owner, void *memory, UNUSED jint mode) {
  JNI(ReleaseStringUTFChars, owner, memory);
}

static void releaseAny(JNIEnv *env) {
  Held *chosen = &held[below(heldCount)];
  const Held taken = *chosen;
  *chosen = held[--heldCount];
  taken.release(env, mostly(taken.owner), mostly(taken.memory), NUM);
}

HELPER void scribble(void *memory, unsigned size) {
  ((volatile char *)mostly(memory))[below(10) == 0 ? (long)below(3 * size) - size : 0] =
      (char)below(256);
}

HELPER jobject view(JNIEnv *env, jobject subject, const char *what) {
  jmethodID method = METHOD("make", "(" STRING ")" OBJECT);
  return JNI(CallObjectMethod, subject, method, JNI(NewStringUTF, what));
}

static void callOnMemory(JNIEnv *env, jobject subject) {
  jobject array = below(2) == 0 ? MEMBER("ints", "[I") : MEMBER("booleans", "[Z");
  jstring text = STR;
  int choice = (int)below(12);
  ONE(hold(array, JNI(GetPrimitiveArrayCritical, array, NULL), releaseCritical));
  ONE(hold(text, JNI(GetStringUTFChars, text, PTR), releaseText));
  ONE(heldCount == 0 || (releaseAny(env), true));
  ONE(heldCount == 0 || (releaseAny(env), true));
  ONE(heldCount == 0 || (scribble(held[below(heldCount)].memory, 4), true));
  ONE(scribble(JNI(GetDirectBufferAddress, mostly(view(env, subject, "slice"))), 4));
  ONE_GIVING(JNI(GetDirectBufferAddress, mostly(view(env, subject, "read-only"))));
  ONE_GIVING(JNI(NewDirectByteBuffer, PTR, NUM));
  ONE_GIVING(JNI(NewString, PTR, NUM));
  ONE(JNI(GetStringRegion, text, NUM, NUM, PTR));
  ONE(JNI(GetStringUTFRegion, text, NUM, NUM, PTR));
  ONE((free(PTR), block = calloc(kBlockSize, 1)));
}

#define CALL_ON(Type, ...) callOn##Type,

/// Counts each step that returns in `progress`. The first that faults ends the sequence.
NATIVE(void, RandomCallsTest_run, jint seed, jobject subject, jobject progress) {
  typedef void Step(JNIEnv * env, jobject subject);
  static Step *const typed[] = {FOR_EACH_PRIMITIVE(CALL_ON)};
  static Step *const general[] = {callOnObjects, callOnLifetimes, callOnMemory};
  volatile jint *returned = JNI(GetDirectBufferAddress, progress);
  state[0] = state[2] = (unsigned short)seed;
  state[1] = (unsigned short)(seed >> 16);
  // Some values of the sequence before stay, all the staler.
  seenCount = seenCount > 8 ? 8 : seenCount;
  heldCount = 0;
  block = see(calloc(kBlockSize, 1));
  for (int call = 0; call < kCalls; ++call) {
    (below(4) == 0 ? typed[below(8)] : general[below(3)])(env, subject);
    ++*returned;
  }
}
