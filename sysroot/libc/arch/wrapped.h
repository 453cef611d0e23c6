// Renames the functions of musl that the port layer wraps, and drops their public aliases.
#pragma once

#include <features.h>

#undef weak_alias
#define weak_alias(old, new) extern __typeof(old) old

#define setvbuf __musl_setvbuf
#define pthread_barrier_wait __musl_barrier_wait
#define __pthread_cond_timedwait __musl_cond_timedwait
