/* The macros that portable code borrows from the <sys/cdefs.h> of glibc and the BSDs. */
#pragma once
#pragma clang system_header

#ifndef __BEGIN_DECLS
#ifdef __cplusplus
#define __BEGIN_DECLS extern "C" {
#define __END_DECLS }
#else
#define __BEGIN_DECLS
#define __END_DECLS
#endif
#endif

/* Code uses these to repeat the C library's own declarations, and musl's have no such marks. */
#ifndef __THROW
#define __THROW
#endif
#ifndef __P
#define __P(parameters) parameters
#endif

#ifndef __GNUC_PREREQ
#define __GNUC_PREREQ(major, minor)                                                                \
  (__GNUC__ > (major) || (__GNUC__ == (major) && __GNUC_MINOR__ >= (minor)))
#endif

#ifndef __THROWNL
#define __THROWNL
#endif
#ifndef __NTH
#define __NTH(function) function
#endif
#ifndef __NTHNL
#define __NTHNL(function) function
#endif
#ifndef __LEAF
#define __LEAF
#endif
#ifndef __PMT
#define __PMT(parameters) parameters
#endif
#ifndef __CONCAT
#define __CONCAT(a, b) a##b
#endif
#ifndef __STRING
#define __STRING(text) #text
#endif
#ifndef __ptr_t
#define __ptr_t void *
#endif
#ifndef __flexarr
#define __flexarr []
#endif
#ifndef __restrict_arr
#define __restrict_arr
#endif
#ifndef __glibc_likely
#define __glibc_likely(condition) __builtin_expect((condition), 1)
#endif
#ifndef __glibc_unlikely
#define __glibc_unlikely(condition) __builtin_expect((condition), 0)
#endif
#ifndef __always_inline
#define __always_inline __inline __attribute__((__always_inline__))
#endif
#ifndef __extern_inline
#define __extern_inline extern __inline __attribute__((__gnu_inline__))
#endif
#ifndef __extern_always_inline
#define __extern_always_inline extern __always_inline __attribute__((__gnu_inline__))
#endif
#ifndef __nonnull
#define __nonnull(parameters) __attribute__((__nonnull__ parameters))
#endif
#ifndef __wur
#define __wur
#endif
#ifndef __attribute_const__
#define __attribute_const__ __attribute__((__const__))
#endif
#ifndef __attribute_deprecated__
#define __attribute_deprecated__ __attribute__((__deprecated__))
#endif
#ifndef __attribute_malloc__
#define __attribute_malloc__ __attribute__((__malloc__))
#endif
#ifndef __attribute_noinline__
#define __attribute_noinline__ __attribute__((__noinline__))
#endif
#ifndef __attribute_pure__
#define __attribute_pure__ __attribute__((__pure__))
#endif
#ifndef __attribute_used__
#define __attribute_used__ __attribute__((__used__))
#endif
#ifndef __attribute_warn_unused_result__
#define __attribute_warn_unused_result__ __attribute__((__warn_unused_result__))
#endif
#ifndef __attribute_maybe_unused__
#define __attribute_maybe_unused__ __attribute__((__unused__))
#endif
