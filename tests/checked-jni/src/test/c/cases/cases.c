#include "cases.h"

#include <stdio.h>
#include <string.h>

enum { kNoteSize = 1024, kTableSlots = sizeof(struct JNINativeInterface_) / sizeof(void *) };

static Case *first;
static Case **last = &first;
static jint count;

// Cases run one at a time.
static char *currentNotes;
static bool failed;
static bool checked;

static bool used[2][kTableSlots];

// Thousands of inlined copies of these would make each link slow.
#pragma clang attribute push(__attribute__((noinline)), apply_to = function)

void addCase(Case *added) {
  *last = added;
  last = &added->next;
  ++count;
}

jobjectArray listCases(JNIEnv *env) {
  jclass string = (*env)->FindClass(env, "java/lang/String");
  jobjectArray names = (*env)->NewObjectArray(env, count, string, NULL);
  jint index = 0;
  for (const Case *listed = first; listed != NULL; listed = listed->next) {
    char name[kNoteSize];
    (void)snprintf(name, sizeof name, "%s: %s, in %s\n%s", listed->file, listed->name,
                   listed->style, listed->policy);
    jstring text = (*env)->NewStringUTF(env, name);
    (*env)->SetObjectArrayElement(env, names, index++, text);
    (*env)->DeleteLocalRef(env, text);
  }
  return names;
}

void runCase(JNIEnv *env, jint index, jobject subject, jobject notes) {
  const Case *chosen = first;
  while (index-- > 0) {
    chosen = chosen->next;
  }
  currentNotes = (*env)->GetDirectBufferAddress(env, notes);
  failed = checked = false;
  if ((*env)->EnsureLocalCapacity(env, 256) == JNI_OK) {
    chosen->run(env, subject);
  }
  if (checked && *currentNotes == '\0') {
    note("passed", "", "");
  }
}

void note(const char *outcome, const char *detail, const char *text) {
  if (!failed) {
    (void)snprintf(currentNotes, kNoteSize, "%s\n%s\n%s", outcome, detail, text);
  }
  __asm__ volatile("" ::: "memory");
}

void expect(bool holds, const char *what) {
  checked = true;
  if (!holds) {
    note("failed", what, "");
    failed = true;
  }
}

static bool *useOf(const char *style, size_t offset) {
  return &used[strcmp(style, "C") != 0][offset / sizeof(void *)];
}

void useFunction(const char *style, size_t offset) { *useOf(style, offset) = true; }

bool functionWasUsed(const char *style, size_t offset) { return *useOf(style, offset); }

void *opaque(const void *pointer) {
  const void *volatile copy = pointer;
  return (void *)copy;
}

long opaqueNumber(long number) {
  volatile long copy = number;
  return copy;
}

void consume(long value) { (void)opaqueNumber(value); }

#pragma clang attribute pop
