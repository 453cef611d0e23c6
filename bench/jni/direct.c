// Works on Java's memory in place.
#include "job.h"

size_t dispatch(const Job *job) { return perform(job); }
