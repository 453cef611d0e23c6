#include "cases.h"

#include <stdarg.h>
#include <string.h>

/// Defines `name`, which passes its variadic arguments to the `V` function in `call` as `list`.
#define WITH_LIST(type, name, call)                                                                \
  static type name(JNIEnv *env, jobject target, jmethodID method, ...) {                           \
    va_list list;                                                                                  \
    va_start(list, method);                                                                        \
    type result = call;                                                                            \
    va_end(list);                                                                                  \
    return result;                                                                                 \
  }

#define LIST_CALLS(Type, type)                                                                     \
  WITH_LIST(type, virtual##Type, JNI(Call##Type##MethodV, target, method, list))                   \
  WITH_LIST(type, nonvirtual##Type,                                                                \
            JNI(CallNonvirtual##Type##MethodV, target, SUBJECT_CLASS, method, list))               \
  WITH_LIST(type, static##Type, JNI(CallStatic##Type##MethodV, (jclass)target, method, list))

// Subject.echo returns its argument, and Derived overrides it to return zero.
#define CALL_CASES(Type, type, signature, value)                                                   \
  LIST_CALLS(Type, type)                                                                           \
  static jvalue valueOf##Type(void) {                                                              \
    const type typed = value;                                                                      \
    jvalue argument;                                                                               \
    memset(&argument, 0xa5, sizeof argument);                                                      \
    memcpy(&argument, &typed, sizeof typed);                                                       \
    return argument;                                                                               \
  }                                                                                                \
  CASE(virtual##Type##Calls) {                                                                     \
    jmethodID echo = METHOD("echo", "(" signature ")" signature);                                  \
    const jvalue argument = valueOf##Type();                                                       \
    const type sent = value;                                                                       \
    EXPECT_RETURNS(JNI(Call##Type##Method, subject, echo, sent), sent);                            \
    EXPECT_RETURNS(JNI(Call##Type##MethodA, subject, echo, &argument), sent);                      \
    EXPECT_RETURNS(virtual##Type(env, subject, echo, sent), sent);                                 \
    EXPECT_RETURNS(JNI(Call##Type##Method, MAKE("derived"), echo, sent), 0);                       \
  }                                                                                                \
  CASE(nonvirtual##Type##Calls) {                                                                  \
    jobject derived = MAKE("derived");                                                             \
    jclass base = SUBJECT_CLASS;                                                                   \
    jmethodID echo = METHOD("echo", "(" signature ")" signature);                                  \
    const jvalue argument = valueOf##Type();                                                       \
    const type sent = value;                                                                       \
    EXPECT_RETURNS(JNI(CallNonvirtual##Type##Method, derived, base, echo, sent), sent);            \
    EXPECT_RETURNS(JNI(CallNonvirtual##Type##MethodA, derived, base, echo, &argument), sent);      \
    EXPECT_RETURNS(nonvirtual##Type(env, derived, echo, sent), sent);                              \
  }                                                                                                \
  CASE(static##Type##Calls) {                                                                      \
    jclass owner = SUBJECT_CLASS;                                                                  \
    jmethodID echo = STATIC_METHOD("staticEcho", "(" signature ")" signature);                     \
    const jvalue argument = valueOf##Type();                                                       \
    const type sent = value;                                                                       \
    EXPECT_RETURNS(JNI(CallStatic##Type##Method, owner, echo, sent), sent);                        \
    EXPECT_RETURNS(JNI(CallStatic##Type##MethodA, owner, echo, &argument), sent);                  \
    EXPECT_RETURNS(static##Type(env, owner, echo, sent), sent);                                    \
  }
FOR_EACH_PRIMITIVE(CALL_CASES)

LIST_CALLS(Object, jobject)
WITH_LIST(jobject, construct, JNI(NewObjectV, (jclass)target, method, list))
WITH_LIST(int, virtualVoid, (JNI(CallVoidMethodV, target, method, list), 0))
WITH_LIST(int, nonvirtualVoid,
          (JNI(CallNonvirtualVoidMethodV, target, SUBJECT_CLASS, method, list), 0))
WITH_LIST(int, staticVoid, (JNI(CallStaticVoidMethodV, (jclass)target, method, list), 0))

static bool gives(JNIEnv *env, jobject result, const char *text) {
  return !JNI(ExceptionCheck) && hasText(env, result, text);
}

CASE(objectCalls) {
  jobject derived = MAKE("derived");
  jclass base = SUBJECT_CLASS;
  jmethodID echo = METHOD("echo", "(" STRING ")" STRING);
  jmethodID staticEcho = STATIC_METHOD("staticEcho", "(" STRING ")" STRING);
  jvalue sent;
  sent.l = JNI(NewStringUTF, "sent");
  EXPECT(gives(env, JNI(CallObjectMethod, subject, echo, sent.l), "sent"));
  EXPECT(gives(env, JNI(CallObjectMethodA, subject, echo, &sent), "sent"));
  EXPECT(gives(env, virtualObject(env, subject, echo, sent.l), "sent"));
  EXPECT_RETURNS(JNI(CallObjectMethod, derived, echo, sent.l), NULL);
  EXPECT(gives(env, JNI(CallNonvirtualObjectMethod, derived, base, echo, sent.l), "sent"));
  EXPECT(gives(env, JNI(CallNonvirtualObjectMethodA, derived, base, echo, &sent), "sent"));
  EXPECT(gives(env, nonvirtualObject(env, derived, echo, sent.l), "sent"));
  EXPECT(gives(env, JNI(CallStaticObjectMethod, base, staticEcho, sent.l), "sent"));
  EXPECT(gives(env, JNI(CallStaticObjectMethodA, base, staticEcho, &sent), "sent"));
  EXPECT(gives(env, staticObject(env, base, staticEcho, sent.l), "sent"));
  EXPECT_RETURNS(JNI(CallObjectMethod, subject, echo, (jobject)NULL), NULL);
}

static jint totalOf(JNIEnv *env, jobject target) {
  EXPECT_NO_EXCEPTION();
  return JNI(GetIntField, target, FIELD("aInt", "I"));
}

// Subject.add adds to aInt, and Derived's subtracts.
CASE(voidCalls) {
  jobject derived = MAKE("derived");
  jclass base = SUBJECT_CLASS;
  jmethodID add = METHOD("add", "(I)V");
  jmethodID addTo = STATIC_METHOD("addTo", "(" SUBJECT "I)V");
  jvalue arguments[2];
  arguments[0].l = subject;
  arguments[1].i = 1;
  EXPECT((JNI(CallVoidMethod, derived, add, 1), totalOf(env, derived) == -1));
  EXPECT((JNI(CallVoidMethodA, derived, add, &arguments[1]), totalOf(env, derived) == -2));
  EXPECT((virtualVoid(env, derived, add, 1), totalOf(env, derived) == -3));
  EXPECT((JNI(CallNonvirtualVoidMethod, derived, base, add, 9), totalOf(env, derived) == 6));
  JNI(CallNonvirtualVoidMethodA, derived, base, add, &arguments[1]);
  EXPECT(totalOf(env, derived) == 7);
  EXPECT((nonvirtualVoid(env, derived, add, 1), totalOf(env, derived) == 8));
  EXPECT((JNI(CallStaticVoidMethod, base, addTo, subject, 1), totalOf(env, subject) == 1));
  EXPECT((JNI(CallStaticVoidMethodA, base, addTo, arguments), totalOf(env, subject) == 2));
  EXPECT((staticVoid(env, base, addTo, subject, 1), totalOf(env, subject) == 3));
}

CASE(constructors) {
  jmethodID constructor = METHOD("<init>", "(I)V");
  jvalue argument;
  argument.i = 2;
  EXPECT(totalOf(env, JNI(NewObject, SUBJECT_CLASS, constructor, 1)) == 1);
  EXPECT(totalOf(env, JNI(NewObjectA, SUBJECT_CLASS, constructor, &argument)) == 2);
  EXPECT(totalOf(env, construct(env, SUBJECT_CLASS, constructor, 3)) == 3);
  EXPECT(JNI(NewObject, SUBJECT_CLASS, constructor, -1) == NULL);
  EXPECT_EXCEPTION("java/lang/IllegalArgumentException");
}

CASE(anAbstractClassCannotBeMade) {
  jclass type = JNI(FindClass, "jnitests/Subject$Abstract");
  EXPECT(JNI(NewObject, type, JNI(GetMethodID, type, "<init>", "()V")) == NULL);
  EXPECT_EXCEPTION("java/lang/InstantiationException");
}

CASE(noArgumentsNeedNoArray) {
  EXPECT_RETURNS(JNI(CallIntMethodA, subject, METHOD("getInt", "()I"), NULL), 0);
}

CASE(manyMixedArguments) {
  jmethodID join = STATIC_METHOD("join", "(ZBCSIJFD" STRING "FDFDFDFDFIJ" STRING ")" STRING);
  jstring text = JNI(NewStringUTF, "s");
  jobject joined = JNI(CallStaticObjectMethod, SUBJECT_CLASS, join, JNI_TRUE, (jbyte)-2, (jchar)'c',
                       (jshort)-4, 5, (jlong)1 << 40, 7.5F, 8.5, text, 1.F, 2., 3.F, 4., 5.F, 6.,
                       7.F, 8., 9.F, 10, (jlong)11, (jobject)NULL);
  EXPECT(gives(env, joined,
               "[true, -2, c, -4, 5, 1099511627776, 7.5, 8.5, s, "
               "1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10, 11, null]"));
}

/// Takes some of its arguments before it hands the rest on.
static jobject joinRest(JNIEnv *env, jmethodID join, ...) {
  va_list rest;
  va_start(rest, join);
  EXPECT(va_arg(rest, int) == 1 && va_arg(rest, double) == 2);
  jobject joined = JNI(CallStaticObjectMethodV, SUBJECT_CLASS, join, rest);
  va_end(rest);
  return joined;
}

// The ABI passes a small union or structure in a register, apart from the floating-point arguments.
CASE(aUnionAmongTheArguments) {
  jmethodID join = STATIC_METHOD("join", "(ZBCSIJFD" STRING "FDFDFDFDFIJ" STRING ")" STRING);
  const jvalue five = {.j = 5};
  const jvalue text = {.l = JNI(NewStringUTF, "s")};
  const char *expected = "[true, -2, c, -4, 5, 6, 7.5, 8.5, s, "
                         "1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10, 11, s]";
#define ARGUMENTS                                                                                  \
  1, -2, 'c', -4, five, 6L, 7.5, 8.5, text, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10, 11L, text
  EXPECT(gives(env, JNI(CallStaticObjectMethod, SUBJECT_CLASS, join, ARGUMENTS), expected));
  EXPECT(gives(env, joinRest(env, join, 1, 2., ARGUMENTS), expected));
#undef ARGUMENTS
}

CASE(interfaceAndDefaultMethods) {
  jobject derived = MAKE("derived");
  JNI(CallVoidMethod, derived, METHOD_OF("java/lang/Runnable", "run", "()V"));
  EXPECT(totalOf(env, derived) == 100);
  EXPECT_RETURNS(JNI(CallIntMethod, derived, METHOD_OF("jnitests/Rated", "rate", "()I")), 3);
  EXPECT_RETURNS(JNI(CallIntMethod, derived, METHOD_OF("jnitests/Derived", "rate", "()I")), 3);
}

CASE(aLambdaIsCalledThroughItsOwnClass) {
  jobject lambda = MAKE("lambda");
  JNI(CallVoidMethod, lambda, JNI(GetMethodID, JNI(GetObjectClass, lambda), "run", "()V"));
  EXPECT(totalOf(env, subject) == 1);
}

CASE(privateAndInheritedMethods) {
  EXPECT_RETURNS(JNI(CallIntMethod, subject, METHOD("secret", "()I")), 17);
  jclass derived = JNI(FindClass, "jnitests/Derived");
  jmethodID inherited = JNI(GetStaticMethodID, derived, "staticEcho", "(I)I");
  EXPECT_RETURNS(JNI(CallStaticIntMethod, derived, inherited, 4), 4);
  EXPECT_RETURNS(JNI(CallBooleanMethod, subject, METHOD("equals", "(" OBJECT ")Z"), subject), 1);
}

CASE(aMethodKeepsItsId) {
  jmethodID method = METHOD("getInt", "()I");
  EXPECT(method == METHOD("getInt", "()I"));
  EXPECT(method == METHOD_OF("jnitests/Derived", "getInt", "()I"));
  EXPECT(method != METHOD("secret", "()I"));
}

CASE(missingMethodsThrow) {
  EXPECT(METHOD("absent", "()V") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
  EXPECT(METHOD("getInt", "()J") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
  EXPECT(METHOD("staticEcho", "(I)I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
  EXPECT(STATIC_METHOD("getInt", "()I") == NULL);
  EXPECT_EXCEPTION("java/lang/NoSuchMethodError");
}

CASE(methodsConvertToAndFromReflection) {
  jmethodID method = JNI(FromReflectedMethod, MAKE("method secret"));
  EXPECT_RETURNS(JNI(CallIntMethod, subject, method), 17);
  EXPECT(JNI(FromReflectedMethod, JNI(ToReflectedMethod, SUBJECT_CLASS, method, 0)) == method);
  jmethodID constructor = METHOD("<init>", "(I)V");
  jobject reflected = JNI(ToReflectedMethod, SUBJECT_CLASS, constructor, JNI_FALSE);
  EXPECT(JNI(FromReflectedMethod, reflected) == constructor);
}

CASE(everydayJdkMembersNeedNoGrant) {
  jclass integer = JNI(FindClass, "java/lang/Integer");
  jmethodID box = JNI(GetStaticMethodID, integer, "valueOf", "(I)Ljava/lang/Integer;");
  jobject boxed = JNI(CallStaticObjectMethod, integer, box, 1234);
  EXPECT_NO_EXCEPTION();
  EXPECT_RETURNS(JNI(CallLongMethod, boxed, METHOD_OF("java/lang/Number", "longValue", "()J")),
                 1234);

  jclass arrayList = JNI(FindClass, "java/util/ArrayList");
  jobject list = JNI(NewObject, arrayList, JNI(GetMethodID, arrayList, "<init>", "()V"));
  EXPECT_RETURNS(
      JNI(CallBooleanMethod, list, METHOD_OF("java/util/List", "add", "(" OBJECT ")Z"), boxed), 1);
  jmethodID toString = METHOD_OF("java/lang/Object", "toString", "()" STRING);
  EXPECT(gives(env, JNI(CallObjectMethod, list, toString), "[1234]"));

  jclass hashMap = JNI(FindClass, "java/util/HashMap");
  jobject map = JNI(NewObject, hashMap, JNI(GetMethodID, hashMap, "<init>", "()V"));
  jmethodID put = JNI(GetMethodID, hashMap, "put", "(" OBJECT OBJECT ")" OBJECT);
  EXPECT_RETURNS(JNI(CallObjectMethod, map, put, boxed, list), NULL);
  EXPECT(gives(env, JNI(CallObjectMethod, map, toString), "{1234=[1234]}"));
}

CASE(stringsConvertThroughACharset) {
  jclass string = JNI(FindClass, "java/lang/String");
  jstring charset = JNI(NewStringUTF, "UTF-8");
  jobject bytes = JNI(CallObjectMethod, GET("text", STRING),
                      JNI(GetMethodID, string, "getBytes", "(" STRING ")[B"), charset);
  EXPECT_NO_EXCEPTION();
  jmethodID decode = JNI(GetMethodID, string, "<init>", "([B" STRING ")V");
  EXPECT(gives(env, JNI(NewObject, string, decode, bytes, charset), "text"));
}

static jint JNICALL ownVersion(UNUSED JNIEnv *env) { return 7; }

/// Libraries that trace or mock the JNI do this. A compiler must not assume which table it is.
CASE(aLibraryMayCallThroughATableOfItsOwn) {
  static struct JNINativeInterface_ table;
  table.GetVersion = ownVersion;
  JNIEnv own = {&table};
  JNIEnv *const wrapper = (JNIEnv *)opaque(&own);
  EXPECT(CALL_THROUGH(wrapper, GetVersion) == 7);
  EXPECT(JNI(GetVersion) >= JNI_VERSION_1_6);
}
