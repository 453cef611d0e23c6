// Atomic objects too wide for the processor. Clang calls these by name, as it would libatomic's.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "lock.h"

// Clang reserves the real names for its builtins.
void load(size_t, const void *, void *, int) __asm__("__atomic_load");
void store(size_t, void *, const void *, int) __asm__("__atomic_store");
void exchange(size_t, void *, const void *, void *, int) __asm__("__atomic_exchange");
bool compareExchange(size_t, void *, void *, const void *, int,
                     int) __asm__("__atomic_compare_exchange");
bool isLockFree(size_t, const void *) __asm__("__atomic_is_lock_free");

static volatile int lock;

void load(size_t size, const void *object, void *value, int order) {
  LOCK(&lock);
  memcpy(value, object, size);
  UNLOCK(&lock);
}

void store(size_t size, void *object, const void *value, int order) {
  load(size, value, object, order);
}

void exchange(size_t size, void *object, const void *value, void *previous, int order) {
  _Alignas(16) char old[size]; // `value` and `previous` may be the same.
  LOCK(&lock);
  memcpy(old, object, size);
  memcpy(object, value, size);
  UNLOCK(&lock);
  memcpy(previous, old, size);
}

bool compareExchange(size_t size, void *object, void *expected, const void *value, int success,
                     int failure) {
  LOCK(&lock);
  bool equal = memcmp(object, expected, size) == 0;
  memcpy(equal ? object : expected, equal ? value : object, size);
  UNLOCK(&lock);
  return equal;
}

bool isLockFree(size_t size, const void *object) {
  return size <= 8 && !(size & (size - 1)) && !((uintptr_t)object & (size - 1));
}
