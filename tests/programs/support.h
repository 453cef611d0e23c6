// What the test programs and the benchmark workloads share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/// Ends the program, naming the place, unless the condition holds.
#define REQUIRE(condition)                                                                         \
  ((condition)                                                                                     \
       ? (void)0                                                                                   \
       : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

typedef struct {
  unsigned char *data;
  size_t size;
} Bytes;

/// A block of exactly this size, so that a sandbox notices the smallest overrun.
static inline Bytes allocateBytes(size_t size) {
  Bytes bytes = {malloc(size), size};
  REQUIRE(bytes.data);
  return bytes;
}

/// The first `size` bytes of standard input, which must have as many.
static inline Bytes readInput(size_t size) {
  Bytes input = allocateBytes(size);
  REQUIRE(fread(input.data, 1, size, stdin) == size);
  return input;
}

/// FNV-1a.
static inline unsigned long long hashBytes(const void *data, size_t size) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
  return hash;
}

/// The same sequence under every libc.
static inline uint32_t nextRandom(uint64_t *state) {
  *state = *state * 6364136223846793005 + 1442695040888963407;
  return (uint32_t)(*state >> 32);
}
