// A minimal harness for tests that run inside a sandbox, in C or C++.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                                                 \
  ((__VA_ARGS__)                                                                                   \
       ? (void)0                                                                                   \
       : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__), exit(1)))

struct Test {
  const char *name;
  void (*body)(void);
  struct Test *next;
};

/// Adds a test for check.c's `main` to run.
void addTest(struct Test *test);

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    static struct Test test = {#name, name, NULL};                                                 \
    addTest(&test);                                                                                \
  }                                                                                                \
  static void name(void)

/// Hides a value from the optimiser, so that the library really runs.
#define OPAQUE(value)                                                                              \
  ({                                                                                               \
    __typeof__((value) + 0) volatile hidden = (value);                                             \
    hidden;                                                                                        \
  })
