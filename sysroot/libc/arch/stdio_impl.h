// musl's header of this name, with streams locked through streams.c, which counts the locks.
#pragma once

#include_next "stdio_impl.h"

hidden int __cheri_lock_stream(FILE *);
hidden void __cheri_unlock_stream(FILE *);

#undef FLOCK
#undef FUNLOCK
#define FLOCK(stream) int __need_unlock = (stream)->lock >= 0 && __cheri_lock_stream(stream)
#define FUNLOCK(stream) (__need_unlock ? __cheri_unlock_stream(stream) : (void)0)
