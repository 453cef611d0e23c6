// The entry of a program. A sandbox class does not link this file.
#include <string.h>

#include "port.h"

const bool __cheri_is_program = true;

int main(int, char **, char **);

int __cheri_entry_main(int count, char **arguments, char **environment) {
  if (count > 0) {
    char *slash = strrchr(arguments[0], '/');
    __progname_full = arguments[0];
    __progname = slash ? slash + 1 : arguments[0];
  }
  // A call through a pointer may pass more arguments than `main` was defined with.
  int (*volatile start)(int, char **, char **) = main;
  exit(start(count, arguments, environment));
}
