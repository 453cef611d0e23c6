// The ways in which the C++ runtime ends a program. The argument chooses one.
#include <stdexcept>
#include <stdio.h>
#include <string.h>

namespace {

struct Loud {
  ~Loud() { puts("static destroyed"); }
} loud;

[[gnu::noinline]] void fail() { throw std::runtime_error("boom"); }

void promisesNotToThrow() noexcept { fail(); }

int recursive(int depth) {
  static const int value = depth ? 0 : recursive(1);
  return value;
}

} // namespace

int main(int count, char **arguments) {
  const char *ending = count > 1 ? arguments[1] : "";
  if (strcmp(ending, "uncaught") == 0)
    fail();
  if (strcmp(ending, "noexcept") == 0)
    promisesNotToThrow();
  return strcmp(ending, "recursive") == 0 ? recursive(0) : 0;
}
