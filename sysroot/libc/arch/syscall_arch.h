// musl's system calls, as calls to the gate. Tags follow pointers through `long`.
//
// Everything here is inlined, so that the linker can list the calls that a sandbox class makes.
#pragma once

#include <cheri/builtins.h>

#define __SYSCALL_LL_E(value) (value)
#define __SYSCALL_LL_O(value) (value)
#define IPC_64 0

#define GATE_CALL static inline __attribute__((always_inline, nodebug)) long

GATE_CALL __syscall0(long call) { return __cheri_host(CHERI_SERVICE_GATE, call); }

GATE_CALL __syscall1(long call, long a) { return __cheri_host(CHERI_SERVICE_GATE, call, a); }

GATE_CALL __syscall2(long call, long a, long b) {
  return __cheri_host(CHERI_SERVICE_GATE, call, a, b);
}

GATE_CALL __syscall3(long call, long a, long b, long c) {
  return __cheri_host(CHERI_SERVICE_GATE, call, a, b, c);
}

GATE_CALL __syscall4(long call, long a, long b, long c, long d) {
  return __cheri_host(CHERI_SERVICE_GATE, call, a, b, c, d);
}

GATE_CALL __syscall5(long call, long a, long b, long c, long d, long e) {
  if (call == SYS_mremap)
    return (long)__cheri_host_pointer(CHERI_SERVICE_GATE, call, a, b, c, d, e);
  return __cheri_host(CHERI_SERVICE_GATE, call, a, b, c, d, e);
}

GATE_CALL __syscall6(long call, long a, long b, long c, long d, long e, long f) {
  if (call == SYS_mmap || call == SYS_mremap)
    return (long)__cheri_host_pointer(CHERI_SERVICE_GATE, call, a, b, c, d, e, f);
  return __cheri_host(CHERI_SERVICE_GATE, call, a, b, c, d, e, f);
}

/// Acts on a pending `pthread_cancel` ahead of `call`. It gives the call's result if it stood in
/// for the call, and otherwise `CHERI_PROCEED`.
long __cheri_cancellation_point(long call, long a, long b, long c, long d);
#define CHERI_PROCEED 1

GATE_CALL __syscall_cp(long call, long a, long b, long c, long d, long e, long f) {
  long result = __cheri_cancellation_point(call, a, b, c, d);
  return result == CHERI_PROCEED ? __syscall6(call, a, b, c, d, e, f) : result;
}

#undef GATE_CALL
