// WORKLOAD ROW RUNS <corpus: prints the row's result, and its fastest run in nanoseconds.
#include "workload.h"

#include <limits.h>
#include <string.h>
#include <time.h>

static long long nanoseconds(void) {
  struct timespec now;
  REQUIRE(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/// A slow contender stops early, once it has had a warm run.
static void measure(const Row *row, long runs) {
  const long long kPatience = 350000000;
  long long fastest = LLONG_MAX;
  row->prepare();
  long long deadline = nanoseconds() + kPatience;
  for (long i = 0; i < runs && (i < 2 || nanoseconds() < deadline); i++) {
    long long start = nanoseconds();
    row->run();
    long long elapsed = nanoseconds() - start;
    fastest = elapsed < fastest ? elapsed : fastest;
  }
  printf("%llx %lld\n", row->result(), fastest);
}

int main(int argc, char **argv) {
  long runs = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  for (const Row *row = kRows; runs > 0 && row->name; row++) {
    if (strcmp(row->name, argv[1]) == 0) {
      measure(row, runs);
      return 0;
    }
  }
  fprintf(stderr, "usage: %s ROW RUNS <corpus\nrows:", argv[0]);
  for (const Row *row = kRows; row->name; row++)
    fprintf(stderr, " %s", row->name);
  fputc('\n', stderr);
  return 2;
}
