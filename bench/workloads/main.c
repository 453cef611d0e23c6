// `WORKLOAD ROW RUNS <corpus` prints the row's result, and its fastest run in nanoseconds.
//
// With no RUNS, it runs one slice for each line of input, and answers with the slice's nanoseconds
// and whether that ended a run. The result comes when the input ends.
#include "workload.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

static bool isSliced;
static long long sliceStart;

/// Processor time, which leaves out the turns that other processes take.
static long long nanoseconds(void) {
  struct timespec now;
#ifdef __wasi__
  REQUIRE(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
#else
  REQUIRE(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) == 0);
#endif
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/// The harness counts the instructions of this function by its name.
static __attribute__((noinline, disable_tail_calls)) void runOnce(const Row *row) { row->run(); }

static bool beginSlice(void) {
  const bool isWanted = getchar() == '\n';
  sliceStart = nanoseconds();
  return isWanted;
}

static void reportSlice(bool endsRun) {
  printf("%lld %d\n", nanoseconds() - sliceStart, endsRun);
  fflush(stdout);
}

void endSlice(void) {
  if (isSliced) {
    reportSlice(false);
    REQUIRE(beginSlice());
  }
}

static void serveSlices(const Row *row) {
  for (isSliced = true; beginSlice(); reportSlice(true))
    runOnce(row);
  isSliced = false;
  printf("%llx\n", row->result());
}

static void timeRuns(const Row *row, long runs) {
  long long fastest = LLONG_MAX;
  for (long i = 0; i < runs; i++) {
    long long start = nanoseconds();
    runOnce(row);
    long long elapsed = nanoseconds() - start;
    fastest = elapsed < fastest ? elapsed : fastest;
  }
  printf("%llx %lld\n", row->result(), fastest);
}

int main(int argc, char **argv) {
  long runs = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  for (const Row *row = kRows; (argc == 2 || runs > 0) && row->name; row++) {
    if (strcmp(row->name, argv[1]) == 0) {
      row->prepare();
      if (argc == 2)
        serveSlices(row);
      else
        timeRuns(row, runs);
      return 0;
    }
  }
  fprintf(stderr, "usage: %s ROW [RUNS] <corpus\nrows:", argv[0]);
  for (const Row *row = kRows; row->name; row++)
    fprintf(stderr, " %s", row->name);
  fputc('\n', stderr);
  return 2;
}
