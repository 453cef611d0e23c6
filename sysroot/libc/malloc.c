// The heap is the runtime's, so that its metadata is out of reach. The public names are weak, since
// programs bring their own allocators.
#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/// Above this the runtime does the zeroing, since it knows which pages are fresh.
enum { LARGEST_CLEARED_HERE = 4096 };

static void *orOutOfMemory(void *block) {
  if (!block)
    errno = ENOMEM;
  return block;
}

void *__libc_malloc(size_t size) {
  return orOutOfMemory(__cheri_host_pointer(CHERI_SERVICE_ALLOCATE, 0, size));
}
weak_alias(__libc_malloc, malloc);

void __libc_free(void *block) { __cheri_host(CHERI_SERVICE_FREE, 0, block); }
weak_alias(__libc_free, free);

void *__libc_calloc(size_t count, size_t width) {
  size_t size;
  if (__builtin_mul_overflow(count, width, &size))
    return orOutOfMemory(nullptr);
  if (size <= LARGEST_CLEARED_HERE) {
    void *block = __libc_malloc(size);
    return block ? __builtin_memset(block, 0, size) : nullptr;
  }
  return orOutOfMemory(
      __cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_ALLOCATE_ZEROED, size));
}
weak_alias(__libc_calloc, calloc);

/// A size of zero frees the block, as in glibc.
void *__libc_realloc(void *block, size_t size) {
  if (!block)
    return __libc_malloc(size);
  if (!size) {
    __libc_free(block);
    return nullptr;
  }
  return orOutOfMemory(
      __cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_REALLOCATE, block, size));
}
weak_alias(__libc_realloc, realloc);

weak void *aligned_alloc(size_t alignment, size_t size) {
  if (__builtin_popcountl(alignment) != 1) {
    errno = EINVAL;
    return nullptr;
  }
  return orOutOfMemory(
      __cheri_host_pointer(CHERI_SERVICE_MACHINE, CHERI_MACHINE_ALLOCATE_ALIGNED, alignment, size));
}

weak size_t malloc_usable_size(void *block) {
  return __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_USABLE_SIZE, block);
}
