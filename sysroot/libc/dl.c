// The dynamic linker's functions, on what cheri-cc has linked. Nothing is ever loaded.
#include <cheri/gate_calls.h>
#include <dlfcn.h>
#include <string.h>

#include "dynlink.h"
#include "port.h"

/// A symbol or a library, as compiler/driver/symbol_table.cpp lays it out. A handle is a library.
struct Entry {
  const char *name;
  void *address;
  /// Other values count the link's libraries from one.
  enum : long { SYSROOT = -1, OWN = 0 } origin;
};

/// Each ends with a null name. The first library is the class or the program itself.
extern const struct Entry __cheri_symbols[], __cheri_libraries[];

/// Null unless `address` is that of a function or a global.
static const char *fileOf(const void *address) {
  static char path[PATH_MAX];
  // Every call writes the same bytes, so threads need no lock.
  return __syscall(CHERI_GATE_FIND_CLASS, address, path, sizeof path) == 0 ? path : nullptr;
}

static const char *lastName(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

/// Whether `file` is `NAME.so` or `libNAME.so`, perhaps with a version after it.
static bool isFileOf(const char *file, const char *name) {
  size_t length = strlen(name);
  if (!strncmp(file, "lib", 3) && isFileOf(file + 3, name))
    return true;
  return !strncmp(file, name, length) &&
         (!strcmp(file + length, ".so") || !strncmp(file + length, ".so.", 4));
}

weak void *dlopen(const char *path, int mode) {
  if (!path || !*path)
    return (void *)__cheri_libraries;
  for (const struct Entry *library = __cheri_libraries; library->name; ++library)
    if (isFileOf(lastName(path), library->name))
      return (void *)library;
  const char *own = fileOf(fileOf);
  if (own && !strcmp(lastName(path), lastName(own)))
    return (void *)__cheri_libraries;
  __dl_seterr("%s: a sandbox cannot load libraries; build it with cheri-cc and link it with -l",
              path);
  return nullptr;
}

int __dl_invalid_handle(void *handle) {
  for (const struct Entry *library = __cheri_libraries; library->name; ++library)
    if (library == handle)
      return 0;
  __dl_seterr("%p is not a handle from dlopen", handle);
  return 1;
}

weak int dlclose(void *handle) { return __dl_invalid_handle(handle); }

weak int dlinfo(void *handle, int request, void *answer) {
  __dl_seterr("dlinfo is not available in a sandbox");
  return -1;
}

weak void *dlsym(void *restrict handle, const char *restrict name) {
  long origin = handle == RTLD_NEXT ? SYSROOT : OWN;
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT) {
    if (__dl_invalid_handle(handle))
      return nullptr;
    origin = ((const struct Entry *)handle)->origin;
  }
  // Two plug-ins may define one name, and neither's handle may give the other's.
  for (const struct Entry *symbol = __cheri_symbols; symbol->name; ++symbol)
    if ((origin == OWN || symbol->origin == origin || symbol->origin == SYSROOT) &&
        !strcmp(symbol->name, name))
      return symbol->address;
  __dl_seterr("undefined symbol: %s; if a library of the link defines it, add -Wl,-u,%s", name,
              name);
  return nullptr;
}

weak void *dlvsym(void *restrict handle, const char *restrict name, const char *version) {
  return dlsym(handle, name);
}

weak int dladdr(const void *address, Dl_info *information) {
  const char *file = fileOf(address);
  if (!file)
    return 0;
  *information = (Dl_info){.dli_fname = file, .dli_fbase = (void *)__cheri_libraries};
  for (const struct Entry *symbol = __cheri_symbols; symbol->name; ++symbol) {
    if (symbol->address == address) {
      information->dli_sname = symbol->name;
      information->dli_saddr = symbol->address;
      break;
    }
  }
  return 1;
}
