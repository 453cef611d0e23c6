// An agent that watches a field, as a debugger does. HotSpot then looks up each field that the JNI
// reads.
#include <jvmti.h>
#include <stdio.h>

static void JNICALL onAccess(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jmethodID method,
                             jlocation location, jclass type, jobject object, jfieldID field) {
  (void)jvmti, (void)env, (void)thread, (void)method;
  (void)location, (void)type, (void)object, (void)field;
}

static void JNICALL onStart(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
  (void)thread;
  jclass type = (*env)->FindClass(env, "java/lang/Short");
  jfieldID field = (*env)->GetFieldID(env, type, "value", "S");
  if (!(*jvmti)->SetFieldAccessWatch(jvmti, type, field) &&
      !(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_FIELD_ACCESS, NULL))
    fputs("watching\n", stderr);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
  (void)options, (void)reserved;
  jvmtiEnv *jvmti = NULL;
  const jvmtiCapabilities wanted = {.can_generate_field_access_events = 1};
  const jvmtiEventCallbacks callbacks = {.VMInit = onStart, .FieldAccess = onAccess};
  return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) ||
         (*jvmti)->AddCapabilities(jvmti, &wanted) ||
         (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) ||
         (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
}
