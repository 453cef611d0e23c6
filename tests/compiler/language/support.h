// The files of this folder make one program: correct C that leans on the parts of the language
// which the compiler has to rework.
#pragma once

#include "../cases.h"

#include <stdint.h>

/// Keeps a value from the optimiser.
static volatile int one = 1;

static inline int *boxed(int value) {
  int *box = malloc(sizeof *box);
  *box = value;
  return box;
}
