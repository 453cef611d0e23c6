/* The names that glibc gives its own types, which much code uses by accident. */
#pragma once

typedef signed char __int8_t;
typedef unsigned char __uint8_t, __u_char;
typedef short __int16_t;
typedef unsigned short __uint16_t, __u_short;
typedef int __int32_t, __pid_t, __clockid_t, __key_t, __daddr_t;
typedef unsigned __uint32_t, __u_int, __uid_t, __gid_t, __id_t, __mode_t, __socklen_t, __useconds_t;
typedef long __int64_t, __quad_t, __intmax_t, __intptr_t, __off_t, __off64_t, __loff_t, __ssize_t,
    __time_t, __clock_t, __suseconds_t, __blksize_t, __blkcnt_t, __blkcnt64_t;
typedef unsigned long __uint64_t, __u_quad_t, __u_long, __uintmax_t, __dev_t, __ino_t, __ino64_t,
    __nlink_t;
typedef char *__caddr_t;

/* CHERI C has this wherever it has `size_t`. */
typedef unsigned long ptraddr_t;
