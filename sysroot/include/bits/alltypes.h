/* musl's types, which its headers ask for again and again, and those of glibc and CHERI C. */
#include <bits/musl_alltypes.h>
#include <bits/types.h>
