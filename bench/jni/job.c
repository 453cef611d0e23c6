#include "job.h"

#include "multiply.h"

#include <string.h>
#include <zlib.h>

size_t perform(const Job *job) {
  Span input = job->inputs[0];
  uLongf size = job->output.size;
  switch (job->operation) {
  case kMultiply:
    multiply(input.data, job->inputs[1].data, job->output.data, job->side);
    return size;
  case kDeflate:
    return compress(job->output.data, &size, input.data, input.size) == Z_OK ? size : 0;
  case kInflate:
    return uncompress(job->output.data, &size, input.data, input.size) == Z_OK ? size : 0;
  case kNothing:
    break;
  }
  return 0;
}

Job copyInto(char *arena, const Job *job) {
  Job copy = *job;
  for (int i = 0; i < 2 && job->inputs[i].data; i++) {
    copy.inputs[i].data = memcpy(arena, job->inputs[i].data, job->inputs[i].size);
    arena += (job->inputs[i].size + 63) / 64 * 64;
  }
  copy.output.data = arena;
  return copy;
}
