// Adding, moving and removing the names in a folder, and the working directory.

#include <cstdio>

#include "gate/buffers.h"
#include "gate/paths.h"

namespace cheri::kernel {
namespace {

template <typename Where> Result makeFolder(Caller &caller, const Where &where, mode_t mode) {
  const Target target(caller, where, LastLink::Entry);
  // `mkdir -p` starts from the top, and expects this of the folders that are there.
  if (!target.isWritable() && target.isKnownToExist())
    return -EEXIST;
  const Target::Entry entry = target.demand(Need::Write).entry();
  const std::scoped_lock lock(caller.authority().namingMutex());
  return caller.process.fileMask.apply([&] {
    return hostCall(SYS_mkdirat, entry.folder.number(), entry.name.c_str(), safeMode(caller, mode));
  });
}

template <typename Where> Result makeFifo(Caller &caller, const Where &where, mode_t mode) {
  if (!S_ISFIFO(mode))
    return -EPERM;
  const Target::Entry entry = Target(caller, where, LastLink::Entry).demand(Need::Write).entry();
  return caller.process.fileMask.apply([&] {
    return hostCall(SYS_mknodat, entry.folder.number(), entry.name.c_str(),
                    S_IFIFO | safeMode(caller, mode), 0);
  });
}

/// The next run would follow a link in the place of a grant, and so grant what the sandbox chose.
[[noreturn]] void refuseLinkAsGrant(const Caller &caller) {
  caller.deny(EACCES,
              "denied a symbolic link in the place of a granted path; no policy can grant it");
}

mode_t typeOf(const HostFile &folder, const std::string &name) {
  struct stat status{};
  orThrow(hostCall(SYS_newfstatat, folder.number(), name.c_str(), &status,
                   AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
  return status.st_mode & S_IFMT;
}

template <typename Where>
Result makeSymbolicLink(Caller &caller, const String &text, const Where &where) {
  const Target target(caller, where, LastLink::Entry);
  const Target::Entry entry = target.demand(Need::Write).entry();
  if (target.isGrantItself())
    refuseLinkAsGrant(caller);
  const std::scoped_lock lock(caller.authority().namingMutex());
  return hostCall(SYS_symlinkat, text.text.c_str(), entry.folder.number(), entry.name.c_str());
}

template <typename Where> Result removeWithFlags(Caller &caller, const Where &where, int flags) {
  const Target::Entry entry =
      Target(caller, where, LastLink::Entry).demand(Need::Delete).entryToChange();
  return hostCall(SYS_unlinkat, entry.folder.number(), entry.name.c_str(), flags);
}

template <int kFlags> Result remove(Caller &caller, const Path &path) {
  return removeWithFlags(caller, path, kFlags);
}

template <typename Where>
Result renameWithFlags(Caller &caller, const Where &oldName, const Where &newName, unsigned flags) {
  if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0)
    return -EINVAL;
  const Target from(caller, oldName, LastLink::Entry);
  const Target to(caller, newName, LastLink::Entry);
  const bool exchanges = (flags & RENAME_EXCHANGE) != 0;
  from.demandNewName(to);
  if (exchanges)
    to.demandNewName(from);
  const Target::Entry source = from.entryToChange();
  const Target::Entry target = to.entryToChange();

  std::unique_lock lock(caller.authority().namingMutex());
  // A file descriptor of the folder, or a call that has already checked a path through it, would
  // reach the unreadable files that are moved into it afterwards.
  if (from.isHiddenByMove(to) && typeOf(source.folder, source.name) == S_IFDIR) {
    lock.unlock();
    to.demand(Need::Read);
    lock.lock();
  }
  if ((to.isGrantItself() && typeOf(source.folder, source.name) == S_IFLNK) ||
      (exchanges && from.isGrantItself() && typeOf(target.folder, target.name) == S_IFLNK)) {
    lock.unlock();
    refuseLinkAsGrant(caller);
  }
  return hostCall(SYS_renameat2, source.folder.number(), source.name.c_str(),
                  target.folder.number(), target.name.c_str(), flags);
}

template <typename Where> Result rename(Caller &caller, const Where &from, const Where &to) {
  return renameWithFlags(caller, from, to, 0);
}

template <typename Where>
Result linkWithFlags(Caller &caller, const Where &oldName, const Where &newName, int flags) {
  if ((flags & ~AT_SYMLINK_FOLLOW) != 0)
    return -EINVAL;
  const Target from(caller, oldName, flags != 0 ? LastLink::Follow : LastLink::Entry);
  const Target to(caller, newName, LastLink::Entry);
  from.demandNewName(to);
  const HostFile source = from.objectToChange();
  const Target::Entry target = to.entry();
  if (to.isGrantItself() && typeOf(source, "") == S_IFLNK)
    refuseLinkAsGrant(caller);
  const std::scoped_lock lock(caller.authority().namingMutex());
  return hostCall(SYS_linkat, AT_FDCWD, magicLink(source.number()).c_str(), target.folder.number(),
                  target.name.c_str(), AT_SYMLINK_FOLLOW);
}

Result link(Caller &caller, const Path &from, const Path &to) {
  return linkWithFlags(caller, from, to, 0);
}

Result workingFolder(Caller & /*caller*/, const OutBytes &into) {
  return hostCall(SYS_getcwd, into.data(), into.size());
}

Result changeFolder(Caller &caller, const Path &path) {
  return hostCall(SYS_fchdir, Target(caller, path, LastLink::Follow).object().number());
}

Result setFileMask(Caller &caller, mode_t mask) {
  return caller.isProgram() ? hostCall(SYS_umask, mask) : caller.process.fileMask.exchange(mask);
}

using enum Admission;
constexpr std::array kRows{
    row<makeFolder<Path>>(SYS_mkdir, Free),
    row<makeFolder<PathAt>>(SYS_mkdirat, Free),
    row<makeFifo<Path>>(SYS_mknod, Free),
    row<makeFifo<PathAt>>(SYS_mknodat, Free),
    row<makeSymbolicLink<Path>>(SYS_symlink, Free),
    row<makeSymbolicLink<PathAt>>(SYS_symlinkat, Free),
    row<remove<0>>(SYS_unlink, Free),
    row<remove<AT_REMOVEDIR>>(SYS_rmdir, Free),
    row<removeWithFlags<PathAt>>(SYS_unlinkat, Free),
    row<rename<Path>>(SYS_rename, Free),
    row<rename<PathAt>>(SYS_renameat, Free),
    row<renameWithFlags<PathAt>>(SYS_renameat2, Free),
    row<link>(SYS_link, Free),
    row<linkWithFlags<PathAt>>(SYS_linkat, Free),
    row<workingFolder>(SYS_getcwd, Syscall),
    row<changeFolder>(SYS_chdir, ProgramOnly),
    row<setFileMask>(SYS_umask, Free),
};

} // namespace

std::span<const Row> folderCalls() { return kRows; }

} // namespace cheri::kernel
