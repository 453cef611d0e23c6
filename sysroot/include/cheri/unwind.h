// Functions that cheri-cc calls to implement setjmp and landing pads. Unwinding is ordinary
// returning with a flag set, so none of this is trusted, and it reaches live frames only.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Starts unwinding with `exception`, which each landing pad on the way receives.
__attribute__((noreturn)) void __cheri_raise(void *exception);

/// What was last raised on this thread.
void *__cheri_raised(void);

/// Whether a landing pad's clause for `type` catches what was last raised. Null is `catch (...)`.
int __cheri_catches(const void *type);

/// The C++ runtime's part of `__cheri_catches`, which a `longjmp` never reaches. A pad asks about
/// each of its clauses in turn, and enters the handler of the first that catches.
int __cheri_catches_exception(void *exception, const void *type);

/// The `type` of the clause that catches a `longjmp`.
extern const char __cheri_jump_type;

/// Stands for the `site`th `setjmp(buffer)` of a function. `frame` is a zeroed local of its own.
void __cheri_set_jump(void *buffer, unsigned long *frame, int site);

/// The site in `frame` that the `longjmp` in flight goes to, or 0 if it goes to another frame.
int __cheri_jump_site(const unsigned long *frame);

/// What that site's `setjmp` returns.
int __cheri_jump_value(void);

#ifdef __cplusplus
}
#endif
