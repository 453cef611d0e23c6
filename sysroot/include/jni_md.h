/* The machine-dependent part of <jni.h>, for x86-64 Linux. */
#ifndef _JAVASOFT_JNI_MD_H_ /* The JDK's guard, so that only one of the two headers is read. */
#define _JAVASOFT_JNI_MD_H_

#ifndef JNIEXPORT
#define JNIEXPORT __attribute__((visibility("default")))
#endif
#define JNIIMPORT __attribute__((visibility("default")))
#define JNICALL

typedef signed char jbyte;
typedef int jint;
typedef long jlong;

#endif
