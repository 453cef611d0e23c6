#include "cases.h"

#include <stdlib.h>
#include <string.h>

// 'a', NUL, e acute, the euro sign and an emoji, in UTF-16 and in modified UTF-8.
static const jchar kUnits[] = {'a', 0, 0xe9, 0x20ac, 0xd83d, 0xde00};
static const char kModified[] = "a\xc0\x80\xc3\xa9\xe2\x82\xac\xed\xa0\xbd\xed\xb8\x80";
enum { kLength = sizeof kUnits / sizeof *kUnits };

CASE(utf16BecomesModifiedUtf8) {
  jstring string = JNI(NewString, kUnits, kLength);
  jboolean isCopy = 2;
  const char *chars = JNI(GetStringUTFChars, string, &isCopy);
  EXPECT(strcmp(chars, kModified) == 0 && isCopy == JNI_TRUE);
  JNI(ReleaseStringUTFChars, string, chars);
  EXPECT(JNI(GetStringUTFLength, string) == sizeof kModified - 1);
}

CASE(modifiedUtf8BecomesUtf16) {
  jstring string = JNI(NewStringUTF, kModified);
  const jchar *units = JNI(GetStringChars, string, NULL);
  EXPECT(JNI(GetStringLength, string) == kLength);
  EXPECT(memcmp(units, kUnits, sizeof kUnits) == 0);
  JNI(ReleaseStringChars, string, units);
}

CASE(aLoneSurrogateSurvives) {
  jstring string = JNI(NewString, &kUnits[4], 1);
  EXPECT(hasText(env, string, "\xed\xa0\xbd"));
  EXPECT(hasText(env, JNI(NewStringUTF, "\xed\xb8\x80"), "\xed\xb8\x80"));
}

CASE(criticalStrings) {
  jstring wide = JNI(NewString, kUnits, kLength);
  jstring narrow = JNI(NewStringUTF, "latin");
  const jchar *wideUnits = JNI(GetStringCritical, wide, NULL);
  const jchar *narrowUnits = JNI(GetStringCritical, narrow, NULL);
  EXPECT(memcmp(wideUnits, kUnits, sizeof kUnits) == 0);
  EXPECT(narrowUnits[0] == 'l' && narrowUnits[4] == 'n');
  JNI(ReleaseStringCritical, narrow, narrowUnits);
  JNI(ReleaseStringCritical, wide, wideUnits);
}

CASE(regionsOfStrings) {
  jstring string = JNI(NewString, kUnits, kLength);
  jchar units[2] = {0, 0};
  char bytes[6] = {0};
  JNI(GetStringRegion, string, 2, 2, units);
  EXPECT_NO_EXCEPTION();
  EXPECT(units[0] == 0xe9 && units[1] == 0x20ac);
  JNI(GetStringUTFRegion, string, 2, 2, bytes);
  EXPECT_NO_EXCEPTION();
  EXPECT(strcmp(bytes, "\xc3\xa9\xe2\x82\xac") == 0);
  JNI(GetStringRegion, string, kLength - 1, 2, units);
  EXPECT_EXCEPTION("java/lang/StringIndexOutOfBoundsException");
  JNI(GetStringUTFRegion, string, -1, 1, bytes);
  EXPECT_EXCEPTION("java/lang/StringIndexOutOfBoundsException");
}

CASE(emptyStrings) {
  jstring empty = JNI(NewStringUTF, "");
  EXPECT(JNI(GetStringLength, empty) == 0 && JNI(GetStringUTFLength, empty) == 0);
  EXPECT(hasText(env, JNI(NewString, kUnits, 0), ""));
  const jchar *units = JNI(GetStringChars, empty, NULL);
  EXPECT(units != NULL);
  JNI(ReleaseStringChars, empty, units);
}

CASE(longStrings) {
  enum { kSize = 300000 };
  char *text = (char *)calloc(kSize + 1, 1);
  memset(text, 'x', kSize);
  jstring string = JNI(NewStringUTF, text);
  EXPECT(JNI(GetStringLength, string) == kSize && hasText(env, string, text));
  free(text);
}

CASE(charactersOutliveTheirReference) {
  jstring string = JNI(NewStringUTF, "kept");
  jstring other = (jstring)JNI(NewLocalRef, string);
  const char *chars = JNI(GetStringUTFChars, string, NULL);
  JNI(DeleteLocalRef, string);
  collect(env, subject);
  EXPECT(strcmp(chars, "kept") == 0);
  JNI(ReleaseStringUTFChars, other, chars);
}
