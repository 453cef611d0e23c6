// Copying. The compiler's builtins check bounds and move tags. All are weak, as in string.c.
#include <string.h>

weak void *memcpy(void *to, const void *from, size_t size) {
  return __builtin_memmove(to, from, size);
}

weak void *memmove(void *to, const void *from, size_t size) {
  return __builtin_memmove(to, from, size);
}

weak void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }

weak void *memccpy(void *to, const void *from, int last, size_t limit) {
  const char *found = memchr(from, last, limit);
  size_t size = found ? (size_t)(found - (const char *)from) + 1 : limit;
  memmove(to, from, size);
  return found ? (char *)to + size : nullptr;
}

char *__stpcpy(char *to, const char *from) {
  size_t length = strlen(from);
  memmove(to, from, length + 1);
  return to + length;
}
weak_alias(__stpcpy, stpcpy);

char *__stpncpy(char *to, const char *from, size_t size) {
  size_t length = strnlen(from, size);
  memmove(to, from, length);
  return memset(to + length, 0, size - length);
}
weak_alias(__stpncpy, stpncpy);

weak size_t strlcpy(char *to, const char *from, size_t size) {
  size_t length = strlen(from);
  if (size) {
    size_t kept = length < size ? length : size - 1;
    memmove(to, from, kept);
    to[kept] = '\0';
  }
  return length;
}

weak void explicit_bzero(void *bytes, size_t size) {
  for (volatile char *byte = bytes; size; --size)
    *byte++ = 0;
}
