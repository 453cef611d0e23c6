// The C library's allocator, and the helper's own `new`, on the shared heap.
#include <malloc.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <new>

#include "calls.h"
#include "heap.h"

using namespace cheri::helper;

namespace {

void *orOutOfMemory(void *block) {
  if (block == nullptr)
    errno = ENOMEM;
  return block;
}

void refuseIfStale(const void *block) {
  if (!setup.arena.contains(addressOf(block)) && isStale(addressOf(block))) [[unlikely]]
    failForStaleHandle(addressOf(block));
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

CHERI_EXPORT void *malloc(size_t size) noexcept {
  return orOutOfMemory(allocate(size, Quota::Obey));
}

CHERI_EXPORT void free(void *block) noexcept {
  if (block == nullptr)
    return;
  refuseIfStale(block);
  release(block);
}

CHERI_EXPORT void *calloc(size_t count, size_t size) noexcept {
  size_t total = 0;
  return orOutOfMemory(__builtin_mul_overflow(count, size, &total) ? nullptr
                                                                   : allocateZeroed(total));
}

CHERI_EXPORT void *realloc(void *block, size_t size) noexcept {
  if (block == nullptr)
    return malloc(size);
  refuseIfStale(block);
  if (size == 0) {
    release(block);
    return nullptr;
  }
  const size_t room = usableSize(block);
  if (size <= room && size >= room / 2)
    return block;
  // A block that grows by small steps must not be copied at each.
  void *moved =
      size > room && size - room < room / 4 ? allocate(room + room / 4, Quota::Obey) : nullptr;
  if (moved == nullptr)
    moved = malloc(size);
  if (moved == nullptr)
    return size <= room ? block : nullptr;
  std::memcpy(moved, block, std::min(size, room));
  release(block);
  return moved;
}

CHERI_EXPORT void *memalign(size_t alignment, size_t size) noexcept {
  return orOutOfMemory(
      alignment > INT32_MAX ? nullptr : allocate(size, Quota::Obey, std::bit_ceil(alignment)));
}

CHERI_EXPORT void *aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}

CHERI_EXPORT int posix_memalign(void **block, size_t alignment, size_t size) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void *))
    return EINVAL;
  void *aligned = memalign(alignment, size);
  if (aligned == nullptr)
    return ENOMEM;
  *block = aligned;
  return 0;
}

CHERI_EXPORT void *valloc(size_t size) noexcept { return memalign(kPage, size); }
CHERI_EXPORT void *pvalloc(size_t size) noexcept { return memalign(kPage, size); }

CHERI_EXPORT size_t malloc_usable_size(void *block) noexcept {
  return block != nullptr ? usableSize(block) : 0;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// The library does not see these.

void *operator new(size_t size) {
  void *block = allocate(size, Quota::Ignore);
  if (block == nullptr)
    die("the heap has no room left");
  return block;
}

void operator delete(void *block) noexcept { free(block); }
void operator delete(void *block, size_t /*size*/) noexcept { free(block); }
