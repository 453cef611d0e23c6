// Lets the probe's cases be built for a process. Those that use these are among the ones that
// process-cases.txt leaves out.
#pragma once

#include <stdlib.h>

#define cheri_length_get(pointer) ((void)(pointer), abort(), (size_t)0)
#define cheri_bounds_set(pointer, length) (abort(), (pointer))
#define cheri_tag_clear(pointer) (abort(), (pointer))
