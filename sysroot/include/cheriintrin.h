// CHERI's C interface to capabilities, under the names that CHERI Clang gives it.
//
// Rights only shrink: an operation that would add some, or that changes a sealed capability, gives
// a result with no tag. A derived capability is revoked with the object that it came from. One that
// has no tag, or has been revoked, has no base, length or permissions.
#pragma once

#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <cheri/predefined.h>
#include <stddef.h>

typedef __PTRADDR_TYPE__ ptraddr_t;
typedef long cheri_otype_t;
typedef unsigned cheri_perms_t;

#define __CHERI_DERIVE(operation, c, operand)                                                      \
  ((__CHERI_TYPE(c))__cheri_host_pointer(CHERI_SERVICE_MACHINE, operation, (const void *)(c),      \
                                         operand))
#define __CHERI_FIELD(field, c)                                                                    \
  __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_INSPECT, (const void *)(c), (long)(field))

// Addresses and offsets.
#define cheri_address_get(c) ((ptraddr_t)(c))
#define cheri_address_set(c, address)                                                              \
  ((__CHERI_TYPE(c))__cheri_address_set((const void *)(c), (ptraddr_t)(address)))
#define cheri_offset_get(c) __cheri_offset_get((const void *)(c))
#define cheri_offset_set(c, offset)                                                                \
  ((__CHERI_TYPE(c))__cheri_offset_set((const void *)(c), (size_t)(offset)))

// Bounds, which are always exact.
#define cheri_base_get(c) ((ptraddr_t)__CHERI_FIELD(CHERI_FIELD_BASE, c))
#define cheri_length_get(c) ((size_t)__CHERI_FIELD(CHERI_FIELD_LENGTH, c))
#define cheri_bounds_set(c, length) __CHERI_DERIVE(CHERI_MACHINE_SET_BOUNDS, c, (size_t)(length))
#define cheri_bounds_set_exact(c, length) cheri_bounds_set(c, length)
#define cheri_representable_length(length) ((size_t)(length))
#define cheri_representable_alignment_mask(length) ((void)(length), ~(size_t)0)

// Tags.
#define cheri_tag_get(c) (__CHERI_FIELD(CHERI_FIELD_TAG, c) != 0)
#define cheri_tag_clear(c) __CHERI_DERIVE(CHERI_MACHINE_CLEAR_TAG, c, 0L)
#define cheri_is_valid(c) cheri_tag_get(c)
#define cheri_is_invalid(c) (!cheri_tag_get(c))

// Permissions: the CHERI_PERM_* bits.
#define cheri_perms_get(c) ((cheri_perms_t)__CHERI_FIELD(CHERI_FIELD_PERMISSIONS, c))
#define cheri_perms_and(c, keep) __CHERI_DERIVE(CHERI_MACHINE_AND_PERMISSIONS, c, (size_t)(keep))
#define cheri_perms_clear(c, drop) cheri_perms_and(c, ~(size_t)(drop))

// Sealing. CHERI gets its keys from the operating system; here each call of the first makes one.
#define cheri_sealing_key_new()                                                                    \
  __cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_NEW_SEALING_KEY)
#define cheri_seal(c, key) __CHERI_DERIVE(CHERI_MACHINE_SEAL, c, (const void *)(key))
#define cheri_unseal(c, key) __CHERI_DERIVE(CHERI_MACHINE_UNSEAL, c, (const void *)(key))
#define cheri_type_get(c) ((cheri_otype_t)__CHERI_FIELD(CHERI_FIELD_TYPE, c))
#define cheri_is_sealed(c) (cheri_type_get(c) != CHERI_OTYPE_UNSEALED)
#define cheri_is_unsealed(c) (cheri_type_get(c) == CHERI_OTYPE_UNSEALED)
#define cheri_is_sentry(c) (cheri_type_get(c) == CHERI_OTYPE_SENTRY)

// Comparison.
#define cheri_is_subset(outer, inner)                                                              \
  __cheri_is_subset((const void *)(outer), (const void *)(inner))
#define cheri_is_equal_exact(a, b) __cheri_is_equal_exact((const void *)(a), (const void *)(b))

// Alignment, to a power of two.
#define cheri_align_up(c, alignment)                                                               \
  ((__CHERI_TYPE(c))__cheri_align((const void *)(c), alignment, 1))
#define cheri_align_down(c, alignment)                                                             \
  ((__CHERI_TYPE(c))__cheri_align((const void *)(c), alignment, 0))
#define cheri_is_aligned(c, alignment) (((ptraddr_t)(c) & ((size_t)(alignment) - 1)) == 0)

static __inline__ const void *__cheri_address_set(const void *__c, ptraddr_t __address) {
  return (const char *)__c + (__address - (ptraddr_t)__c);
}

static __inline__ size_t __cheri_offset_get(const void *__c) {
  return (ptraddr_t)__c - cheri_base_get(__c);
}

static __inline__ const void *__cheri_offset_set(const void *__c, size_t __offset) {
  return __cheri_address_set(__c, cheri_base_get(__c) + __offset);
}

static __inline__ const void *__cheri_align(const void *__c, size_t __alignment, int __up) {
  return __cheri_address_set(__c, ((ptraddr_t)__c + (__up ? __alignment - 1 : 0)) & -__alignment);
}

static __inline__ int __cheri_is_subset(const void *__outer, const void *__inner) {
  return cheri_tag_get(__outer) == cheri_tag_get(__inner) &&
         cheri_base_get(__inner) >= cheri_base_get(__outer) &&
         cheri_base_get(__inner) + cheri_length_get(__inner) <=
             cheri_base_get(__outer) + cheri_length_get(__outer) &&
         (cheri_perms_get(__inner) & ~cheri_perms_get(__outer)) == 0;
}

static __inline__ int __cheri_is_equal_exact(const void *__a, const void *__b) {
  return __a == __b && __cheri_is_subset(__a, __b) && __cheri_is_subset(__b, __a) &&
         cheri_type_get(__a) == cheri_type_get(__b);
}
