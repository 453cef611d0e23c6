// Puts libc++abi's last words in the fault, instead of on standard error.
#include "abort_message.h"

#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <stdarg.h>
#include <stdio.h>

void abort_message(const char *format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_ABORT, message);
  __builtin_unreachable();
}
