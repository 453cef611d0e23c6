/* The Java Native Interface, as of JDK 25. It has the layout of the JDK's own header, so a sandbox
 * class may be built with either. */
#ifndef _JAVASOFT_JNI_H_ /* The JDK's guard, so that only one of the two headers is read. */
#define _JAVASOFT_JNI_H_

#include <stdarg.h>
#include <stdio.h>

#include "cheri/jni_functions.h"
#include "jni_md.h"

#define JNI_VERSION_1_1 0x00010001
#define JNI_VERSION_1_2 0x00010002
#define JNI_VERSION_1_4 0x00010004
#define JNI_VERSION_1_6 0x00010006
#define JNI_VERSION_1_8 0x00010008
#define JNI_VERSION_9 0x00090000
#define JNI_VERSION_10 0x000a0000
#define JNI_VERSION_19 0x00130000
#define JNI_VERSION_20 0x00140000
#define JNI_VERSION_21 0x00150000
#define JNI_VERSION_24 0x00180000
#define JDK1_2
#define JDK1_4

#define JNI_FALSE 0
#define JNI_TRUE 1

#define JNI_OK 0
#define JNI_ERR (-1)
#define JNI_EDETACHED (-2)
#define JNI_EVERSION (-3)
#define JNI_ENOMEM (-4)
#define JNI_EEXIST (-5)
#define JNI_EINVAL (-6)

#define JNI_COMMIT 1
#define JNI_ABORT 2

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned char jboolean;
typedef unsigned short jchar;
typedef short jshort;
typedef float jfloat;
typedef double jdouble;
typedef jint jsize;

#ifdef __cplusplus
class _jobject {};
typedef _jobject *jobject;
#define CHERI_JNI_REFERENCE(name, base)                                                            \
  class _##name : public _##base {};                                                               \
  typedef _##name *name;
#else
typedef struct _jobject *jobject;
#define CHERI_JNI_REFERENCE(name, base) typedef base name;
#endif
#define CHERI_JNI_ARRAY(F, X, T, Type) CHERI_JNI_REFERENCE(T##Array, jarray)

CHERI_JNI_REFERENCE(jclass, jobject)
CHERI_JNI_REFERENCE(jthrowable, jobject)
CHERI_JNI_REFERENCE(jstring, jobject)
CHERI_JNI_REFERENCE(jarray, jobject)
CHERI_JNI_VALUES(CHERI_JNI_ARRAY, , )

#undef CHERI_JNI_ARRAY
#undef CHERI_JNI_REFERENCE

typedef jobject jweak;
typedef struct _jfieldID *jfieldID;
typedef struct _jmethodID *jmethodID;

typedef union jvalue {
  jboolean z;
  jbyte b;
  jchar c;
  jshort s;
  jint i;
  jlong j;
  jfloat f;
  jdouble d;
  jobject l;
} jvalue;

typedef enum _jobjectType {
  JNIInvalidRefType,
  JNILocalRefType,
  JNIGlobalRefType,
  JNIWeakGlobalRefType
} jobjectRefType;

typedef struct {
  char *name;
  char *signature;
  void *fnPtr;
} JNINativeMethod;

typedef struct JavaVMOption {
  char *optionString;
  void *extraInfo;
} JavaVMOption;

typedef struct JavaVMInitArgs {
  jint version;
  jint nOptions;
  JavaVMOption *options;
  jboolean ignoreUnrecognized;
} JavaVMInitArgs;

typedef struct JavaVMAttachArgs {
  jint version;
  char *name;
  jobject group;
} JavaVMAttachArgs;

struct JNIEnv_;
struct JavaVM_;
#ifdef __cplusplus
typedef JNIEnv_ JNIEnv;
typedef JavaVM_ JavaVM;
#else
typedef const struct JNINativeInterface_ *JNIEnv;
typedef const struct JNIInvokeInterface_ *JavaVM;
#endif

/* The tables, whose entries take a CHERI_JNI_SELF first. */
#define CHERI_JNI_NULLARY(result, name) result(JNICALL *name)(CHERI_JNI_SELF *);
#define CHERI_JNI_FUNCTION(result, name, parameters, arguments)                                    \
  result(JNICALL *name)(CHERI_JNI_SELF *, CHERI_JNI_UNPACK parameters);
#define CHERI_JNI_VARIADIC(result, name, parameters, arguments)                                    \
  result(JNICALL *name)(CHERI_JNI_SELF *, CHERI_JNI_UNPACK parameters, ...);

#define CHERI_JNI_SELF JNIEnv
struct JNINativeInterface_ {
  void *reserved0, *reserved1, *reserved2, *reserved3;
  CHERI_JNI_ENV_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION, CHERI_JNI_VARIADIC)
};
#undef CHERI_JNI_SELF

#define CHERI_JNI_SELF JavaVM
struct JNIInvokeInterface_ {
  void *reserved0, *reserved1, *reserved2;
  CHERI_JNI_VM_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION)
};
#undef CHERI_JNI_SELF

#undef CHERI_JNI_NULLARY
#undef CHERI_JNI_FUNCTION
#undef CHERI_JNI_VARIADIC

/* C++ calls them as member functions. On x86-64 va_end does nothing, so it is left out. */
#define CHERI_JNI_NULLARY(result, name)                                                            \
  result name() { return functions->name(this); }
#define CHERI_JNI_FUNCTION(result, name, parameters, arguments)                                    \
  result name parameters { return functions->name(this, CHERI_JNI_UNPACK arguments); }
#define CHERI_JNI_VARIADIC(result, name, parameters, arguments)                                    \
  result name(CHERI_JNI_UNPACK parameters, ...) {                                                  \
    va_list list;                                                                                  \
    va_start(list, method);                                                                        \
    return functions->name##V(this, CHERI_JNI_UNPACK arguments, list);                             \
  }

struct JNIEnv_ {
  const struct JNINativeInterface_ *functions;
#ifdef __cplusplus
  CHERI_JNI_ENV_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION, CHERI_JNI_VARIADIC)
#endif
};

struct JavaVM_ {
  const struct JNIInvokeInterface_ *functions;
#ifdef __cplusplus
  CHERI_JNI_VM_FUNCTIONS(CHERI_JNI_NULLARY, CHERI_JNI_FUNCTION)
#endif
};

#undef CHERI_JNI_NULLARY
#undef CHERI_JNI_FUNCTION
#undef CHERI_JNI_VARIADIC

JNIIMPORT jint JNICALL JNI_GetDefaultJavaVMInitArgs(void *arguments);
JNIIMPORT jint JNICALL JNI_CreateJavaVM(JavaVM **vm, void **env, void *arguments);
JNIIMPORT jint JNICALL JNI_GetCreatedJavaVMs(JavaVM **vms, jsize capacity, jsize *count);

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved);
JNIEXPORT void JNICALL JNI_OnUnload(JavaVM *vm, void *reserved);

#ifdef __cplusplus
}
#endif

#endif
