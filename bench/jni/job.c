#include "job.h"

#include "multiply.h"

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
  }
  return 0;
}
