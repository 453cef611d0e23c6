// glibc's <error.h>.
#include <error.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "port.h"

weak unsigned error_message_count;
weak void (*error_print_progname)(void);

static void report(int status, int number, const char *file, unsigned line, const char *format,
                   va_list arguments) {
  fflush(stdout);
  flockfile(stderr);
  if (error_print_progname)
    error_print_progname();
  else
    fprintf(stderr, file ? "%s:" : "%s: ", program_invocation_name);
  if (file)
    fprintf(stderr, "%s:%u: ", file, line);
  vfprintf(stderr, format, arguments);
  if (number)
    fprintf(stderr, ": %s", strerror(number));
  fputc('\n', stderr);
  ++error_message_count;
  funlockfile(stderr);
  if (status)
    exit(status);
}

weak void error(int status, int number, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(status, number, nullptr, 0, format, arguments);
  va_end(arguments);
}

weak void error_at_line(int status, int number, const char *file, unsigned line, const char *format,
                        ...) {
  va_list arguments;
  va_start(arguments, format);
  report(status, number, file, line, format, arguments);
  va_end(arguments);
}
