// One-time initialisation, for C and C++. Its word starts as zero, and ends with every bit set.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Waits for any other thread's attempt. True if the caller must initialise, and then call the
/// next.
bool __cheri_begin_once(volatile int *control);
void __cheri_end_once(volatile int *control, bool isDone);

#ifdef __cplusplus
}
#endif
