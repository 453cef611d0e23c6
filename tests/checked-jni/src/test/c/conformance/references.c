#include "cases.h"

#include <stdlib.h>
#include <string.h>

CASE(eachKindOfReferenceNamesTheSameObject) {
  jobject local = JNI(NewLocalRef, subject);
  jobject global = JNI(NewGlobalRef, local);
  jweak weak = JNI(NewWeakGlobalRef, global);
  EXPECT(JNI(GetObjectRefType, local) == JNILocalRefType);
  EXPECT(JNI(GetObjectRefType, global) == JNIGlobalRefType);
  EXPECT(JNI(GetObjectRefType, weak) == JNIWeakGlobalRefType);
  JNI(DeleteLocalRef, local);
  EXPECT(JNI(GetIntField, global, FIELD("hidden", "I")) == 17);
  JNI(DeleteGlobalRef, global);
  EXPECT(JNI(IsSameObject, weak, subject) && !JNI(IsSameObject, weak, NULL));
  EXPECT(JNI(GetIntField, weak, FIELD("hidden", "I")) == 17);
  JNI(DeleteWeakGlobalRef, weak);
}

CASE(nullIsAReference) {
  EXPECT(JNI(NewLocalRef, NULL) == NULL);
  EXPECT(JNI(NewGlobalRef, NULL) == NULL);
  EXPECT(JNI(NewWeakGlobalRef, NULL) == NULL);
  EXPECT(JNI(IsSameObject, NULL, NULL) && !JNI(IsSameObject, subject, NULL));
  JNI(DeleteLocalRef, NULL);
  JNI(DeleteGlobalRef, NULL);
  JNI(DeleteWeakGlobalRef, NULL);
}

CASE(aWeakReferenceClearsOnceTheGlobalOneIsDeleted) {
  jobject local = JNI(NewIntArray, 1);
  jobject global = JNI(NewGlobalRef, local);
  jweak weak = JNI(NewWeakGlobalRef, local);
  JNI(DeleteLocalRef, local);
  collect(env, subject);
  EXPECT(!JNI(IsSameObject, weak, NULL));
  JNI(DeleteGlobalRef, global);
  for (int tries = 0; tries < 10 && !JNI(IsSameObject, weak, NULL); ++tries) {
    collect(env, subject);
  }
  EXPECT(JNI(IsSameObject, weak, NULL));
  EXPECT(JNI(NewLocalRef, weak) == NULL && JNI(NewGlobalRef, weak) == NULL);
  JNI(DeleteWeakGlobalRef, weak);
}

CASE(poppingAFrameKeepsOneResult) {
  jstring outer = JNI(NewStringUTF, "outer");
  EXPECT(JNI(PushLocalFrame, 4) == JNI_OK);
  EXPECT(JNI(PushLocalFrame, 4) == JNI_OK);
  jobject inner = JNI(PopLocalFrame, JNI(NewStringUTF, "inner"));
  EXPECT(hasText(env, outer, "outer"));
  inner = JNI(PopLocalFrame, inner);
  EXPECT(hasText(env, inner, "inner"));
  EXPECT(JNI(PushLocalFrame, 0) == JNI_OK);
  EXPECT(JNI(PopLocalFrame, NULL) == NULL);
}

CASE(anOuterReferenceIsDeletedInAnInnerFrame) {
  jstring outer = JNI(NewStringUTF, "outer");
  EXPECT(JNI(PushLocalFrame, 4) == JNI_OK);
  JNI(DeleteLocalRef, outer);
  jobject inner = JNI(PopLocalFrame, JNI(NewStringUTF, "inner"));
  JNI(NewStringUTF, "later");
  EXPECT(hasText(env, inner, "inner"));
}

CASE(manyLocalReferencesLiveAtOnce) {
  enum { kCount = 3000 };
  jobject *references = (jobject *)calloc(kCount, sizeof(jobject));
  jfieldID field = FIELD("hidden", "I");
  EXPECT(JNI(EnsureLocalCapacity, kCount + 10) == JNI_OK);
  for (int i = 0; i < kCount; ++i) {
    references[i] = JNI(NewLocalRef, subject);
  }
  int sum = 0;
  for (int i = 0; i < kCount; ++i) {
    sum += JNI(GetIntField, references[i], field);
  }
  EXPECT(sum == 17 * kCount);
  free((void *)references);
}

CASE(deletedReferencesMakeRoom) {
  for (int i = 0; i < 70000; ++i) {
    JNI(DeleteLocalRef, JNI(NewLocalRef, subject));
    JNI(DeleteGlobalRef, JNI(NewGlobalRef, subject));
  }
  EXPECT_NO_EXCEPTION();
}

CASE(referencesSurviveCopiesAndCasts) {
  jobject global = JNI(NewGlobalRef, subject);
  jobject *block = (jobject *)malloc(sizeof(jobject));
  memcpy((void *)block, (const void *)&global, sizeof(jobject));
  jobject *larger = (jobject *)realloc((void *)block, 100000);
  EXPECT(JNI(IsSameObject, *larger, subject));
  free((void *)larger);

  JNI(SetLongField, subject, FIELD("aLong", "J"), (jlong)(intptr_t)global);
  jobject back = (jobject)(intptr_t)JNI(GetLongField, subject, FIELD("aLong", "J"));
  EXPECT(JNI(IsSameObject, back, subject));
  JNI(DeleteGlobalRef, back);
}
