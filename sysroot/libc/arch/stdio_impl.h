// musl's header of this name, with larger buffers, and with streams locked through streams.c.
#pragma once

#include_next "stdio_impl.h"

// As many bytes for each system call as glibc moves. `setbuf`, which has the caller's buffer of the
// public size, does not include this header.
#undef BUFSIZ
#define BUFSIZ 4096

hidden int __cheri_lock_stream(FILE *);
hidden void __cheri_unlock_stream(FILE *);

#undef FLOCK
#undef FUNLOCK
#define FLOCK(stream) int __need_unlock = (stream)->lock >= 0 && __cheri_lock_stream(stream)
#define FUNLOCK(stream) (__need_unlock ? __cheri_unlock_stream(stream) : (void)0)
