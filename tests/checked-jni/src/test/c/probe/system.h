// What the cases about system calls share.
#pragma once

#include "cases.h"

#include <errno.h>

/// A text with jnitests.Folder's names expanded, such as "@/input/file". It is never freed.
#define EXPAND(text) expand(env, subject, text)

#define EXPECT_ERRNO(call, error)                                                                  \
  expect((long)(call) == -1 && errno == (error), HERE #call " fails with " #error)
#define EXPECT_DENIED(call) EXPECT_ERRNO(call, EACCES)

HELPER const char *expand(JNIEnv *env, jobject subject, const char *text) {
  jmethodID method = METHOD("expand", "(" STRING ")" STRING);
  return JNI(GetStringUTFChars, JNI(CallObjectMethod, subject, method, JNI(NewStringUTF, text)),
             NULL);
}
