// Temporary files follow TMPDIR, since a policy seldom grants /tmp. Where musl would try a hundred
// names, and have each denial logged, these give up at the first.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "port.h"

static const char *temporaryFolder(const char *otherwise) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : otherwise ? otherwise : P_tmpdir;
}

weak FILE *tmpfile(void) {
  char *path;
  if (asprintf(&path, "%s/tmpfile_XXXXXX", temporaryFolder(nullptr)) < 0)
    return nullptr;
  int file = mkstemp(path);
  FILE *stream = nullptr;
  if (file >= 0) {
    unlink(path);
    stream = fdopen(file, "w+");
    if (!stream)
      close(file);
  }
  free(path);
  return stream;
}

weak char *tempnam(const char *folder, const char *prefix) {
  char *path;
  if (asprintf(&path, "%s/%.5sXXXXXX", temporaryFolder(folder), prefix ? prefix : "file") < 0)
    return nullptr;
  struct stat status;
  do
    __randname(path + strlen(path) - 6);
  while (lstat(path, &status) == 0);
  if (errno == ENOENT)
    return path;
  free(path);
  return nullptr;
}
