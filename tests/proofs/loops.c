// Loops that cheri-cc versions: one test in front stands for the checks of every iteration.
// Most are volatile, since a vectorised loop is several loops and takes that much longer to prove.
#include <stddef.h>

void Java_vectorised(int *p, int n) {
  for (int i = 0; i < n; i++)
    p[i] += 1;
}

void Java_up32(volatile int *p, int n) {
  for (int i = 0; i < n; i++)
    p[i] = 0;
}

void Java_up64(volatile char *p, size_t from, size_t to) {
  for (size_t i = from; i < to; i++)
    p[i] = 0;
}

void Java_down32(volatile short *p, int n) {
  for (int i = n - 1; i >= 0; i--)
    p[i] = 0;
}

void Java_down64(volatile int *p, size_t n) {
  while (n-- > 0)
    p[n] = 0;
}

void Java_wrapping(volatile char *p, unsigned from, unsigned n) {
  for (unsigned i = 0; i < n; i++)
    p[from + i] = 0;
}

void Java_pointer(volatile char *p, size_t n) {
  for (const volatile char *end = p + n; p != end; p++)
    *p = 0;
}

void Java_strided(volatile int *p, long n) {
  for (long i = 0; i < n; i++)
    p[3 * i] = 0;
}

void Java_anyStride(volatile char *p, long n, long stride) {
  for (long i = 0; i < n; i++)
    p[i * stride] = 0;
}

void Java_neighbours(volatile int *to, const volatile int *from, int n) {
  for (int i = 1; i < n; i++)
    to[i] = from[i - 1] + from[i + 1];
}

void Java_masked(volatile int *p, size_t n, size_t mask) {
  for (size_t i = 0; i < n; i++)
    p[(i * i) & mask] = 0;
}

void Java_table(volatile int *counts, const unsigned char *bytes, size_t n) {
  for (size_t i = 0; i < n; i++)
    counts[bytes[i]] = 0;
}

void Java_nested(volatile char *p, size_t rows, size_t columns) {
  for (size_t row = 0; row < rows; row++)
    for (size_t column = 0; column < columns; column++)
      p[(row * 64) + column] = 0;
}
