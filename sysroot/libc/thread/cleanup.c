// The stack of handlers behind `pthread_cleanup_push`. Each counts as a lock, since it stands for
// something that others may wait on.
#include "port.h"

/// The handlers lie in frames that are gone. What they would have unlocked is released on its own.
static void forgetHandlers(void *stack) {
  __pthread_self()->cancelbuf = nullptr;
  dropLock(stack);
}

void _pthread_cleanup_push(struct __ptcb *handler, void (*routine)(void *), void *argument) {
  pthread_t self = __pthread_self();
  *handler = (struct __ptcb){.__f = routine, .__x = argument, .__next = self->cancelbuf};
  holdLock(&self->cancelbuf, forgetHandlers);
  self->cancelbuf = handler;
}

void _pthread_cleanup_pop(struct __ptcb *handler, int run) {
  __pthread_self()->cancelbuf = handler->__next;
  dropLock(&__pthread_self()->cancelbuf);
  if (run)
    handler->__f(handler->__x);
}
