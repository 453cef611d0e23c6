// Finds where a string ends, holds a byte or differs from another, many bytes at a time.
//
// A scan reads ahead only as far as the capability allows. So it faults exactly when, and where, a
// plain byte loop would.
#pragma once

#include <cheri/builtins.h>
#include <emmintrin.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

enum { WORD = sizeof(int), BLOCK = sizeof(__m128i), GROUP = 4 * BLOCK };

/// What a scan stops at. All but the pointers and `bytes` are constants, which fold away.
struct Scan {
  const unsigned char *text;
  bool atNul;
  /// Where `text` differs from `other`.
  bool atDifference;
  bool ignoringCase;
  const unsigned char *other;
  /// At any of the low `byteCount` bytes of `bytes`. An array would keep the structure in memory.
  unsigned byteCount;
  uint32_t bytes;
};

INLINE size_t least(size_t a, size_t b) { return a < b ? a : b; }

/// A mapping's next page can lie within its bounds and yet past the end of its file.
INLINE size_t safeToRead(const unsigned char *at) {
  return least(__cheri_readable(at), PAGESIZE - (uintptr_t)at % PAGESIZE);
}

INLINE int foldByte(const struct Scan *scan, unsigned char byte) {
  return scan->ignoringCase && byte - (unsigned)'A' < 26 ? byte | 0x20 : byte;
}

/// Negative, zero or positive, as `text` is below, the same as or above `other` at `index`.
INLINE int orderAt(const struct Scan *scan, size_t index) {
  return foldByte(scan, scan->text[index]) - foldByte(scan, scan->other[index]);
}

INLINE bool stopsAt(const struct Scan *scan, size_t index) {
  bool stops = scan->atDifference && orderAt(scan, index);
#pragma unroll
  for (unsigned each = 0; each < scan->byteCount; ++each)
    stops |= scan->text[index] == (unsigned char)(scan->bytes >> 8 * each);
  return stops || (scan->atNul && !scan->text[index]);
}

INLINE __m128i foldBlock(const struct Scan *scan, __m128i block) {
  if (!scan->ignoringCase)
    return block;
  __m128i capitals = _mm_cmplt_epi8(_mm_add_epi8(block, _mm_set1_epi8(CHAR_MAX + 1 - 'A')),
                                    _mm_set1_epi8(CHAR_MIN + 26));
  return _mm_or_si128(block, _mm_and_si128(capitals, _mm_set1_epi8(0x20)));
}

/// Zero in each lane where the scan stops, so that the minimum of several combines them.
INLINE __m128i verdicts(const struct Scan *scan, __m128i text, __m128i other) {
  __m128i result = scan->atNul ? text : _mm_set1_epi8(-1);
  if (scan->atDifference)
    result = _mm_and_si128(result, _mm_cmpeq_epi8(foldBlock(scan, text), foldBlock(scan, other)));
#pragma unroll
  for (unsigned each = 0; each < scan->byteCount; ++each)
    result =
        _mm_min_epu8(result, _mm_xor_si128(text, _mm_set1_epi8((char)(scan->bytes >> 8 * each))));
  return result;
}

/// One bit for each lane that is zero.
INLINE uint64_t zeroesIn(__m128i block) {
  return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_setzero_si128()));
}

INLINE __m128i blockAt(const unsigned char *at) { return _mm_loadu_si128((const void *)at); }

INLINE __m128i verdictsAt(const struct Scan *scan, size_t index) {
  __m128i text = blockAt(scan->text + index);
  return verdicts(scan, text, scan->atDifference ? blockAt(scan->other + index) : text);
}

/// Reads all of one string's blocks before the other's, so that they share a check.
INLINE bool stopsInGroup(const struct Scan *scan, size_t index) {
  const unsigned char *text = scan->text + index;
  const unsigned char *other = scan->atDifference ? scan->other + index : text;
  __m128i a = blockAt(text), b = blockAt(text + 16), c = blockAt(text + 32), d = blockAt(text + 48);
  a = verdicts(scan, a, blockAt(other));
  b = verdicts(scan, b, blockAt(other + 16));
  c = verdicts(scan, c, blockAt(other + 32));
  d = verdicts(scan, d, blockAt(other + 48));
  return zeroesIn(_mm_min_epu8(_mm_min_epu8(a, b), _mm_min_epu8(c, d)));
}

// What is left at the end is covered by pieces that overlap, since the end of a loop would be
// mispredicted. These give one bit for each byte from `index` at which the scan stops.

INLINE __m128i bothEnds(const unsigned char *at, size_t size, size_t width) {
  return width == 8 ? _mm_unpacklo_epi64(_mm_loadu_si64(at), _mm_loadu_si64(at + size - 8))
                    : _mm_unpacklo_epi32(_mm_loadu_si32(at), _mm_loadu_si32(at + size - 4));
}

INLINE uint64_t stopsInTwoPieces(const struct Scan *scan, size_t index, size_t size, size_t width) {
  __m128i text = bothEnds(scan->text + index, size, width);
  __m128i other = scan->atDifference ? bothEnds(scan->other + index, size, width) : text;
  uint64_t stops = zeroesIn(verdicts(scan, text, other)), piece = (1 << width) - 1;
  return (stops & piece) | (stops >> width & piece) << (size - width);
}

/// For `WORD` to `BLOCK` bytes.
INLINE uint64_t stopsInShort(const struct Scan *scan, size_t index, size_t size) {
  return size > 8 ? stopsInTwoPieces(scan, index, size, 8) : stopsInTwoPieces(scan, index, size, 4);
}

/// For `BLOCK` bytes or more, of which it reads no more than `GROUP`.
INLINE uint64_t stopsInLong(const struct Scan *scan, size_t index, size_t size) {
  uint64_t stops = 0;
#pragma unroll
  for (size_t piece = 0; piece < GROUP; piece += BLOCK) {
    size_t offset = least(piece, size - BLOCK);
    stops |= zeroesIn(verdictsAt(scan, index + offset)) << offset;
  }
  return stops;
}

INLINE size_t spanAt(const struct Scan *scan, size_t index) {
  size_t span = safeToRead(scan->text + index);
  return scan->atDifference ? least(span, safeToRead(scan->other + index)) : span;
}

/// The first index at which the scan stops, or else one that is not below `limit`.
INLINE size_t firstStop(const struct Scan *scan, size_t limit) {
  // Most scans end within one block, and should not pay for copying their bounds as a loop does.
  size_t head = least(spanAt(scan, 0), BLOCK);
  if (limit && head >= WORD) {
    uint64_t stops = head == BLOCK ? zeroesIn(verdictsAt(scan, 0)) : stopsInShort(scan, 0, head);
    if (stops)
      return __builtin_ctzl(stops);
    if (limit <= head)
      return head;
  }
  size_t index = 0;
  while (index < limit) {
    size_t span = spanAt(scan, index);
    size_t end = index + span;
    if (span >= BLOCK) {
      uint64_t stops = zeroesIn(verdictsAt(scan, index));
      if (stops)
        return index + __builtin_ctzl(stops);
      index = least(index + BLOCK, end - BLOCK);
      while (index + GROUP + BLOCK <= least(end, limit) && !stopsInGroup(scan, index))
        index += GROUP;
      stops = index < limit ? stopsInLong(scan, index, end - index) : 0;
      if (stops)
        return index + __builtin_ctzl(stops);
      index = least(index + GROUP, end);
    } else if (span >= WORD) {
      uint64_t stops = stopsInShort(scan, index, span);
      if (stops)
        return index + __builtin_ctzl(stops);
      index = end;
    } else {
      // With nothing left to read, this is the fault.
      if (stopsAt(scan, index))
        return index;
      ++index;
    }
  }
  return index;
}
