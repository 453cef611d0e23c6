// What the runtime and its copy of libstdc++ use, and glibc 2.17 lacks. This file includes no
// header that declares them, so that they stay hidden inside the runtime.
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

long syscall(long number, ...);

/// Zero is always a safe answer.
char __libc_single_threaded;

int gettid(void) { return (int)syscall(SYS_gettid); }

int tgkill(int process, int thread, int signal) {
  return (int)syscall(SYS_tgkill, process, thread, signal);
}

// On x86-64, Linux and glibc have the same `struct stat`.
#define STATUS_FUNCTIONS(suffix)                                                                   \
  int stat##suffix(const char *path, void *into) { return (int)syscall(SYS_stat, path, into); }    \
  int lstat##suffix(const char *path, void *into) { return (int)syscall(SYS_lstat, path, into); }  \
  int fstat##suffix(int file, void *into) { return (int)syscall(SYS_fstat, file, into); }          \
  int fstatat##suffix(int folder, const char *path, void *into, int flags) {                       \
    return (int)syscall(SYS_newfstatat, folder, path, into, flags);                                \
  }
STATUS_FUNCTIONS()
STATUS_FUNCTIONS(64)

long getrandom(void *into, size_t size, unsigned flags) {
  return syscall(SYS_getrandom, into, size, flags);
}

int getentropy(void *into, size_t size) {
  long count;
  do
    count = getrandom(into, size, 0);
  while (count < 0 && errno == EINTR);
  return count == (long)size ? 0 : -1;
}

/// It has no way to fail, so it ends the process rather than give what is not random, as glibc's
/// does.
uint32_t arc4random(void) {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0)
    __builtin_abort();
  return value;
}

const char *strerrorname_np(int error) {
  switch (error) {
#define ERROR(name)                                                                                \
  case name:                                                                                       \
    return #name;
#include "error_names.inc"
  default:
    return NULL;
  }
}

// Since 2.38 the headers use these names for versions that also read "0b", which the runtime never
// needs.
#define PARSER(type, name)                                                                         \
  type name(const char *text, char **end, int base);                                               \
  type __isoc23_##name(const char *text, char **end, int base) { return name(text, end, base); }
PARSER(long, strtol)
PARSER(unsigned long, strtoul)
PARSER(long long, strtoll)
PARSER(unsigned long long, strtoull)
