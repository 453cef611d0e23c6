// The square roots that the processor computes, in place of musl's portable integer code.
#include <math.h>

weak double sqrt(double value) { return __builtin_elementwise_sqrt(value); }

weak float sqrtf(float value) { return __builtin_elementwise_sqrt(value); }

weak long double sqrtl(long double value) { return __builtin_elementwise_sqrt(value); }
