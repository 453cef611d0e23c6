/* What CHERI Clang knows with no header. cheri-cc includes this in every file, so it has only
 * macros. Each builtin is a function of the sysroot's, which the link inlines. */
#pragma once
#pragma clang system_header

/* Every pointer is a capability, and a `long` carries a tag. */
#define __capability
#define __cheri_tocap
#define __cheri_fromcap
#define __cheri_addr
#define __intcap long
#define __intcap_t long
#define __uintcap_t unsigned long
#define __PTRADDR_TYPE__ unsigned long

#define __CHERI_CAP_PERMISSION_PERMIT_EXECUTE__ 2
#define __CHERI_CAP_PERMISSION_PERMIT_LOAD__ 4
#define __CHERI_CAP_PERMISSION_PERMIT_STORE__ 8
#define __CHERI_CAP_PERMISSION_PERMIT_LOAD_CAPABILITY__ 16
#define __CHERI_CAP_PERMISSION_PERMIT_STORE_CAPABILITY__ 32
#define __CHERI_CAP_PERMISSION_PERMIT_SEAL__ 128
#define __CHERI_CAP_PERMISSION_PERMIT_UNSEAL__ 512

/* An array or a function stands for a pointer to it, and a result has the type of that pointer. */
#ifdef __cplusplus
#define __CHERI_TYPE(c) __typeof__(+(c))
#define __CHERI_BOOL bool
#else
#define __CHERI_TYPE(c) __typeof__(((void)0, (c)))
#define __CHERI_BOOL _Bool
#endif

#define __CHERI_BUILTIN(type, result, name, a, second, b)                                          \
  (__extension__({                                                                                 \
    extern result __cheri_builtin_##name(const void *, second) __asm__("__cheri_builtin_" #name);  \
    (type) __cheri_builtin_##name((const void *)(a), (second)(b));                                 \
  }))

#define __CHERI_GET(type, name, c) __CHERI_BUILTIN(type, long, name, c, long, 0)
#define __CHERI_TEST(name, a, b) __CHERI_BUILTIN(__CHERI_BOOL, long, name, a, const void *, b)
#define __CHERI_SET(name, c, n) __CHERI_BUILTIN(__CHERI_TYPE(c), const void *, name, c, long, n)
#define __CHERI_SEAL(name, c, key)                                                                 \
  __CHERI_BUILTIN(__CHERI_TYPE(c), const void *, name, c, const void *, key)

#define __builtin_cheri_address_get(c) __CHERI_GET(unsigned long, address_get, c)
#define __builtin_cheri_address_set(c, n) __CHERI_SET(address_set, c, n)
#define __builtin_cheri_offset_get(c) __CHERI_GET(unsigned long, offset_get, c)
#define __builtin_cheri_offset_set(c, n) __CHERI_SET(offset_set, c, n)
#define __builtin_cheri_offset_increment(c, n) __CHERI_SET(offset_increment, c, n)
#define __builtin_cheri_base_get(c) __CHERI_GET(unsigned long, base_get, c)
#define __builtin_cheri_length_get(c) __CHERI_GET(unsigned long, length_get, c)
#define __builtin_cheri_bounds_set(c, n) __CHERI_SET(bounds_set, c, n)
#define __builtin_cheri_bounds_set_exact(c, n) __CHERI_SET(bounds_set_exact, c, n)
#define __builtin_cheri_tag_get(c) __CHERI_GET(__CHERI_BOOL, tag_get, c)
#define __builtin_cheri_tag_clear(c) __CHERI_SET(tag_clear, c, 0)
#define __builtin_cheri_perms_get(c) __CHERI_GET(unsigned long, perms_get, c)
#define __builtin_cheri_perms_and(c, n) __CHERI_SET(perms_and, c, n)
#define __builtin_cheri_seal(c, key) __CHERI_SEAL(seal, c, key)
#define __builtin_cheri_unseal(c, key) __CHERI_SEAL(unseal, c, key)
#define __builtin_cheri_type_get(c) __CHERI_GET(long, type_get, c)
#define __builtin_cheri_sealed_get(c) __CHERI_GET(__CHERI_BOOL, sealed_get, c)
#define __builtin_cheri_subset_test(a, b) __CHERI_TEST(subset_test, a, b)
#define __builtin_cheri_equal_exact(a, b) __CHERI_TEST(equal_exact, a, b)
#define __builtin_cheri_round_representable_length(length) ((unsigned long)(length))
#define __builtin_cheri_representable_alignment_mask(length) ((void)(length), ~0UL)
