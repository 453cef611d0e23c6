// Looks for two bytes of the string at once, many places at a time. musl's search is slower, but
// never quadratic, so it takes over where those bytes keep turning up in vain.
#include <string.h>

#include "scan.h"

char *__musl_strstr(const char *, const char *);

/// Zero in each lane where the text ends, or has `first` and, `distance` further on, `other`.
INLINE __m128i candidates(__m128i here, __m128i further, __m128i first, __m128i other) {
  return _mm_min_epu8(here,
                      _mm_or_si128(_mm_xor_si128(here, first), _mm_xor_si128(further, other)));
}

/// The first place from `text` on where it ends or the string may start. That has `distance` bytes
/// after its first.
INLINE const unsigned char *nextCandidate(const unsigned char *text, const unsigned char *wanted,
                                          size_t distance) {
  const unsigned char start = wanted[0];
  const __m128i first = _mm_set1_epi8((char)start), other = _mm_set1_epi8((char)wanted[distance]);
  while (true) {
    size_t span = safeToRead(text);
    for (; span >= 2 * BLOCK + distance; span -= 2 * BLOCK, text += 2 * BLOCK) {
      __m128i low = blockAt(text), high = blockAt(text + BLOCK);
      low = candidates(low, blockAt(text + distance), first, other);
      high = candidates(high, blockAt(text + distance + BLOCK), first, other);
      if (zeroesIn(_mm_min_epu8(low, high)))
        return text + __builtin_ctzl(zeroesIn(low) | zeroesIn(high) << BLOCK);
    }
    // With nothing left to read, this is the fault.
    for (const unsigned char *end = text + (span ?: 1); text != end; ++text)
      if (*text == start || !*text)
        return text;
  }
}

weak char *strstr(const char *text, const char *wanted) {
  enum { FREE_COMPARISONS = 256 };
  if (!wanted[0] || !wanted[1])
    return wanted[0] ? strchr(text, wanted[0]) : (char *)text;
  size_t distance = strnlen(wanted, BLOCK) - 1;
  size_t comparisons = 0;
  for (const char *next = text;; ++next) {
    next = (const char *)nextCandidate((const void *)next, (const void *)wanted, distance);
    size_t same = 0;
    while (wanted[same] && next[same] == wanted[same])
      ++same;
    if (!wanted[same])
      return (char *)next;
    if (!next[same])
      return nullptr;
    comparisons += same;
    if (comparisons > (size_t)(next - text) + FREE_COMPARISONS)
      return __musl_strstr(next, wanted);
  }
}
