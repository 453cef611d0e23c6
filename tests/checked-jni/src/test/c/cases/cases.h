// Test cases written in C, which jnitests.Cases turns into JUnit tests. A case reports through a
// direct buffer, so its notes need no JNI call and survive a fault. This header is C and C++.
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Case {
  const char *file;
  const char *style;
  const char *name;
  /// As in the annotation jnitests.Policy. Empty for the sandbox class that cases share.
  const char *policy;
  /// `subject` is a new jnitests.Subject.
  void (*run)(JNIEnv *env, jobject subject);
  struct Case *next;
} Case;

void addCase(Case *added);
jobjectArray listCases(JNIEnv *env);
void runCase(JNIEnv *env, jint index, jobject subject, jobject notes);

/// Records how the case must end. The first failed expectation is never overwritten.
void note(const char *outcome, const char *detail, const char *text);
void expect(bool holds, const char *what);

/// Counts the use of one slot of the `JNIEnv` table, so that a test can find those never used.
void useFunction(const char *style, size_t offset);
bool functionWasUsed(const char *style, size_t offset);

/// Return their argument, by a route that the optimiser cannot see through.
void *opaque(const void *pointer);
long opaqueNumber(long number);
/// Keeps the computation of `value` alive.
void consume(long value);

#ifdef __cplusplus
}
#define STYLE "C++"
#define CALL_THROUGH(table, function, ...) (table)->function(__VA_ARGS__)
#else
#define STYLE "C"
#define CALL_THROUGH(table, function, ...) (*(table))->function(table __VA_OPT__(, ) __VA_ARGS__)
#endif

#define JNI(function, ...)                                                                         \
  (useFunction(STYLE, offsetof(struct JNINativeInterface_, function)),                             \
   CALL_THROUGH(env, function, __VA_ARGS__))

#define UNUSED __attribute__((unused))
#define HELPER static UNUSED __attribute__((noinline))
/// The default policy, for a case that needs a sandbox class of its own.
#define DEFAULTS "scope = global"
#define CASE(name) CASE_UNDER("", name)
#define CASE_UNDER(policy, name)                                                                   \
  static void name(JNIEnv *env, jobject subject);                                                  \
  __attribute__((constructor)) static void name##Add(void) {                                       \
    static Case added = {__FILE_NAME__, STYLE, #name, policy, name, NULL};                         \
    addCase(&added);                                                                               \
  }                                                                                                \
  static void name(UNUSED JNIEnv *env, UNUSED jobject subject)

/// Declares a native method of a class in the package jnitests.
#define NATIVE(type, name, ...)                                                                    \
  JNIEXPORT type JNICALL Java_jnitests_##name(UNUSED JNIEnv *env,                                  \
                                              UNUSED jobject self __VA_OPT__(, ) __VA_ARGS__)

/// Defines the two native methods of a jnitests.Cases subclass.
#define EXPORT_CASES(owner)                                                                        \
  NATIVE(jobjectArray, owner##_list) { return listCases(env); }                                    \
  NATIVE(void, owner##_run, jint index, jobject subject, jobject notes) {                          \
    runCase(env, index, subject, notes);                                                           \
  }

#define QUOTE_TOKENS(tokens) #tokens
#define QUOTE(macro) QUOTE_TOKENS(macro)
#define HERE __FILE_NAME__ ":" QUOTE(__LINE__) ": "

#define EXPECT(condition) expect((condition), HERE #condition)
/// For a call into Java, after which legal JNI looks for an exception.
#define EXPECT_RETURNS(call, value)                                                                \
  (expect((call) == (value), HERE #call " == " #value), EXPECT_NO_EXCEPTION())
#define EXPECT_NO_EXCEPTION() expect(!JNI(ExceptionCheck), HERE "no exception")
#define EXPECT_EXCEPTION(type) expect(takeException(env, type), HERE "throws " type)

/// The case must end in `action`, with a SandboxFault of one of `kinds`, which `|` separates.
#define FAULTS(kinds, action) FAULTS_SAYING(kinds, "", action)
#define FAULTS_SAYING(kinds, text, action)                                                         \
  (note("faults", #kinds, text), (void)(action), expect(false, HERE #action " faults"))
/// The case must fault when it returns, or when it next calls out.
#define FAULTS_LATER(kinds) note("faults", #kinds, "")
/// The native method must end by throwing `type`, named as in Java.
#define THROWS(type, text) note("throws", type, text)

#define STRING "Ljava/lang/String;"
#define OBJECT "Ljava/lang/Object;"
#define SUBJECT "Ljnitests/Subject;"

#define SUBJECT_CLASS JNI(FindClass, "jnitests/Subject")
#define FIELD(name, type) JNI(GetFieldID, SUBJECT_CLASS, name, type)
#define STATIC_FIELD(name, type) JNI(GetStaticFieldID, SUBJECT_CLASS, name, type)
#define METHOD(name, type) JNI(GetMethodID, SUBJECT_CLASS, name, type)
#define STATIC_METHOD(name, type) JNI(GetStaticMethodID, SUBJECT_CLASS, name, type)
#define METHOD_OF(owner, name, type) JNI(GetMethodID, JNI(FindClass, owner), name, type)
#define STATIC_METHOD_OF(owner, name, type)                                                        \
  JNI(GetStaticMethodID, JNI(FindClass, owner), name, type)
#define GET(name, type) JNI(GetObjectField, subject, FIELD(name, type))
/// What `Subject.make` gives for `what`.
#define MAKE(what) make(env, subject, what)

/// Calls `X(Type, C type, signature, a value)` for each primitive type.
#define FOR_EACH_PRIMITIVE(X)                                                                      \
  X(Boolean, jboolean, "Z", JNI_TRUE)                                                              \
  X(Byte, jbyte, "B", -128)                                                                        \
  X(Char, jchar, "C", 0xfffe)                                                                      \
  X(Short, jshort, "S", -32768)                                                                    \
  X(Int, jint, "I", -2147483647)                                                                   \
  X(Long, jlong, "J", -0x7edcba9876543210)                                                         \
  X(Float, jfloat, "F", -1.5e30F)                                                                  \
  X(Double, jdouble, "D", 2.25e300)

/// Clears the pending exception, and says whether there was one of this type.
HELPER bool takeException(JNIEnv *env, const char *type) {
  jthrowable thrown = JNI(ExceptionOccurred);
  JNI(ExceptionClear);
  return thrown != NULL && JNI(IsInstanceOf, thrown, JNI(FindClass, type));
}

HELPER jobject make(JNIEnv *env, jobject subject, const char *what) {
  jobject made = JNI(CallObjectMethod, subject, METHOD("make", "(" STRING ")" OBJECT),
                     JNI(NewStringUTF, what));
  EXPECT_NO_EXCEPTION();
  return made;
}

/// Runs the garbage collector, by a call into Java.
HELPER void collect(JNIEnv *env, jobject subject) {
  JNI(CallVoidMethod, subject, METHOD("collect", "()V"));
  EXPECT_NO_EXCEPTION();
}

HELPER bool hasText(JNIEnv *env, jobject string, const char *text) {
  const char *chars = JNI(GetStringUTFChars, (jstring)string, NULL);
  const bool same = __builtin_strcmp(chars, text) == 0;
  JNI(ReleaseStringUTFChars, (jstring)string, chars);
  return same;
}
