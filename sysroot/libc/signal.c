// Signals, kept wholly inside. None arrives from outside, but a thread can raise one at itself.
#include <string.h>
#include <unistd.h>

#include "port.h"

struct Action {
  union {
    void (*handler)(int);
    void (*informedHandler)(int, siginfo_t *, void *);
  };
  unsigned long mask;
  int flags;
};

static struct Action actions[_NSIG];
static volatile int lock;

static unsigned long bit(int signal) { return 1UL << (signal - 1); }

static int invalid(void) {
  errno = EINVAL;
  return -1;
}

int __sigaction(int signal, const struct sigaction *action, struct sigaction *previous) {
  if (signal < 1 || signal >= _NSIG || (action && (signal == SIGKILL || signal == SIGSTOP)))
    return invalid();
  struct Action given = {};
  if (action)
    given = (struct Action){{action->sa_handler}, action->sa_mask.__bits[0], action->sa_flags};
  LOCK(&lock);
  struct Action old = actions[signal];
  if (action)
    actions[signal] = given;
  UNLOCK(&lock);
  // A write to a broken pipe ends a program, unless the gate knows that it would rather go on.
  if (action && signal == SIGPIPE && __cheri_is_program)
    __syscall(SYS_rt_sigaction, SIGPIPE, &given.handler);
  if (previous)
    *previous = (struct sigaction){
        .sa_handler = old.handler, .sa_mask = {{old.mask}}, .sa_flags = old.flags};
  return 0;
}
weak_alias(__sigaction, sigaction);

/// Returns false if the signal has no handler and is not ignored. The mask stays as it is, because
/// a handler may leave by `siglongjmp`, which could not restore it.
static bool handle(int signal) {
  LOCK(&lock);
  struct Action action = actions[signal];
  if (action.flags & SA_RESETHAND)
    actions[signal] = (struct Action){};
  UNLOCK(&lock);
  if (action.handler == SIG_DFL)
    return bit(signal) & (bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH));
  if (action.handler == SIG_IGN)
    return true;
  if (action.flags & SA_SIGINFO) {
    siginfo_t information = {.si_signo = signal, .si_code = SI_TKILL};
    ucontext_t context = {};
    action.informedHandler(signal, &information, &context);
  } else {
    action.handler(signal);
  }
  return true;
}

void __cheri_run_abort_handler(void) { handle(SIGABRT); }

static void deliverPending(struct Thread *self) {
  for (unsigned long ready; (ready = self->pendingSignals & ~self->blockedSignals);) {
    int signal = __builtin_ctzl(ready) + 1;
    self->pendingSignals &= ~bit(signal);
    if (!handle(signal)) {
      char message[80] = "raised a signal that has no handler: ";
      strlcat(message, strsignal(signal), sizeof message);
      __cheri_abort(message);
    }
  }
}

weak int raise(int signal) {
  if (signal < 0 || signal >= _NSIG)
    return invalid();
  if (signal) {
    currentThread()->pendingSignals |= bit(signal);
    deliverPending(currentThread());
  }
  return 0;
}

weak int pthread_kill(pthread_t thread, int signal) {
  if (thread == __pthread_self())
    return raise(signal) ? EINVAL : 0;
  return signal ? ENOSYS : 0;
}

weak int kill(pid_t process, int signal) {
  return process == getpid() ? raise(signal) : syscall(SYS_kill, process, signal);
}

weak int pthread_sigmask(int how, const sigset_t *set, sigset_t *previous) {
  struct Thread *self = currentThread();
  unsigned long old = self->blockedSignals;
  if (set) {
    unsigned long given = set->__bits[0] & ~(bit(SIGKILL) | bit(SIGSTOP));
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
      return EINVAL;
    self->blockedSignals = how == SIG_BLOCK     ? old | given
                           : how == SIG_UNBLOCK ? old & ~given
                                                : given;
  }
  if (previous)
    *previous = (sigset_t){{old}};
  deliverPending(self);
  return 0;
}

weak int sigpending(sigset_t *set) {
  *set = (sigset_t){{currentThread()->pendingSignals}};
  return 0;
}

/// Handlers run on the stack of the thread that raised the signal.
weak int sigaltstack(const stack_t *stack, stack_t *previous) {
  if (previous)
    *previous = (stack_t){.ss_flags = SS_DISABLE};
  return 0;
}
