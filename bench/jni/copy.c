// Copies in and out: the least that a sandbox which cannot share memory would cost.
#include "job.h"

#include <string.h>

size_t dispatch(const Job *job) {
  static _Alignas(64) char arena[kArenaSize];
  Job copy = copyInto(arena, job);
  size_t size = perform(&copy);
  if (size)
    memcpy(job->output.data, copy.output.data, size);
  return size;
}
