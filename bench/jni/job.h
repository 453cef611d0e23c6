// The paper's experiments, apart from how their data reaches them. Each of direct.c and copy.c
// defines `dispatch` for one contender.
#pragma once

#include <stddef.h>

typedef enum { kMultiply, kDeflate, kInflate } Operation;

typedef struct {
  void *data;
  size_t size;
} Span;

typedef struct {
  Operation operation;
  /// The side of the matrices.
  size_t side;
  Span inputs[2];
  Span output;
} Job;

/// Does the work, and returns how many bytes of output it wrote.
size_t perform(const Job *job);

/// Gets the job to `perform`.
size_t dispatch(const Job *job);
