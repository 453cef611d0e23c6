// Runs every test, or with an argument only those whose names contain it.
#include "check.h"

#include <string.h>

static struct Test *first, **last = &first;

void addTest(struct Test *test) {
  *last = test;
  last = &test->next;
}

int main(int count, char **arguments) {
  int passed = 0;
  for (const struct Test *test = first; test; test = test->next) {
    if (count > 1 && !strstr(test->name, arguments[1]))
      continue;
    fprintf(stderr, "%s\n", test->name);
    test->body();
    ++passed;
  }
  printf("%d passed\n", passed);
  return passed ? 0 : 1;
}
