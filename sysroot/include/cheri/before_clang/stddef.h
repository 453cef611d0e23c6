/* Clang's <stddef.h>, which may be included many times, and the type that CHERI C adds to it. */
#include_next <stddef.h>

typedef unsigned long ptraddr_t;
