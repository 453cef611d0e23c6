// Included ahead of functions such as `fcntl`, which fetch an argument whether or not the caller
// passed one. Here a missing argument reads as zero; anywhere else it is a fault.
#pragma once

#include <cheri/builtins.h>
#include <stdarg.h>

/// An integer or a pointer is left in the ABI's six registers, or in memory.
static inline int hasArgument(va_list list) {
  return list->gp_offset < 6 * sizeof(long) || __cheri_readable(list->overflow_arg_area);
}

#undef va_arg
#define va_arg(list, type) (hasArgument(list) ? __builtin_va_arg(list, type) : (type){0})
