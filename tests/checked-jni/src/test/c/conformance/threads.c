#include "cases.h"

#include <pthread.h>

#define VM(function, ...) CALL_THROUGH(shared->vm, function, __VA_ARGS__)

typedef struct {
  JavaVM *vm;
  jobject subject;
  bool daemon;
} Shared;

CASE(monitorsAreReentrant) {
  jmethodID isLocked = METHOD("isLocked", "()Z");
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK);
  EXPECT(JNI(MonitorEnter, subject) == JNI_OK);
  EXPECT(JNI(MonitorExit, JNI(NewLocalRef, subject)) == JNI_OK);
  EXPECT_RETURNS(JNI(CallBooleanMethod, subject, isLocked), JNI_TRUE);
  EXPECT(JNI(MonitorExit, subject) == JNI_OK);
  EXPECT_RETURNS(JNI(CallBooleanMethod, subject, isLocked), JNI_FALSE);
}

CASE(aJavaThreadIsAlreadyAttached) {
  Shared state = {NULL, NULL, false};
  Shared *shared = &state;
  void *found = NULL;
  EXPECT(JNI(GetJavaVM, &shared->vm) == JNI_OK);
  EXPECT(VM(GetEnv, &found, JNI_VERSION_1_6) == JNI_OK && found == env);
  EXPECT(VM(GetEnv, &found, 0x0fff0000) == JNI_EVERSION && found == NULL);
  EXPECT(VM(AttachCurrentThread, &found, NULL) == JNI_OK && found == env);
  EXPECT(VM(AttachCurrentThreadAsDaemon, &found, NULL) == JNI_OK && found == env);
}

static void *attachAndCall(void *argument) {
  Shared *shared = (Shared *)argument;
  JavaVMAttachArgs options = {JNI_VERSION_1_6, (char *)"worker", NULL};
  void *found = NULL;
  EXPECT(VM(GetEnv, &found, JNI_VERSION_1_6) == JNI_EDETACHED);
  EXPECT((shared->daemon ? VM(AttachCurrentThreadAsDaemon, &found, &options)
                         : VM(AttachCurrentThread, &found, &options)) == JNI_OK);
  JNIEnv *env = (JNIEnv *)found;
  jclass type = JNI(GetObjectClass, shared->subject);
  jobject name =
      JNI(CallObjectMethod, shared->subject, JNI(GetMethodID, type, "thread", "()" STRING));
  EXPECT_NO_EXCEPTION();
  EXPECT(hasText(env, name, shared->daemon ? "worker, a daemon" : "worker"));
  EXPECT(VM(DetachCurrentThread) == JNI_OK);
  EXPECT(VM(GetEnv, &found, JNI_VERSION_1_6) == JNI_EDETACHED);
  return shared;
}

static void runWorker(JNIEnv *env, jobject subject, bool daemon) {
  Shared shared = {NULL, JNI(NewGlobalRef, subject), daemon};
  pthread_t worker;
  void *result = NULL;
  EXPECT(JNI(GetJavaVM, &shared.vm) == JNI_OK);
  EXPECT(pthread_create(&worker, NULL, attachAndCall, &shared) == 0);
  EXPECT(pthread_join(worker, &result) == 0 && result == &shared);
  JNI(DeleteGlobalRef, shared.subject);
}

CASE(aNativeThreadAttaches) { runWorker(env, subject, false); }

CASE(aNativeThreadAttachesAsADaemon) { runWorker(env, subject, true); }
