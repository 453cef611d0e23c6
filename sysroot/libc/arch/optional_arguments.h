// Included ahead of functions such as `fcntl`, which fetch an argument whether or not the caller
// passed one. Here a missing argument reads as zero; anywhere else it is a fault.
#pragma once

#include <cheri/builtins.h>
#include <stdarg.h>

#undef va_arg
#define va_arg(list, type)                                                                         \
  (__cheri_readable((list)->overflow_arg_area) ? __builtin_va_arg(list, type) : (type){0})
