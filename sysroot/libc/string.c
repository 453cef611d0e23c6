// The string functions that musl runs a word at a time, which would read past exact bounds.
//
// These read 16 bytes at once only where the capability allows it, and a byte at a time after that.
// So they fault exactly when a plain byte loop would. They are weak, since programs bring their
// own.
#include <cheri/builtins.h>
#include <emmintrin.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/// Where a scan stops. These combine.
enum Stop { AT_NUL = 1, AT_BYTE = 2, AT_DIFFERENCE = 4 };

struct Scan {
  unsigned stops;
  const unsigned char *text;
  /// For `AT_DIFFERENCE`.
  const unsigned char *other;
  /// For `AT_BYTE`.
  unsigned char byte;
};

INLINE size_t least(size_t a, size_t b) { return a < b ? a : b; }

/// A mapping's next page can lie within its bounds and yet past the end of its file.
INLINE size_t safeToRead(const unsigned char *at) {
  return least(__cheri_readable(at), PAGESIZE - (uintptr_t)at % PAGESIZE);
}

INLINE bool stopsAt(struct Scan scan, size_t index) {
  unsigned char found = scan.text[index];
  return (scan.stops & AT_DIFFERENCE && found != scan.other[index]) ||
         (scan.stops & AT_BYTE && found == scan.byte) || (scan.stops & AT_NUL && !found);
}

INLINE unsigned equalBytes(__m128i a, __m128i b) { return _mm_movemask_epi8(_mm_cmpeq_epi8(a, b)); }

/// One bit for each of the 16 bytes from `index` at which the scan stops.
INLINE unsigned stopsInBlock(struct Scan scan, size_t index) {
  __m128i block = _mm_loadu_si128((const void *)(scan.text + index));
  unsigned stops = 0;
  if (scan.stops & AT_DIFFERENCE)
    stops |= equalBytes(block, _mm_loadu_si128((const void *)(scan.other + index))) ^ 0xffff;
  if (scan.stops & AT_BYTE)
    stops |= equalBytes(block, _mm_set1_epi8(scan.byte));
  if (scan.stops & AT_NUL)
    stops |= equalBytes(block, _mm_setzero_si128());
  return stops;
}

/// The first index at which the scan stops, or else `limit`.
INLINE size_t run(struct Scan scan, size_t limit) {
  enum { BLOCK = sizeof(__m128i) };
  size_t index = 0;
  while (index < limit) {
    size_t span = safeToRead(scan.text + index);
    if (scan.stops & AT_DIFFERENCE)
      span = least(span, safeToRead(scan.other + index));
    // With nothing left to read, one more byte is the fault.
    size_t safeEnd = index + (span ? span : 1);
    size_t end = least(safeEnd, limit);
    for (; index < end && index + BLOCK <= safeEnd; index += BLOCK) {
      unsigned stops = stopsInBlock(scan, index);
      if (stops)
        return least(index + __builtin_ctz(stops), limit);
    }
    for (; index < end; ++index)
      if (stopsAt(scan, index))
        return index;
  }
  return limit;
}

INLINE size_t find(unsigned stops, const void *text, int byte, size_t limit) {
  return run((struct Scan){.stops = stops, .text = text, .byte = byte}, limit);
}

INLINE int compare(unsigned stops, const void *left, const void *right, size_t limit) {
  struct Scan scan = {.stops = stops | AT_DIFFERENCE, .text = left, .other = right};
  if (!limit)
    return 0;
  // Most comparisons end at once.
  size_t index = stopsAt(scan, 0) ? 0 : run(scan, limit);
  return index == limit ? 0 : scan.text[index] - scan.other[index];
}

weak size_t strlen(const char *text) { return find(AT_NUL, text, 0, SIZE_MAX); }

weak void *memchr(const void *bytes, int byte, size_t size) {
  size_t index = find(AT_BYTE, bytes, byte, size);
  return index == size ? nullptr : (char *)bytes + index;
}

char *__strchrnul(const char *text, int byte) {
  return (char *)text + find(AT_BYTE | AT_NUL, text, byte, SIZE_MAX);
}
weak_alias(__strchrnul, strchrnul);

weak int memcmp(const void *left, const void *right, size_t size) {
  return compare(0, left, right, size);
}

weak int strcmp(const char *left, const char *right) {
  return compare(AT_NUL, left, right, SIZE_MAX);
}

weak int strncmp(const char *left, const char *right, size_t limit) {
  return compare(AT_NUL, left, right, limit);
}
