// A program made of named cases. With no argument it lists them, each with the outcome that it
// expects; with one it runs that case.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Case {
  const char *name;
  const char *outcome;
  void (*run)(void);
};

// These and `main` are weak, so that the files of one program share them.
__attribute__((weak)) struct Case cases[128];
__attribute__((weak)) int caseCount;

/// `outcome` is OK, or the kind of fault.
#define CASE(name, outcome)                                                                        \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    const struct Case added = {#name, #outcome, name};                                             \
    cases[caseCount++] = added;                                                                    \
  }                                                                                                \
  static void name(void)

#define EXPECT(condition)                                                                          \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

#define OPAQUE __attribute__((noinline))

__attribute__((weak)) int main(int argc, char **argv) {
  for (int index = 0; index < caseCount; index++) {
    if (argc == 1) {
      printf("%s %s\n", cases[index].name, cases[index].outcome);
    } else if (strcmp(argv[1], cases[index].name) == 0) {
      cases[index].run();
      return 0;
    }
  }
  return argc == 1 ? 0 : 2;
}
