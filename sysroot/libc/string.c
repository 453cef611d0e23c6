// The string functions that musl runs a word at a time, which would read past exact bounds, or a
// byte at a time, which is slow with a check on each. They are weak, since programs bring their
// own.
#include <locale.h>
#include <string.h>

#include "scan.h"

#define BYTES(pointer) ((const unsigned char *)(pointer))

weak size_t strlen(const char *text) {
  return firstStop(&(struct Scan){.text = BYTES(text), .atNul = true}, SIZE_MAX);
}

weak void *memchr(const void *bytes, int byte, size_t size) {
  size_t index = firstStop(&(struct Scan){.text = bytes, .byteCount = 1, .bytes = byte}, size);
  return index < size ? (char *)bytes + index : nullptr;
}

char *__strchrnul(const char *text, int byte) {
  struct Scan scan = {.text = BYTES(text), .atNul = true, .byteCount = 1, .bytes = byte};
  return (char *)text + firstStop(&scan, SIZE_MAX);
}
weak_alias(__strchrnul, strchrnul);

INLINE size_t highestBit(uint64_t bits) { return 63 - __builtin_clzl(bits); }

void *__memrchr(const void *bytes, int byte, size_t size) {
  struct Scan scan = {.text = bytes, .byteCount = 1, .bytes = byte};
  if (size <= __cheri_readable(bytes)) {
    for (; size >= BLOCK; size -= BLOCK) {
      uint64_t stops = zeroesIn(verdictsAt(&scan, size - BLOCK));
      if (stops)
        return (char *)bytes + size - BLOCK + highestBit(stops);
    }
    if (size >= WORD) {
      uint64_t stops = stopsInShort(&scan, 0, size);
      return stops ? (char *)bytes + highestBit(stops) : nullptr;
    }
  }
  while (size--)
    if (stopsAt(&scan, size))
      return (char *)bytes + size;
  return nullptr;
}
weak_alias(__memrchr, memrchr);

weak size_t strcspn(const char *text, const char *set) {
  size_t count = strlen(set);
  struct Scan scan = {.text = BYTES(text), .atNul = true, .byteCount = sizeof scan.bytes};
  if (count <= sizeof scan.bytes) {
    for (size_t each = 0; each < count; ++each)
      scan.bytes = scan.bytes << 8 | BYTES(set)[each];
    return firstStop(&scan, SIZE_MAX);
  }
  bool stops[UCHAR_MAX + 1] = {};
  for (size_t each = 0; each <= count; ++each)
    stops[BYTES(set)[each]] = true;
  size_t length = 0;
  while (!stops[BYTES(text)[length]])
    ++length;
  return length;
}

INLINE int compare(struct Scan scan, const void *left, const void *right, size_t limit) {
  scan.text = left;
  scan.other = right;
  scan.atDifference = true;
  // Most comparisons end at once.
  size_t index = !limit || stopsAt(&scan, 0) ? 0 : firstStop(&scan, limit);
  return index < limit ? orderAt(&scan, index) : 0;
}

weak int memcmp(const void *left, const void *right, size_t size) {
  return compare((struct Scan){}, left, right, size);
}

weak int strcmp(const char *left, const char *right) {
  return compare((struct Scan){.atNul = true}, left, right, SIZE_MAX);
}

weak int strncmp(const char *left, const char *right, size_t limit) {
  return compare((struct Scan){.atNul = true}, left, right, limit);
}

weak int strncasecmp(const char *left, const char *right, size_t limit) {
  return compare((struct Scan){.atNul = true, .ignoringCase = true}, left, right, limit);
}

weak int strcasecmp(const char *left, const char *right) {
  return compare((struct Scan){.atNul = true, .ignoringCase = true}, left, right, SIZE_MAX);
}

// Every locale has the cases of ASCII.
weak int strncasecmp_l(const char *left, const char *right, size_t limit, locale_t locale) {
  return strncasecmp(left, right, limit);
}

weak int strcasecmp_l(const char *left, const char *right, locale_t locale) {
  return strcasecmp(left, right);
}
