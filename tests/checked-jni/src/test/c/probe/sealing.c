// References and IDs cannot be forged, altered, mistaken for each other or used once stale.
#include "cases.h"

#include <cheriintrin.h>
#include <pthread.h>
#include <stdlib.h>

#define INT_FIELD FIELD("aInt", "I")
#define INT_METHOD METHOD("getInt", "()I")

// The attack of the paper's section 6.3: a structure of the JVM's own layout, with a chosen offset.
CASE(aForgedFieldId) {
  struct {
    void *owner;
    long offset;
  } forged = {NULL, 12};
  FAULTS(SEAL, JNI(SetIntField, subject, (jfieldID)opaque(&forged), 42));
}

// HotSpot's instance field IDs are small integers that encode an offset.
CASE(aFieldIdMadeFromAnOffset) {
  FAULTS(TAG, JNI(SetIntField, subject, (jfieldID)opaqueNumber((12 << 2) | 2), 42));
}

CASE(aForgedMethodId) { FAULTS(SEAL, JNI(CallVoidMethod, subject, opaque(calloc(8, 8)))); }

CASE(aForgedReference) { FAULTS(SEAL, JNI(GetObjectClass, opaque(calloc(8, 8)))); }

CASE(aReferenceMadeFromANumber) { FAULTS(TAG, JNI(GetObjectClass, (jobject)opaqueNumber(0x1238))); }

CASE(aReferenceRebuiltFromBytes) {
  jobject *rebuilt = opaque(calloc(1, sizeof(jobject)));
  for (size_t i = 0; i < sizeof(jobject); ++i) {
    ((volatile char *)rebuilt)[i] = (char)((uintptr_t)subject >> (8 * i));
  }
  FAULTS(TAG, JNI(GetObjectClass, *(jobject *)opaque(rebuilt)));
}

static void *moved(void *sealed, long by) { return (char *)sealed + opaqueNumber(by); }

CASE(anAlteredReference) { FAULTS(SEAL, JNI(GetObjectClass, moved(subject, 1))); }

CASE(aReferenceMovedOntoAnother) {
  jobject other = MAKE("derived");
  jobject aimed = moved(subject, (char *)other - (char *)subject);
  FAULTS(SEAL | REVOKED, JNI(GetObjectClass, aimed));
}

CASE(aFieldIdMovedOntoAnother) {
  jfieldID field = INT_FIELD;
  jfieldID aimed = moved(field, (char *)FIELD("hidden", "I") - (char *)field);
  FAULTS(SEAL, JNI(SetIntField, subject, aimed, 42));
}

CASE(anAlteredMethodId) { FAULTS(SEAL, JNI(CallIntMethod, subject, moved(INT_METHOD, 8))); }

CASE(loadingThroughAReference) { FAULTS(SEAL, *(volatile long *)subject); }
CASE(storingThroughAReference) { FAULTS(SEAL, *(volatile long *)subject = 0); }
CASE(loadingThroughAFieldId) { FAULTS(SEAL, *(volatile long *)INT_FIELD); }
CASE(loadingThroughAMethodId) { FAULTS(SEAL, *(volatile long *)INT_METHOD); }
CASE(callingAMethodId) { FAULTS(SEAL, ((void (*)(void))opaque(INT_METHOD))()); }
CASE(freeingAReference) { FAULTS(SEAL, free(subject)); }

static jfieldID usedField(JNIEnv *env, jobject subject) {
  jfieldID field = INT_FIELD;
  EXPECT(JNI(GetIntField, subject, field) == 0);
  return field;
}

CASE(aUsedFieldIdAsAMethodId) {
  FAULTS(SEAL, JNI(CallIntMethod, subject, (jmethodID)usedField(env, subject)));
}

CASE(aUsedFieldIdThatIsAltered) {
  FAULTS(SEAL, JNI(GetIntField, subject, moved(usedField(env, subject), 1)));
}

CASE(aUsedFieldIdWithNoTag) {
  FAULTS(TAG, JNI(GetIntField, subject, cheri_tag_clear(usedField(env, subject))));
}

CASE(aMethodIdAsAFieldId) { FAULTS(SEAL, JNI(SetIntField, subject, (jfieldID)INT_METHOD, 1)); }
CASE(aReferenceAsAFieldId) { FAULTS(SEAL, JNI(SetIntField, subject, (jfieldID)subject, 1)); }
CASE(aFieldIdAsAMethodId) { FAULTS(SEAL, JNI(CallIntMethod, subject, (jmethodID)INT_FIELD)); }
CASE(aReferenceAsAMethodId) { FAULTS(SEAL, JNI(CallIntMethod, subject, (jmethodID)subject)); }
CASE(aFieldIdAsAReference) { FAULTS(SEAL, JNI(GetObjectClass, (jobject)INT_FIELD)); }
CASE(aMethodIdAsAReference) { FAULTS(SEAL, JNI(NewGlobalRef, (jobject)INT_METHOD)); }
CASE(aReferenceAsText) { FAULTS(SEAL, JNI(NewStringUTF, (const char *)subject)); }

CASE(aDeletedLocalReference) {
  jobject local = JNI(NewLocalRef, subject);
  JNI(DeleteLocalRef, local);
  FAULTS(REVOKED, JNI(GetObjectClass, local));
}

CASE(aLocalReferenceWhoseSlotIsReused) {
  jobject local = JNI(NewLocalRef, subject);
  JNI(DeleteLocalRef, local);
  for (int i = 0; i < 65536 - 1; ++i) {
    JNI(DeleteLocalRef, JNI(NewLocalRef, subject));
  }
  JNI(NewStringUTF, "in the same slot");
  FAULTS(REVOKED, JNI(GetObjectClass, local));
}

CASE(aReferenceFromAPoppedFrame) {
  JNI(PushLocalFrame, 1);
  jobject local = JNI(NewLocalRef, subject);
  JNI(PopLocalFrame, NULL);
  FAULTS(REVOKED, JNI(GetObjectClass, local));
}

CASE(aDeletedGlobalReference) {
  jobject global = JNI(NewGlobalRef, subject);
  JNI(DeleteGlobalRef, global);
  JNI(NewGlobalRef, JNI(NewStringUTF, "later"));
  FAULTS(REVOKED, JNI(GetObjectClass, global));
}

CASE(aDeletedWeakReference) {
  jweak weak = JNI(NewWeakGlobalRef, subject);
  JNI(DeleteWeakGlobalRef, weak);
  FAULTS(REVOKED, JNI(NewLocalRef, weak));
}

CASE(deletingAGlobalReferenceTwice) {
  jobject global = JNI(NewGlobalRef, subject);
  JNI(DeleteGlobalRef, global);
  FAULTS(REVOKED | JNI_MISUSE, JNI(DeleteGlobalRef, global));
}

CASE(deletingALocalReferenceAsGlobal) { FAULTS(JNI_MISUSE, JNI(DeleteGlobalRef, subject)); }

CASE(deletingAGlobalReferenceAsWeak) {
  jobject global = JNI(NewGlobalRef, subject);
  FAULTS(JNI_MISUSE, JNI(DeleteWeakGlobalRef, global));
}

CASE(aClearedWeakReferenceIsNull) {
  jobject local = MAKE("derived");
  jweak weak = JNI(NewWeakGlobalRef, local);
  jfieldID field = INT_FIELD;
  JNI(DeleteLocalRef, local);
  for (int tries = 0; tries < 10 && !JNI(IsSameObject, weak, NULL); ++tries) {
    collect(env, subject);
  }
  FAULTS(JNI_MISUSE, JNI(GetIntField, weak, field));
}

CASE(poppingAFrameThatWasNeverPushed) { FAULTS(JNI_MISUSE, JNI(PopLocalFrame, NULL)); }

typedef struct {
  JNIEnv *env;
  JavaVM *vm;
  jobject local;
} Loan;

static void *useBorrowedReference(void *argument) {
  Loan *loan = argument;
  JNIEnv *env = NULL;
  (*loan->vm)->AttachCurrentThread(loan->vm, (void **)&env, NULL);
  for (int i = 0; i < 8; ++i) {
    JNI(NewStringUTF, "fills this thread's own slots");
  }
  FAULTS(REVOKED | RESET, JNI(GetObjectClass, loan->local));
  return NULL;
}

static void *useBorrowedEnv(void *argument) {
  JNIEnv *env = ((Loan *)argument)->env;
  FAULTS(JNI_MISUSE | RESET, JNI(NewStringUTF, "from a thread that is not attached"));
  return NULL;
}

static void lend(JNIEnv *env, jobject subject, void *(*borrower)(void *)) {
  Loan loan = {env, NULL, subject};
  pthread_t worker;
  JNI(GetJavaVM, &loan.vm);
  EXPECT(pthread_create(&worker, NULL, borrower, &loan) == 0);
  pthread_join(worker, NULL);
}

CASE(aLocalReferenceOnAnotherThread) { lend(env, subject, useBorrowedReference); }

CASE(theEnvOnAnotherThread) { lend(env, subject, useBorrowedEnv); }

CASE(overwritingTheFunctionTable) {
  FAULTS(PERMISSION, ((void *volatile *)opaque(*env))[4] = NULL);
}
