// The quick printf, strtod and strstr agree with musl's, which they stand in front of.
#include "check.h"

#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

int __musl_vsnprintf(char *, size_t, const char *, va_list);
double __musl_strtod(const char *, char **);
float __musl_strtof(const char *, char **);
char *__musl_strstr(const char *, const char *);

enum { ROUNDS = 20000 };

static uint64_t draw(void) {
  static uint64_t state = 1;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

#define ONE_OF(...)                                                                                \
  ({                                                                                               \
    static const char *const choices[] = {__VA_ARGS__};                                            \
    choices[draw() % (sizeof choices / sizeof *choices)];                                          \
  })

static void checkFormat(const char *format, ...) {
  char expected[500], actual[500];
  size_t size = draw() % 4 ? sizeof actual : draw() % 12;
  memset(expected, '?', sizeof expected);
  memset(actual, '?', sizeof actual);
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  int wanted = __musl_vsnprintf(expected, size, format, arguments);
  int count = vsnprintf(actual, size, format, again);
  va_end(again);
  va_end(arguments);
  if (count != wanted || (count >= 0 && memcmp(expected, actual, sizeof actual) != 0)) {
    fprintf(stderr, "%s gave %.80s, not %.80s\n", format, actual, expected);
    exit(1);
  }
}

/// With random flags, and a width and a precision that are arguments.
static const char *formatFor(const char *conversion) {
  static char format[32];
  char *next = stpcpy(format, ONE_OF("%", "a%", "%%%", "ab%%c%"));
  for (const char *flag = " #+-0'"; *flag; ++flag)
    if (draw() % 4 == 0)
      *next++ = *flag;
  strcpy(stpcpy(stpcpy(next, "*.*"), conversion), ONE_OF("", "z", "%%"));
  return format;
}

static int width(void) { return draw() % 2 ? 0 : (int)(draw() % 60) - 30; }
static int precision(void) { return (int)(draw() % 32) - 2; }

/// Short fractions give ties, and numbers just below a power of ten give carries.
static double real(void) {
  double sign = draw() % 2 ? 1 : -1;
  switch (draw() % 5) {
  case 0:
    return __builtin_bit_cast(double, draw());
  case 1:
    return sign * ldexp((double)(draw() % 1000), -(int)(draw() % 12));
  case 2:
    return sign * pow(10, (double)(draw() % 60) - 25) * (1 - ldexp(1, -(int)(draw() % 56)));
  default:
    return sign * ldexp((double)draw(), (int)(draw() % 240) - 170);
  }
}

TEST(integersAndStringsAreFormattedAsMuslDoes) {
  for (int round = 0; round < ROUNDS; ++round) {
    uint64_t value = draw() >> draw() % 64;
    checkFormat(formatFor(ONE_OF("d", "i", "u", "o", "x", "X", "hd", "hu", "hhd", "hhx", "c")),
                width(), precision(), (int)value);
    checkFormat(formatFor(ONE_OF("ld", "lld", "lu", "llo", "zx", "jd", "tX")), width(), precision(),
                draw() % 2 ? value : -value);
    checkFormat(formatFor("s"), width(), precision(), ONE_OF("", "word", "several words", NULL));
  }
  checkFormat("%ld %d %12.3s|%-5c|%.d|%#.0o", LONG_MIN, INT_MIN, "abcdef", 'x', 0, 0);
}

TEST(realsAreFormattedAsMuslDoes) {
  for (int round = 0; round < 2 * ROUNDS; ++round)
    checkFormat(formatFor(ONE_OF("e", "E", "f", "lf", "g", "G", "g")), width(), precision(),
                real());
  checkFormat("%f %g %e %F %g %.0f %.0f", 0.0, -0.0, 0.0, INFINITY, NAN, 0.5, 1.5);
  CHECK(fesetround(FE_UPWARD) == 0);
  checkFormat("%.1f %.1f", 0.21, -0.29);
  CHECK(fesetround(FE_TONEAREST) == 0);
}

TEST(rareAndWrongFormatsAreLeftToMusl) {
  int count = 0;
  checkFormat("%d %a %-9.2Lf %p %s", 1, 0.75, 2.5L, &count, "end");
  checkFormat("%d%n %ls %lc %m", 123, &count, L"wide", L'c');
  checkFormat("x%2$s %1$*3$d", 5, "first", 4);
  for (int round = 0; round < 50; ++round)
    checkFormat(ONE_OF("%", "a%y", "%Ld", "%hf", "%5", "%99999999999d", "%.99999999999d"), 1);
  CHECK(count == 3);
  errno = 0;
  CHECK(snprintf(NULL, 0, OPAQUE("%*d%d"), INT_MAX, 1, 2) == -1 && errno == EOVERFLOW);
}

TEST(aStreamGetsShortAndLongLinesWhole) {
  char *text;
  size_t size, expected = 0;
  FILE *stream = open_memstream(&text, &size);
  for (int length = 500; length < 520; expected += length++)
    CHECK(fprintf(stream, "%0*d", length, 7) == length);
  CHECK(fclose(stream) == 0 && size == expected && strlen(text) == size && text[size - 1] == '7');
  CHECK(fprintf(stdin, "%d", 1) == -1);
  clearerr(stdin);
  free(text);
}

static void checkNumber(const char *source) {
  char *text = strdup(source), *expectedEnd, *end;
  double expected = __musl_strtod(text, &expectedEnd), actual = strtod(text, &end);
  CHECK(__builtin_bit_cast(long, actual) == __builtin_bit_cast(long, expected));
  CHECK(end == expectedEnd);
  float narrow = __musl_strtof(text, NULL);
  CHECK(__builtin_bit_cast(int, strtof(text, &end)) == __builtin_bit_cast(int, narrow));
  CHECK(end == expectedEnd);
  free(text);
}

TEST(numbersAreReadAsMuslDoes) {
  for (int round = 0; round < ROUNDS; ++round) {
    char text[400];
    CHECK(fesetround(round % 8 < 5 ? FE_TONEAREST : round % 4 * FE_DOWNWARD) == 0);
    snprintf(text, sizeof text, ONE_OF("%.*e", "%.*f", "%.*g"), (int)(draw() % 21), real());
    checkNumber(text);
    // Halfway between two doubles, or next to that.
    snprintf(text, sizeof text, "%lu", ((draw() >> 11 | 1UL << 53 | 1) << draw() % 9) + draw() % 2);
    checkNumber(text);
    snprintf(text, sizeof text, "%s%s%s%s", ONE_OF("", " ", "+", "\t-", "--"),
             ONE_OF("", "0", "00012", "0x", "inf"), ONE_OF("", ".", ".50", ".0", "1p"),
             ONE_OF("", "e", "e+", "E-3", "e27", "e-28x", "e99999999999999999999", "x"));
    checkNumber(text);
  }
  CHECK(fesetround(FE_TONEAREST) == 0);
}

static char *word(size_t length, unsigned letters) {
  char *text = calloc(length + 1, 1);
  while (length--)
    text[length] = (char)('a' + (draw() % 4 ? 0 : draw() % letters));
  return text;
}

TEST(stringsAreFoundWhereMuslFindsThem) {
  for (int round = 0; round < ROUNDS / 4; ++round) {
    char *text = word(draw() % (round % 16 ? 200 : 9000), 2 + round % 5);
    char *wanted = word(draw() % 24, 2 + round % 5);
    CHECK(strstr(text, wanted) == __musl_strstr(text, wanted));
    free(wanted);
    free(text);
  }
}
