/* The macros that portable code borrows from the <sys/cdefs.h> of glibc and the BSDs. */
#pragma once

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
