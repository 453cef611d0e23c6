// musl's atomic operations, as compiler builtins that cheri-cc can check.
#pragma once

#define a_cas a_cas
static inline int a_cas(volatile int *word, int expected, int desired) {
  return __sync_val_compare_and_swap(word, expected, desired);
}

#define a_cas_p a_cas_p
static inline void *a_cas_p(volatile void *word, void *expected, void *desired) {
  return __sync_val_compare_and_swap((void *volatile *)word, expected, desired);
}

#define a_swap(word, value) __atomic_exchange_n((volatile int *)(word), value, __ATOMIC_SEQ_CST)
#define a_store(word, value) __atomic_store_n((volatile int *)(word), value, __ATOMIC_SEQ_CST)
#define a_fetch_add(word, value) __sync_fetch_and_add((volatile int *)(word), value)
#define a_fetch_and(word, value) __sync_fetch_and_and((volatile int *)(word), value)
#define a_fetch_or(word, value) __sync_fetch_and_or((volatile int *)(word), value)

// As in musl's own x86-64 port, the processor's ordering is enough.
#define a_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define a_spin() __builtin_ia32_pause()

#define a_ctz_64(bits) __builtin_ctzll(bits)
#define a_clz_64(bits) __builtin_clzll(bits)

_Noreturn void __cheri_abort(const char *message);
#define a_crash() __cheri_abort("the C library found its own state corrupt or misused")
