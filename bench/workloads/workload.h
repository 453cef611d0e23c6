// A workload is a program with a few rows, each one thing to time. main.c runs one of them.
#pragma once

#include "support.h"

typedef struct {
  const char *name;
  /// Untimed, once.
  void (*prepare)(void);
  void (*run)(void);
  /// Untimed, after the last run. Every contender must give the same.
  unsigned long long (*result)(void);
} Row;

/// A long run calls this every few milliseconds, so that contenders can take turns within it.
void endSlice(void);

/// Ends with a row that has no name.
extern const Row kRows[];
