// Copies in and out: the least that a sandbox which cannot share memory would cost.
#include "job.h"

#include <string.h>

enum { kArenaSize = 1 << 20 };

/// The same job over copies of its inputs, laid out in `arena`, which must have room.
static Job copyInto(char *arena, const Job *job) {
  Job copy = *job;
  for (int i = 0; i < 2 && job->inputs[i].data; i++) {
    copy.inputs[i].data = memcpy(arena, job->inputs[i].data, job->inputs[i].size);
    arena += (job->inputs[i].size + 63) / 64 * 64;
  }
  copy.output.data = arena;
  return copy;
}

size_t dispatch(const Job *job) {
  static _Alignas(64) char arena[kArenaSize];
  Job copy = copyInto(arena, job);
  size_t size = perform(&copy);
  if (size)
    memcpy(job->output.data, copy.output.data, size);
  return size;
}
