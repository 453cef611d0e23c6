// The entries that every sandbox has. They neither allocate nor make a system call, and they reach
// the rest of the library through weak stand-ins, so that a class links only what it uses.
#include <unistd.h>

#include "port.h"
#include "stdio_impl.h"

_Thread_local struct pthread *__cheri_self;

/// C++ names the library that owns a static destructor by this address.
void *const __dso_handle = nullptr;

static const bool notAProgram = false;
weak_alias(notAProgram, __cheri_is_program);

static FILE *volatile noStream;
weak_alias(noStream, __stdout_used);

static void nothing(void) {}
weak_alias(nothing, __cheri_enable_stream_locks);
weak_alias(nothing, __funcs_on_exit);

static long neverCancelled(long call, long a, long b, long c, long d) { return CHERI_PROCEED; }
weak_alias(neverCancelled, __cheri_cancellation_point);

void __cheri_enable_locks(void) {
  if (libc.threaded)
    return;
  __cheri_enable_stream_locks();
  libc.threaded = 1;
}

static void runExitHandlers(void) {
  __funcs_on_exit();
  __cheri_run_destructors();
}

/// Each line then appears in its place among Java's, and needs no flush.
static void unbuffer(FILE *stream) {
  stream->buf_size = 0;
  stream->lbf = EOF;
  stream->flags |= F_SVB;
}

void __cheri_entry_thread(void) {
  static _Thread_local struct Thread visitor;
  initThread(&visitor, __cheri_is_program ? DT_JOINABLE : DT_DETACHED);
  __cheri_self = &visitor.musl;
}

/// Null stands for an empty environment, which then needs no heap.
void __cheri_entry_start(char **environment) {
  static char *none[1];
  __environ = environment ? environment : none;
  __progname = __progname_full = "";
  if (!__cheri_is_program) {
    __cheri_enable_locks();
    if (__stdout_used)
      unbuffer(__stdout_used);
    setHook(CHERI_HOOK_EXIT, runExitHandlers);
  }
  __cheri_run_constructors();
}
