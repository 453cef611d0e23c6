// <cheriintrin.h>: rights only shrink, and a derived capability dies with its parent.
#include "cases.h"

#include <cheriintrin.h>
#include <stdlib.h>

static char *block(size_t size) { return opaque(calloc(size, 1)); }

CASE(aCapabilityDescribesItself) {
  char *inside = block(40) + 8;
  EXPECT(cheri_tag_get(inside) && cheri_length_get(inside) == 40 && cheri_offset_get(inside) == 8);
  EXPECT(cheri_address_get(inside) == (uintptr_t)inside);
  EXPECT(cheri_base_get(inside) == (uintptr_t)inside - 8);
  EXPECT(!cheri_tag_get(NULL) && !cheri_tag_get(cheri_tag_clear(inside)));
  EXPECT(cheri_is_aligned(cheri_align_up(inside, 16), 16) &&
         cheri_align_down(inside, 16) == inside - 8);
}

CASE(javasMemoryHasItsOwnBoundsAndPermissions) {
  void *slice = JNI(GetDirectBufferAddress, MAKE("read-only slice"));
  EXPECT(cheri_length_get(slice) == 4);
  EXPECT(cheri_perms_get(slice) == CHERI_PERM_LOAD);
}

CASE(referencesAndIdsHaveThreeSeals) {
  jfieldID field = FIELD("aInt", "I");
  jmethodID method = METHOD("getInt", "()I");
  EXPECT(cheri_is_sealed(subject) && cheri_is_sealed(field) && cheri_is_sealed(method));
  EXPECT(cheri_type_get(subject) != cheri_type_get(field));
  EXPECT(cheri_type_get(field) != cheri_type_get(method));
  EXPECT(cheri_type_get(method) != cheri_type_get(subject));
}

CASE(narrowedBoundsHold) {
  volatile char *narrow = cheri_bounds_set(block(40) + 8, 4);
  narrow[3] = narrow[0];
  FAULTS(BOUNDS, narrow[4]);
}

CASE(boundsCannotGrowAgain) {
  char *narrow = cheri_bounds_set(block(40), 4);
  FAULTS(BOUNDS | TAG, ((volatile char *)cheri_bounds_set(narrow, 8))[4]);
}

CASE(boundsCannotGrowPastJavasMemory) {
  char *slice = JNI(GetDirectBufferAddress, MAKE("slice"));
  FAULTS(BOUNDS | TAG, ((volatile char *)cheri_bounds_set(slice, 8))[4] = 1);
}

CASE(permissionsCannotGrowAgain) {
  char *readOnly = cheri_perms_and(block(8), CHERI_PERM_LOAD);
  EXPECT(*(volatile char *)readOnly == 0);
  FAULTS(PERMISSION, *(volatile char *)cheri_perms_and(readOnly, ~0U) = 1);
}

CASE(aBufferOverANarrowedCapabilityIsAsNarrow) {
  FAULTS(BOUNDS, JNI(NewDirectByteBuffer, cheri_bounds_set(block(40), 4), 5));
}

CASE(aDerivedCapabilityDiesWithItsBlock) {
  char *parent = block(40);
  volatile char *grandchild = cheri_perms_and(cheri_bounds_set(parent, 8), CHERI_PERM_LOAD);
  free(parent);
  FAULTS(REVOKED, *grandchild);
}

CASE(aDerivedCapabilityDiesWithItsElements) {
  jintArray array = GET("large", "[I");
  jint *elements = JNI(GetIntArrayElements, array, NULL);
  volatile jint *child = cheri_bounds_set(elements, 4);
  JNI(ReleaseIntArrayElements, array, elements, 0);
  FAULTS(REVOKED, *child = 9);
}

CASE(aDerivedCapabilityDiesWithItsCriticalRegion) {
  jintArray array = GET("ints", "[I");
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  volatile jint *child = cheri_bounds_set(elements, 4);
  EXPECT(*child == 1);
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  FAULTS(REVOKED, *child = 9);
}

CASE(aDerivedCapabilityFollowsItsArrayOrDies) {
  jintArray array = JNI(NewIntArray, 4);
  jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  volatile jint *child = cheri_bounds_set(elements, 4);
  collect(env, subject);
  note("faults", "REVOKED", "");
  *child = 9;
  note("passed", "", "");
  EXPECT(*(volatile jint *)elements == 9);
}

CASE(aSealOpensOnlyToItsKey) {
  void *key = cheri_sealing_key_new();
  char *sealed = cheri_seal(block(8), key);
  EXPECT(cheri_is_sealed(sealed) && *(volatile char *)cheri_unseal(sealed, key) == 0);
  FAULTS(SEAL | TAG, *(volatile char *)cheri_unseal(sealed, cheri_sealing_key_new()));
}

CASE(aSealedCapabilityIsNoMemory) {
  FAULTS(SEAL, *(volatile char *)cheri_seal(block(8), cheri_sealing_key_new()));
}

CASE(noKeyUnsealsAReference) {
  FAULTS(SEAL | TAG, *(volatile char *)cheri_unseal((void *)subject, cheri_sealing_key_new()));
}

CASE(noKeySealsAReference) {
  FAULTS(SEAL, JNI(GetObjectClass, (jobject)cheri_seal(block(8), cheri_sealing_key_new())));
}
