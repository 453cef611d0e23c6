// Plain JNI: a native thread that runs Java once, and then again from a key's destructor.
#include <jni.h>
#include <pthread.h>

typedef struct {
  JavaVM *vm;
  jobject task;
  jmethodID run;
  pthread_key_t key;
} Job;

static void attachAndRun(void *argument) {
  const Job *job = argument;
  JNIEnv *env = NULL;
  if ((*job->vm)->AttachCurrentThread(job->vm, (void **)&env, NULL) != JNI_OK) {
    return;
  }
  (*env)->CallVoidMethod(env, job->task, job->run);
  (*job->vm)->DetachCurrentThread(job->vm);
}

static void *runNowAndAtTheEnd(void *argument) {
  Job *job = argument;
  attachAndRun(job);
  // Destructors run in the order of their keys, so this one follows the runtime's.
  if (pthread_key_create(&job->key, attachAndRun) != 0) {
    return NULL;
  }
  pthread_setspecific(job->key, job);
  return job;
}

JNIEXPORT void JNICALL Java_jnitests_EndingThreadTest_runTwice(JNIEnv *env, jclass self,
                                                               jobject task) {
  (void)self;
  Job job = {.task = (*env)->NewGlobalRef(env, task),
             .run = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V")};
  (*env)->GetJavaVM(env, &job.vm);
  pthread_t thread;
  void *madeKey = NULL;
  if (pthread_create(&thread, NULL, runNowAndAtTheEnd, &job) == 0) {
    pthread_join(thread, &madeKey);
  }
  if (madeKey != NULL) {
    pthread_key_delete(job.key);
  }
  (*env)->DeleteGlobalRef(env, job.task);
}
