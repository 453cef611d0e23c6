// The calls of CHERI_SERVICE_GATE. This header is C, because the sysroot includes it too.
//
// An operation is a system call of x86-64 Linux, with Linux's arguments and its result or -errno,
// or one of the calls below. These differ from Linux:
//
// - `mmap` and `mremap` return a capability, or an untagged -errno. `brk` has no row.
// - `exit_group` ends a program, and is a fault in a sandbox class. `exit` has no row.
// - No signal arrives, and no call fails with `EINTR`. `rt_sigaction` has one use: in a program,
//   any handler for `SIGPIPE` but `SIG_DFL` makes a write to a broken pipe fail with `EPIPE`.
// - `futex` waits, wakes and requeues, among the threads of one sandbox. One that is not private
//   also waits and wakes through a shared file mapping.
#pragma once

// NOLINTBEGIN(performance-enum-size): C has no choice of size.
enum CheriGateCall {
  /// `long (int *(*entry)(void *), void *argument, size_t stackSize)`
  ///
  /// Starts a thread, and returns its ID or `-EAGAIN`. The thread has stacks and thread-locals of
  /// its own, and runs `__cheri_entry_thread()` and then `entry(argument)`. `stackSize` is a hint.
  ///
  /// A thread ends by returning from `entry`, so `pthread_exit` is a `longjmp`. If the result is
  /// not null, the gate gives back the thread's quota, stores 0 there and wakes all who wait on it
  /// as a futex, private or not.
  CHERI_GATE_START_THREAD = 512,

  /// `long (const void *address, char *path, size_t size)`
  ///
  /// If `address` points into a function or a global, stores the path of the class's file.
  /// Otherwise it returns `-ENOENT`.
  CHERI_GATE_FIND_CLASS,

  /// `long (const struct sockaddr *address, socklen_t size)`
  ///
  /// Returns what connecting a UDP socket would, whatever the port. A host that is not granted,
  /// other
  /// than the loopback address, gives `-ENETUNREACH`.
  CHERI_GATE_FIND_ROUTE,

  /// `long (void)`
  ///
  /// Returns a positive number that stands for this thread in this sandbox, in any process.
  CHERI_GATE_NAME_OWNER,

  /// `long (long name)`
  ///
  /// Returns 1 if that thread, its sandbox or its process has ended, and otherwise 0.
  CHERI_GATE_OWNER_HAS_ENDED,

  CHERI_GATE_CALL_LIMIT
};
// NOLINTEND(performance-enum-size)
