#include "gate/plain_open.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

namespace cheri::kernel {
namespace {

template <typename Attempt> Result masked(const FileMask &mask, int flags, const Attempt &call) {
  // The gate opens without `O_NONBLOCK` only what is there already and may make it wait.
  return creates(flags) && (flags & O_NONBLOCK) != 0 ? mask.apply(call) : call();
}

/// Opens each name in the folder before it, so that Linux never has a link to follow.
Result walk(const std::string &path, int flags, mode_t mode, const FileMask &mask) {
  const size_t end = path.find_last_not_of('/') + 1;
  if (end == 0)
    return masked(mask, flags, [&] { return hostCall(SYS_open, "/", flags, mode); });
  // With the slash, Linux would follow the last name whatever the flags say.
  if (end < path.size()) {
    if ((flags & O_CREAT) != 0)
      return -EISDIR;
    flags |= O_DIRECTORY;
  }

  HostFile last;
  std::string name = "/";
  for (size_t start = 1; start < end; start += name.size() + 1) {
    const Result next = hostCall(SYS_openat, last.number(), name.c_str(),
                                 O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
      return next;
    last = HostFile(next);
    name = path.substr(start, path.find('/', start) - start);
  }
  const Result opened = masked(mask, flags, [&] {
    return hostCall(SYS_openat, last.number(), name.c_str(), flags | O_NOFOLLOW, mode);
  });
  if (opened < 0 || (flags & (O_PATH | O_NOFOLLOW)) != O_PATH)
    return opened;
  // Under `O_PATH`, Linux has opened a link itself.
  HostFile object(opened);
  struct stat status{};
  if (hostCall(SYS_fstat, opened, &status) != 0 || S_ISLNK(status.st_mode))
    return -ELOOP;
  return object.release();
}

} // namespace

Result openPlain(const std::string &path, int flags, mode_t mode, const FileMask &mask) {
  const open_how how{
      .flags = static_cast<uint32_t>(flags), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
  const Result opened = masked(
      mask, flags, [&] { return hostCall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how); });
  // Linux before 5.6 lacks the call, and a seccomp filter may refuse it, for one thread or for all.
  return opened == -ENOSYS || opened == -EPERM ? walk(path, flags, mode, mask) : opened;
}

bool creates(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

} // namespace cheri::kernel
