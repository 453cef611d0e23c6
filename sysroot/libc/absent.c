// What a sandbox does not have: other processes, timers that signal, and a view of its own code.
// Each fails as its manual allows, so that a library which merely mentions it still links.
#include <execinfo.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "port.h"

static int unsupported(void) {
  errno = ENOSYS;
  return -1;
}
weak_alias(unsupported, fork);
weak_alias(unsupported, _Fork);

weak int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
  return 0;
}

weak int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const arguments[],
                     char *const environment[]) {
  return ENOSYS;
}

/// `system(NULL)` asks whether there is a shell.
weak int system(const char *command) { return command ? unsupported() : 0; }

weak int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
  return unsupported();
}

weak int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
  return 0;
}

weak int backtrace(void **frames, int limit) { return 0; }

weak char **backtrace_symbols(void *const *frames, int count) { return calloc(1, sizeof(char *)); }

weak void backtrace_symbols_fd(void *const *frames, int count, int file) {}

unsigned long __getauxval(unsigned long key) {
  if (key == AT_PAGESZ)
    return PAGESIZE;
  errno = ENOENT;
  return 0;
}
weak_alias(__getauxval, getauxval);

/// musl repeats `setuid` and its like on every thread. The gate would refuse each time.
void __synccall(void (*call)(void *), void *argument) { call(argument); }
