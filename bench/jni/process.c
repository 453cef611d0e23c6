// Hands the job to a helper process through shared memory, and sleeps until it answers.
#include "job.h"
#include "support.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *arena;
static int requests[2], replies[2];

/// Serves until the JVM closes its end of the pipe.
static _Noreturn void serve(void) {
  close(requests[1]);
  Job job;
  while (read(requests[0], &job, sizeof job) == sizeof job) {
    size_t size = perform(&job);
    if (write(replies[1], &size, sizeof size) != sizeof size)
      break;
  }
  _exit(0);
}

static void startHelper(void) {
  arena = mmap(NULL, kArenaSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(arena != MAP_FAILED && pipe(requests) == 0 && pipe(replies) == 0);
  pid_t helper = fork();
  REQUIRE(helper >= 0);
  if (helper == 0)
    serve();
  close(replies[1]);
}

size_t dispatch(const Job *job) {
  if (!arena)
    startHelper();
  Job copy = copyInto(arena, job);
  size_t size;
  REQUIRE(write(requests[1], &copy, sizeof copy) == sizeof copy);
  REQUIRE(read(replies[0], &size, sizeof size) == sizeof size);
  if (size)
    memcpy(job->output.data, copy.output.data, size);
  return size;
}
