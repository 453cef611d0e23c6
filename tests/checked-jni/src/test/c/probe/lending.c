// NewDirectByteBuffer gives Java no more than C had, and the memory lasts as long as the buffer.
#include "cases.h"

#include <cheriintrin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DIRECT GET("direct", "Ljava/nio/ByteBuffer;")
#define ADDRESS(buffer) ((volatile char *)JNI(GetDirectBufferAddress, buffer))

CASE(aNewBufferLongerThanItsBlock) {
  FAULTS(BOUNDS, JNI(NewDirectByteBuffer, opaque(malloc(8)), 9));
}

CASE(aNewBufferAtAnyAddress) {
  FAULTS(TAG, JNI(NewDirectByteBuffer, (void *)opaqueNumber(1L << 40), 8));
}

#define BYTE_AT(buffer, index)                                                                     \
  JNI(CallByteMethod, buffer, METHOD_OF("java/nio/ByteBuffer", "get", "(I)B"), index)

/// Makes every store through one of the three views visible through the others.
static void shareACriticalArray(JNIEnv *env, jobject subject, bool collects) {
  jmethodID put = METHOD_OF("java/nio/ByteBuffer", "put", "(IB)Ljava/nio/ByteBuffer;");
  jbyteArray array = JNI(NewByteArray, 5000);
  jbyte *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  elements[4500] = 1;
  jobject buffer = JNI(NewDirectByteBuffer, elements + 4500, 4);
  if (collects)
    collect(env, subject);
  EXPECT(JNI(GetDirectBufferAddress, buffer) == elements + 4500);
  elements[4501] = 2;
  EXPECT(BYTE_AT(buffer, 0) == 1 && BYTE_AT(buffer, 1) == 2);
  JNI(CallObjectMethod, buffer, put, 2, 3);
  EXPECT(elements[4502] == 3);
  elements[4503] = 4;
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  jbyte stored[4];
  JNI(GetByteArrayRegion, array, 4500, 4, stored);
  EXPECT(memcmp(stored, "\1\2\3\4", 4) == 0);
  collect(env, subject);
  EXPECT(BYTE_AT(buffer, 3) == 4);
}

CASE_UNDER(DEFAULTS, aNewBufferOverACriticalArraySharesItAndOutlivesIt) {
  // So that no collection is due in the first round, which may have the array itself.
  collect(env, subject);
  shareACriticalArray(env, subject, false);
  shareACriticalArray(env, subject, true);
}

CASE(aNewBufferLongerThanItsArray) {
  void *elements = JNI(GetPrimitiveArrayCritical, JNI(NewByteArray, 4), NULL);
  FAULTS(BOUNDS, JNI(NewDirectByteBuffer, elements, 5));
}

CASE(aNewBufferOverAReadOnlyBufferIsReadOnly) {
  void *bytes = JNI(GetDirectBufferAddress, MAKE("read-only"));
  jobject buffer = JNI(NewDirectByteBuffer, bytes, 4);
  EXPECT(ADDRESS(buffer) == bytes && ADDRESS(buffer)[3] == 3);
  FAULTS(PERMISSION, ADDRESS(buffer)[0] = 9);
}

CASE(aNewBufferOverANarrowedPartOfAnother) {
  char *bytes = cheri_bounds_set((char *)JNI(GetDirectBufferAddress, DIRECT) + 4, 2);
  EXPECT(ADDRESS(JNI(NewDirectByteBuffer, bytes, 2))[1] == 5);
  FAULTS(BOUNDS, JNI(NewDirectByteBuffer, bytes, 3));
}

CASE(aNewBufferOverCharactersOutlivesTheirRelease) {
  jstring text = JNI(NewStringUTF, "text");
  const char *chars = JNI(GetStringUTFChars, text, NULL);
  jobject buffer = JNI(NewDirectByteBuffer, (void *)chars, 4);
  JNI(ReleaseStringUTFChars, text, chars);
  EXPECT(ADDRESS(buffer)[2] == 'x');
  FAULTS(PERMISSION, ADDRESS(buffer)[0] = 9);
}

CASE(anEmptyBufferGivesItsAddressBackWithNoNewAuthority) {
  char *block = opaque(calloc(8, 1));
  EXPECT(ADDRESS(JNI(NewDirectByteBuffer, block, 0)) == block);
  EXPECT(ADDRESS(JNI(NewDirectByteBuffer, block, 0))[7] == 0);
  EXPECT(ADDRESS(JNI(NewDirectByteBuffer, NULL, 0)) == NULL);
  volatile char *forged = ADDRESS(JNI(NewDirectByteBuffer, (void *)opaqueNumber(-16), 0));
  EXPECT((long)forged == -16);
  FAULTS(TAG, forged[(long)block + 16]);
}

CASE(aNewBufferOverAConstantIsReadOnly) {
  jobject buffer = JNI(NewDirectByteBuffer, opaque("constant"), 8);
  jmethodID isReadOnly = METHOD_OF("java/nio/Buffer", "isReadOnly", "()Z");
  EXPECT_RETURNS(JNI(CallBooleanMethod, buffer, isReadOnly), JNI_TRUE);
  FAULTS(PERMISSION, ADDRESS(buffer)[0] = 'C');
}

CASE(aNewBufferStaysMappedWhateverCDoes) {
  enum { kPage = 4096 };
  jmethodID put = METHOD_OF("java/nio/ByteBuffer", "put", "(IB)Ljava/nio/ByteBuffer;");
  void *page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  jobject buffer = JNI(NewDirectByteBuffer, page, kPage);
  EXPECT(mprotect(page, kPage, PROT_NONE) == 0);
  EXPECT_RETURNS(JNI(CallObjectMethod, buffer, put, 0, 1) != NULL, true);
  EXPECT(munmap(page, kPage) == 0);
  EXPECT_RETURNS(JNI(CallObjectMethod, buffer, put, 0, 2) != NULL, true);
}

CASE(aNewBufferKeepsItsDataWhenCUnmapsIt) {
  enum { kPage = 4096 };
  jmethodID get = METHOD_OF("java/nio/ByteBuffer", "get", "(I)B");
  char *pages = mmap(NULL, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  jobject buffer = JNI(NewDirectByteBuffer, memset(pages, 7, 2 * kPage), 2 * kPage);
  EXPECT(munmap(pages + kPage, kPage) == 0 && munmap(pages, kPage) == 0);
  memset(mmap(NULL, 2 * kPage, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8, 2 * kPage);
  EXPECT_RETURNS(JNI(CallByteMethod, buffer, get, 0), 7);
  EXPECT_RETURNS(JNI(CallByteMethod, buffer, get, kPage), 7);
  FAULTS(REVOKED, *(volatile char *)pages);
}

CASE_UNDER(DEFAULTS, mappingsComeBackWhenTheirBuffersAreDead) {
  const size_t size = 600 << 20;
  for (int i = 0; i < 8; i++) {
    void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED);
    JNI(DeleteLocalRef, JNI(NewDirectByteBuffer, pages, size));
    EXPECT(munmap(pages, size) == 0);
  }
}

CASE(aBlockIsFreedThroughItsBuffer) {
  char *block = opaque(malloc(8));
  free(JNI(GetDirectBufferAddress, JNI(NewDirectByteBuffer, block, 8)));
  FAULTS(REVOKED, *(volatile char *)block);
}

CASE_UNDER("memory = 16M", aNewBufferKeepsItsDataWhenCFreesOrMovesItsBlock) {
  static const size_t kSizes[] = {24, 20000, 1 << 20};
  for (size_t i = 0; i < 2 * sizeof kSizes / sizeof *kSizes; i++) {
    const size_t size = kSizes[i / 2];
    char *block = memset(opaque(malloc(size)), 7, size);
    jobject buffer = JNI(NewDirectByteBuffer, block + 1, size - 1);
    free(i % 2 == 0 ? block : opaque(realloc(block, 4 * size)));
    // Blocks whose addresses go to Java push earlier ones out of the queue that delays their reuse.
    for (size_t total = 0; total < 32 << 20; total += size + 4096) {
      void *later = memset(opaque(malloc(size)), 8, size);
      JNI(DeleteLocalRef, JNI(NewDirectByteBuffer, later, 0));
      free(later);
    }
    EXPECT(BYTE_AT(buffer, 0) == 7 && BYTE_AT(buffer, size - 2) == 7);
  }
}
