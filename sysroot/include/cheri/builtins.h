// Functions that cheri-cc itself implements. They are the sysroot's only link to the outside.
#pragma once

#include <cheri/services.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Calls the host. `service` must be a constant. Each further argument is an integer or a pointer,
/// and arrives as a 64-bit word with its tag; narrower integers are sign-extended.
long __cheri_host(enum CheriService service, unsigned operation, ...);

/// The same, for a call whose result is a capability.
void *__cheri_host_pointer(enum CheriService service, unsigned operation, ...);

/// How many bytes can be loaded from `pointer` on. Zero if it is out of bounds or no capability.
unsigned long __cheri_readable(const void *pointer);

/// Runs the program's static constructors, in order of priority.
void __cheri_run_constructors(void);

/// Runs the functions marked `__attribute__((destructor))`.
void __cheri_run_destructors(void);

/// Returns through the calling frames to the nearest landing pad. See <cheri/unwind.h>.
__attribute__((noreturn)) void __cheri_unwind(void);

#ifdef __cplusplus
}
#endif
