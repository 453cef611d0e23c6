// What musl would ask the kernel about a thread. Thread IDs here mean nothing to the kernel.
#include <string.h>

#include "port.h"

// The size that glibc's threads usually get, which the gate takes as a hint.
unsigned __default_stacksize = DEFAULT_STACK_MAX;
unsigned __default_guardsize = DEFAULT_GUARD_SIZE;

weak int pthread_setname_np(pthread_t thread, const char *name) {
  struct Thread *named = (struct Thread *)thread;
  if (strlen(name) >= sizeof named->name)
    return ERANGE;
  strcpy(named->name, name);
  return 0;
}

weak int pthread_getname_np(pthread_t thread, char *name, size_t size) {
  return strlcpy(name, ((struct Thread *)thread)->name, size) < size ? 0 : ERANGE;
}

weak int pthread_getcpuclockid(pthread_t thread, clockid_t *clock) {
  if (thread != __pthread_self())
    return ENOSYS;
  *clock = CLOCK_THREAD_CPUTIME_ID;
  return 0;
}

/// Its callers want the bounds of the stack, and no capability covers a whole stack.
weak int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) { return ENOSYS; }
