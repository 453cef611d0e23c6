// `exit`, which ends a program and is a fault in a sandbox class.
#include "port.h"

static void nothing(void) {}
weak_alias(nothing, __funcs_on_exit);
weak_alias(nothing, __stdio_exit);

weak _Noreturn void _Exit(int status) {
  __syscall(SYS_exit_group, status);
  __builtin_unreachable();
}

weak _Noreturn void exit(int status) {
  if (__cheri_is_program) {
    __funcs_on_exit();
    __cheri_run_destructors();
    __stdio_exit();
  } else {
    // Other calls may be inside, and the policy may let them go on: tear nothing down.
    fflush(nullptr);
  }
  _Exit(status);
}
