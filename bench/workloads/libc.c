// Functions of the C library: the sandbox's own against the system's.
#include "workload.h"

#include <string.h>

enum { kCalls = 10000, kInputSize = 2 << 20, kNumberSize = 32 };

static unsigned long long digest;
static unsigned long long digested(void) { return digest; }

static void prepareNothing(void) {}

static void formatIntegers(void) {
  uint64_t random = 1;
  digest = 0;
  for (int i = 0; i < kCalls; i++) {
    char text[80];
    int size = snprintf(text, sizeof text, "%s %d: %08x", "item", i, nextRandom(&random));
    digest = digest * 31 + size + text[size - 1];
  }
}

static void formatReals(void) {
  uint64_t random = 1;
  digest = 0;
  for (int i = 0; i < kCalls; i++) {
    char text[80];
    double value = nextRandom(&random) / 977.0;
    int size = snprintf(text, sizeof text, "%.3f %.17g", value, value);
    digest = digest * 31 + size + text[size - 1];
  }
}

static char numbers[kCalls][kNumberSize];

static void writeNumbers(void) {
  uint64_t random = 1;
  for (int i = 0; i < kCalls; i++)
    snprintf(numbers[i], kNumberSize, "%.*g", 3 + i % 15, nextRandom(&random) / 977.0);
}

static void parseReals(void) {
  digest = 0;
  for (int i = 0; i < kCalls; i++) {
    double value = strtod(numbers[i], NULL);
    digest = digest * 31 + hashBytes(&value, 2);
  }
}

static char *text;

static void readText(void) {
  text = (char *)readInput(kInputSize).data;
  text[kInputSize - 1] = '\0';
}

static void search(void) {
  static const char *const kNeedles[] = {"if(", "return", "sqlite3_mutex_leave", "no such words"};
  digest = 0;
  for (size_t i = 0; i < sizeof kNeedles / sizeof *kNeedles; i++)
    for (const char *found = text; (found = strstr(found, kNeedles[i])); found++)
      digest += found - text;
}

const Row kRows[] = {{"snprintf", prepareNothing, formatIntegers, digested},
                     {"snprintf-real", prepareNothing, formatReals, digested},
                     {"strtod", writeNumbers, parseReals, digested},
                     {"strstr", readText, search, digested},
                     {0}};
