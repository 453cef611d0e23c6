// glibc's `tmpfile` always uses /tmp, so a library could not do with a folder of its own.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "setup.h"

CHERI_EXPORT FILE *tmpfile() {
  const char *folder = std::getenv("TMPDIR");
  std::string path = folder != nullptr && *folder != '\0' ? folder : P_tmpdir;
  path += "/tmpfile_XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0)
    return nullptr;
  unlink(path.c_str());
  FILE *stream = fdopen(file, "w+");
  if (stream == nullptr)
    close(file);
  return stream;
}

CHERI_EXPORT FILE *tmpfile64() { return tmpfile(); }
