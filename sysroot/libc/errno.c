// Each thread's error numbers, as thread-locals so that reaching them needs no check.
#include <errno.h>
#include <netdb.h>

int *__errno_location(void) {
  static _Thread_local int number;
  return &number;
}
weak_alias(__errno_location, ___errno_location);

int *__h_errno_location(void) {
  static _Thread_local int number;
  return &number;
}
