// The floating-point environment, which the runtime keeps from leaking to the host.
#include <cheri/builtins.h>
#include <cheri/machine_calls.h>
#include <features.h>
#include <fenv.h>

/// It is laid out as MXCSR, where the rounding mode lies higher than in <fenv.h>'s constants.
enum { ROUNDING_SHIFT = 3, ROUNDING = FE_TOWARDZERO << ROUNDING_SHIFT, INITIAL = 0x1f80 };

static unsigned environment(void) {
  return __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_GET_FLOAT_ENVIRONMENT);
}

static int setEnvironment(unsigned value) {
  __cheri_host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_SET_FLOAT_ENVIRONMENT, value);
  return 0;
}

int fetestexcept(int flags) { return environment() & flags & FE_ALL_EXCEPT; }

int feclearexcept(int flags) { return setEnvironment(environment() & ~(flags & FE_ALL_EXCEPT)); }

int feraiseexcept(int flags) { return setEnvironment(environment() | (flags & FE_ALL_EXCEPT)); }

int fegetround(void) { return (environment() & ROUNDING) >> ROUNDING_SHIFT; }

int __fesetround(int mode) {
  return setEnvironment((environment() & ~ROUNDING) | mode << ROUNDING_SHIFT);
}

int fegetenv(fenv_t *saved) {
  *saved = (fenv_t){.__mxcsr = environment()};
  return 0;
}

int fesetenv(const fenv_t *saved) {
  return setEnvironment(saved == FE_DFL_ENV ? INITIAL : saved->__mxcsr);
}
