// A second, small sandbox class, for tests of loading, scopes and scale.
#include "cases.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int counter;

NATIVE(jint, Scoped_otherGlobal) { return ++counter; }
NATIVE(jint, Scoped_otherObject) { return ++counter; }
NATIVE(jint, Scoped_otherMethod) { return ++counter; }
NATIVE(jint, Unannotated_count) { return ++counter; }
NATIVE(jint, BindingTest_00024Incomplete_present) { return ++counter; }
NATIVE(jint, BindingTest_00024Uninitialised_count) { return ++counter; }
NATIVE(jdouble, BindingTest_00024Mismatched_count, jdouble value) { return value; }

static jobject volatile held;

NATIVE(jint, Small_touch) {
  int *volatile block = malloc(100);
  *block = ++counter;
  return *block;
}

NATIVE(void, Small_hold, jobject object) { held = JNI(NewGlobalRef, object); }
NATIVE(jobject, Small_held) { return held; }

static int constructions;
static int *loaded;
static jstring greeting;

__attribute__((constructor)) static void construct(void) { ++constructions; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, UNUSED void *reserved) {
  JNIEnv *env = NULL;
  const char *wish = getenv("ON_LOAD");
  (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
  loaded = calloc(1, sizeof *loaded);
  greeting = JNI(NewGlobalRef, JNI(NewStringUTF, "hello"));
  if (wish != NULL && strcmp(wish, "fault") == 0) {
    abort();
  }
  if (wish != NULL && strcmp(wish, "open") == 0) {
    dup(STDERR_FILENO);
  }
  return wish != NULL && strcmp(wish, "fail") == 0 ? JNI_ERR : JNI_VERSION_1_6;
}

JNIEXPORT void JNICALL JNI_OnUnload(UNUSED JavaVM *vm, UNUSED void *reserved) {
  const char *path = getenv("ON_UNLOAD");
  if (path != NULL) {
    close(open(path, O_WRONLY | O_CREAT, 0600));
  }
}

static _Thread_local int threadLocal;

static bool dirtyBytes(volatile char *bytes, size_t size) {
  const bool wasDirty = bytes[0] == 'd' || bytes[size - 1] == 'd';
  bytes[0] = bytes[size - 1] = 'd';
  return wasDirty;
}

/// Says what an earlier call left behind, if anything, and leaves all that it can itself.
NATIVE(jstring, Small_dirty, jint expectedDescriptor) {
  enum { kLarge = 1 << 20 };
  char local[256];
  const char *found = "nothing";
  found = counter++ != 0 ? "a global" : found;
  found = threadLocal++ != 0 ? "a thread-local" : found;
  found = (*loaded)++ != 0 ? "a block of JNI_OnLoad's" : found;
  found = constructions != 1 ? "another run of the constructors" : found;
  found = dirtyBytes(local, sizeof local) ? "a local" : found;
  found = dirtyBytes(malloc(64), 64) ? "a small block" : found;
  found = dirtyBytes(malloc(kLarge), kLarge) ? "a large block" : found;
  found = dup(STDERR_FILENO) != expectedDescriptor ? "a descriptor" : found;
  found = !hasText(env, greeting, "hello") ? "a reference of JNI_OnLoad's" : found;
  JNI(DeleteGlobalRef, greeting);
  return JNI(NewStringUTF, found);
}

NATIVE(void, Small_holdInMethodScope, jobject object) { held = JNI(NewGlobalRef, object); }
