#pragma once

#include <stddef.h>

/// Multiplies two square matrices, stored by rows. The arithmetic wraps, as Java's does.
static inline void multiply(const unsigned *left, const unsigned *right, unsigned *product,
                            size_t size) {
  for (size_t row = 0; row < size; row++) {
    unsigned *result = product + row * size;
    for (size_t column = 0; column < size; column++)
      result[column] = 0;
    for (size_t k = 0; k < size; k++) {
      unsigned factor = left[row * size + k];
      for (size_t column = 0; column < size; column++)
        result[column] += factor * right[k * size + column];
    }
  }
}
