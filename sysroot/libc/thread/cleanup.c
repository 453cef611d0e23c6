// The stack of handlers behind `pthread_cleanup_push`. Each counts as a lock, since it stands for
// something that others may wait on, such as an unfinished `pthread_once`.
#include "port.h"

void _pthread_cleanup_push(struct __ptcb *handler, void (*routine)(void *), void *argument) {
  pthread_t self = __pthread_self();
  *handler = (struct __ptcb){.__f = routine, .__x = argument, .__next = self->cancelbuf};
  self->cancelbuf = handler;
  countLocks(1);
}

void _pthread_cleanup_pop(struct __ptcb *handler, int run) {
  __pthread_self()->cancelbuf = handler->__next;
  countLocks(-1);
  if (run)
    handler->__f(handler->__x);
}
