// Built twice: as a plain library, and as one that it needs.

#ifdef OUTER
#include <math.h>

int inner(void);

int outer(void) {
  volatile double cube = 64;
  return inner() + (int)lround(cbrt(cube));
}
#else
int inner(void) { return 38; }
#endif
