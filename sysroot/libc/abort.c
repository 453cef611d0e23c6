// The faults that sandboxed code brings on itself, each with its reason.
#include <assert.h>
#include <string.h>

#include "port.h"

static void nothing(void) {}
weak_alias(nothing, __cheri_run_abort_handler);

_Noreturn void __cheri_abort(const char *message) {
  __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_ABORT, message);
  __builtin_unreachable();
}

weak _Noreturn void abort(void) {
  __cheri_run_abort_handler();
  __cheri_abort("abort() was called");
}

/// Builds its message by hand, so that an assertion does not bring `printf` into a class.
weak _Noreturn void __assert_fail(const char *condition, const char *file, int line,
                                  const char *function) {
  char digits[12] = {}, *number = digits + sizeof digits - 1;
  for (unsigned rest = line; rest; rest /= 10)
    *--number = '0' + rest % 10;
  const char *parts[] = {
      "assertion failed in ", function, " at ", file, ":", number, ": ", condition};
  char message[512] = "";
  for (size_t index = 0; index < sizeof parts / sizeof *parts; ++index)
    strlcat(message, parts[index], sizeof message);
  __cheri_run_abort_handler();
  __cheri_abort(message);
}
