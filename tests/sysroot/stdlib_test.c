// Memory, sorting, numbers, formatting and time.
#include "check.h"

#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <search.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

TEST(callocZeroesMemoryThatHasBeenUsed) {
  for (size_t size = 1; size < 1 << 18; size += 1 + size / 3) {
    free(OPAQUE((char *)memset(malloc(size), 1, size)));
    char *block = OPAQUE((char *)calloc(size, 1));
    CHECK(!memchr(block, 1, size));
    free(block);
  }
}

TEST(failedAllocationsSetErrnoAndKeepTheOldBlock) {
  char *block = strdup("kept");
  errno = 0;
  CHECK(!OPAQUE((char *)malloc(OPAQUE(SIZE_MAX / 2))) && errno == ENOMEM);
  errno = 0;
  CHECK(!OPAQUE((char *)calloc(OPAQUE(SIZE_MAX / 2 + 2), 2)) && errno == ENOMEM);
  CHECK(!OPAQUE((char *)realloc(block, OPAQUE(SIZE_MAX / 2))) && strcmp(block, "kept") == 0);
  free(block);
}

TEST(reallocKeepsPointers) {
  char **list = calloc(1, sizeof *list);
  CHECK(!list[0]);
  list[0] = "first";
  char **grown = realloc(list, 100000);
  CHECK(strcmp(OPAQUE(grown)[0], "first") == 0 && malloc_usable_size(grown) >= 100000);
  free(grown);
}

TEST(alignedAllocationsAreAligned) {
  for (size_t alignment = 8; alignment <= 65536; alignment *= 2) {
    void *block = NULL;
    CHECK(posix_memalign(&block, alignment, 100) == 0 && OPAQUE((uintptr_t)block) % alignment == 0);
    free(block);
  }
  void *block = NULL;
  CHECK(posix_memalign(&block, OPAQUE(24), 100) == EINVAL);
}

static int byFirstPointee(const void *left, const void *right) {
  return **(int *const *)left / 8 - **(int *const *)right / 8;
}

TEST(qsortIsStableAndKeepsPointersAtEveryWidth) {
  enum { COUNT = 300 };
  static int keys[COUNT];
  for (int index = 0; index < COUNT; ++index)
    keys[index] = index * 77 % COUNT;
  for (size_t words = 1; words < 50; words = words * 3 / 2 + 1) {
    int **rows = malloc(COUNT * words * sizeof *rows);
    for (size_t cell = 0; cell < COUNT * words; ++cell)
      rows[cell] = &keys[cell / words];
    qsort(rows, COUNT, words * sizeof *rows, byFirstPointee);
    for (size_t row = 1; row < COUNT; ++row) {
      int *before = rows[row * words - 1], *after = rows[row * words];
      CHECK(*before / 8 < *after / 8 || (*before / 8 == *after / 8 && before < after));
    }
    free(rows);
  }
}

static int byBytes(const void *left, const void *right, void *width) {
  return memcmp(left, right, *(size_t *)width);
}

TEST(qsortOrdersNarrowElements) {
  const char *expected[] = {"aaabbcddeffh", "abbadceffahd", "abadcefabhdf", "badcefabhdfa"};
  for (size_t width = 1; width <= 4; ++width) {
    char text[] = "hdfabadcefab";
    qsort_r(text, 12 / width, width, byBytes, &width);
    CHECK(strcmp(text, expected[width - 1]) == 0);
  }
}

static int byText(const void *left, const void *right) { return strcmp(left, right); }

TEST(searchTablesHoldPointers) {
  char *words[] = {"tag", "seal", "gate", "bounds"};
  void *root = NULL;
  CHECK(hcreate(2 * 4));
  for (size_t index = 0; index < 4; ++index)
    CHECK(tsearch(words[index], &root, byText) && hsearch((ENTRY){words[index], words}, ENTER));
  CHECK(*(char **)tfind("gate", &root, byText) == words[2] && !tfind("key", &root, byText));
  CHECK(strcmp(*(char **)hsearch((ENTRY){"seal", NULL}, FIND)->data, "tag") == 0);
  hdestroy();
}

TEST(randomNumbersAreGlibcs) {
  CHECK(rand() == 1804289383 && random() == 846930886);
  srand(4000000000U);
  CHECK(rand() == 1111130805);
  const long firsts[] = {1250496027, 769798547, 2051258974, 71876166, 472624893};
  static _Alignas(int) char buffers[5][256];
  char *original = initstate(1, buffers[0], 8);
  for (int shape = 0; shape < 5; ++shape) {
    initstate(42, buffers[shape], shape ? 16 << shape : 8);
    CHECK(random() == firsts[shape]);
  }
  setstate(original);
  CHECK(random() == 1380198982);
}

TEST(numbersFormatAndParse) {
  char text[128];
  snprintf(text, sizeof text, "%5.2f|%-4d|%#llx|%.3s|%Lg|%a|%e", OPAQUE(3.14159), -7, 1ULL << 40,
           (char[]){'a', 'b', 'c'}, 1e100L, 0.5, DBL_MIN);
  CHECK(strcmp(text, " 3.14|-7  |0x10000000000|abc|1e+100|0x1p-1|2.225074e-308") == 0);
  CHECK(snprintf(text, 4, "%2$s%1$d", 12345, OPAQUE("n=")) == 7 && strcmp(text, "n=1") == 0);
  CHECK(snprintf(NULL, 0, "%.300f", OPAQUE(DBL_MAX)) == 610);

  char *end = NULL, word[4], *allocated = NULL;
  int hexadecimal = 0;
  CHECK(strtod(OPAQUE("0.1e"), &end) == 0.1 && strcmp(end, "e") == 0);
  CHECK(strtol(OPAQUE("99999999999999999999"), NULL, 10) == LONG_MAX && errno == ERANGE);
  CHECK(wcstod(L"2.5", NULL) == 2.5);
  CHECK(sscanf("ff abc rest", "%x %3[a-c] %ms", &hexadecimal, word, &allocated) == 3);
  CHECK(hexadecimal == 255 && strcmp(word, "abc") == 0 && strcmp(allocated, "rest") == 0);
  free(allocated);
}

static int isClose(long double value, long double expected) {
  return fabsl(value - expected) <= 1e-15L * fabsl(expected);
}

TEST(mathematicsWorksAtEachPrecision) {
  CHECK(sqrt(OPAQUE(2.0)) == M_SQRT2 && sqrtf(OPAQUE(9.0F)) == 3 && isnan(sqrt(OPAQUE(-1.0))));
  CHECK(floor(OPAQUE(-2.5)) == -3 && round(OPAQUE(2.5)) == 3 && lrint(OPAQUE(2.5)) == 2);
  CHECK(fmod(OPAQUE(7.5), 2) == 1.5 && pow(OPAQUE(2.0), OPAQUE(10.0)) == 1024);
  CHECK(fma(OPAQUE(0x1.0000001p0), 0x1.0000001p0, -0x1.0000002p0) == 0x1p-56);
  CHECK(ilogb(OPAQUE(1024.0)) == 10 && nearbyint(OPAQUE(3.5)) == 4);
  CHECK(isClose(sin(OPAQUE(1e22)), -0.8522008497671888) && isClose(tgamma(OPAQUE(6.0)), 120));
  CHECK(isClose(logl(expl(OPAQUE(3.0L))), 3) && isClose(4 * atanl(OPAQUE(1.0L)), M_PI));
  CHECK(isClose(exp10(OPAQUE(0.5)), sqrt(10)));
}

TEST(complexArithmeticKeepsInfinitiesAndRange) {
  CHECK(OPAQUE(CMPLX(-5, 10)) / OPAQUE(CMPLX(1, 2)) == CMPLX(3, 4));
  CHECK(OPAQUE(CMPLX(1e308, 1e308)) / OPAQUE(CMPLX(1e308, 1e308)) == 1);
  CHECK(OPAQUE(CMPLXL(0x1p16000L, 0)) / OPAQUE(CMPLXL(0, 0x1p16000L)) == -I);
  CHECK(OPAQUE(CMPLXF(1, 1)) / OPAQUE(CMPLXF(INFINITY, NAN)) == 0);
  CHECK(isinf(cabs(OPAQUE(CMPLX(1, 1)) / OPAQUE(CMPLX(0, 0)))));
  CHECK(isinf(cabs(OPAQUE(CMPLX(INFINITY, NAN)) * OPAQUE(CMPLX(1, 1)))));
  CHECK(csqrt(OPAQUE(CMPLX(-4, 0))) == 2 * I);
}

TEST(roundingModesAndFlagsTakeEffect) {
  volatile double one = 1, three = 3, zero = 0;
  CHECK(fesetround(FE_UPWARD) == 0 && fegetround() == FE_UPWARD);
  volatile double above = one / three;
  CHECK(fesetenv(FE_DFL_ENV) == 0 && fegetround() == FE_TONEAREST && above > one / three);
  CHECK(feclearexcept(FE_ALL_EXCEPT) == 0 && !fetestexcept(FE_DIVBYZERO));
  above = one / zero;
  CHECK(fetestexcept(FE_DIVBYZERO));
}

TEST(calendarsFollowTheTimeZone) {
  CHECK(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1) == 0);
  tzset();
  const time_t moment = 1500000000;
  struct tm parts;
  char text[64];
  strftime(text, sizeof text, "%a %F %T %Z", localtime_r(&moment, &parts));
  CHECK(strcmp(text, "Fri 2017-07-14 04:40:00 CEST") == 0 && mktime(&parts) == moment);
  CHECK(unsetenv("TZ") == 0 && !getenv("TZ") && time(NULL) > moment);
}
