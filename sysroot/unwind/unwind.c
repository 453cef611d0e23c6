// What is in flight while frames unwind, and longjmp. The compiler supplies setjmp.
#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <cheri/unwind.h>

#include <setjmp.h>

/// The contents of a jmp_buf. Once the function that called setjmp has returned, `frame` is
/// revoked; if its slot has been reused, it no longer holds `serial`.
struct Target {
  const unsigned long *frame;
  unsigned long serial;
  int site;
};
_Static_assert(sizeof(struct Target) <= sizeof(jmp_buf), "a target fits in a jmp_buf");

static _Thread_local void *raised;
static _Thread_local struct Target jump;
static _Thread_local int jumpValue;
static _Thread_local unsigned long lastSerial;

const char __cheri_jump_type = 0;

__attribute__((weak)) int __cheri_catches_exception(void *exception, const void *type);

void __cheri_raise(void *exception) {
  raised = exception;
  __cheri_unwind();
}

void *__cheri_raised(void) { return raised; }

int __cheri_catches(const void *type) {
  const int jumping = raised == &jump;
  if (jumping || type == &__cheri_jump_type)
    return jumping && type == &__cheri_jump_type;
  return __cheri_catches_exception && __cheri_catches_exception(raised, type);
}

void __cheri_set_jump(void *buffer, unsigned long *frame, int site) {
  // The constant keeps serials apart from the small numbers that a reused slot tends to hold.
  if (!*frame)
    *frame = 0x5e7a000000000000 + ++lastSerial;
  *(struct Target *)buffer = (struct Target){frame, *frame, site};
}

int __cheri_jump_site(const unsigned long *frame) { return frame == jump.frame ? jump.site : 0; }

int __cheri_jump_value(void) { return jumpValue; }

void longjmp(jmp_buf buffer, int value) {
  jump = *(const struct Target *)buffer;
  if (*jump.frame != jump.serial)
    __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_ABORT,
                 "longjmp to a function that has returned");
  jumpValue = value ? value : 1;
  __cheri_raise(&jump);
}

// A sandbox has no signal mask to restore.
void _longjmp(jmp_buf buffer, int value) { longjmp(buffer, value); }
void siglongjmp(jmp_buf buffer, int value) { longjmp(buffer, value); }
