// Opening a file by its path, and reading or changing its status.

#include <linux/magic.h>
#include <linux/major.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "gate/buffers.h"
#include "gate/paths.h"
#include "gate/plain_open.h"
#include "gate/proc_files.h"
#include "gate/shrinking.h"

namespace cheri::kernel {
namespace {

/// `O_TMPFILE` includes `O_DIRECTORY`.
constexpr int kOpenFlags = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                           O_DIRECT | O_NOFOLLOW | O_NOATIME | O_PATH | O_TMPFILE;

LastLink lastLink(int flags) {
  return (flags & AT_SYMLINK_NOFOLLOW) != 0 ? LastLink::Keep : LastLink::Follow;
}

/// No grant reaches the files that show the host's memory, or that steer the host.
bool exposesHost(const Caller &caller, const OpenFile &file, bool writes) {
  if (file.type == S_IFCHR) {
    struct stat status{};
    orThrow(hostCall(SYS_fstat, file.host, &status));
    const unsigned device = minor(status.st_rdev);
    // /dev/mem, /dev/kmem and /dev/port.
    return major(status.st_rdev) == MEM_MAJOR && (device == 1 || device == 2 || device == 4);
  }
  struct statfs system{};
  orThrow(hostCall(SYS_fstatfs, file.host, &system));
  if (system.f_type != PROC_SUPER_MAGIC)
    return false;
  const std::string path = pathOf(file.host);
  // `Target::demand` has chosen among the files of a sandbox that is a process itself.
  if (const std::optional<ProcessPath> own = splitProcessPath(path);
      own && caller.remote != nullptr && own->process == caller.remote->processNumber())
    return writes && !(own->rest.starts_with("/task/") && own->rest.ends_with("/comm"));
  if (!caller.isProgram())
    return writes || isPrivateInProc(path);
  // Linux appends " (deleted)" once the thread that the path names has ended.
  const size_t start = path.rfind('/') + 1;
  const std::string name = path.substr(start, path.find(' ', start) - start);
  return name == "mem" || name == "kcore";
}

/// Whether opening an open file again, by a name such as `/dev/fd/3`, gains nothing.
bool isAlreadyAllowed(const Target &target, bool reads, bool writes) {
  if (!target.fileDescriptor())
    return false;
  if (target.fileDescriptor()->right == Right::Write)
    return !reads;
  const int mode = target.heldMode();
  return mode == O_RDWR || (mode == O_RDONLY && !writes) || (mode == O_WRONLY && !reads);
}

/// Only the likes of a FIFO make `open` wait, and the supervisor's hooks are not free.
HostFile openWaitingIfNeeded(Caller &caller, const Target &target, int flags, mode_t mode) {
  if ((flags & (O_NONBLOCK | O_PATH)) != 0)
    return HostFile(target.open(flags, mode));
  if (target.mayWaitToOpen())
    return HostFile(caller.block([&] { return target.open(flags, mode); }));
  HostFile file(caller.retry([&] { return target.open(flags | O_NONBLOCK, mode); }));
  orThrow(hostCall(SYS_fcntl, file.number(), F_SETFL, flags));
  return file;
}

Result openAt(Caller &caller, const Location &location, int guestFlags, mode_t mode) {
  const bool onlyPath = (guestFlags & O_PATH) != 0;
  const int flags = onlyPath ? guestFlags & (O_PATH | O_DIRECTORY | O_NOFOLLOW)
                             : (guestFlags & kOpenFlags) | O_NOCTTY;
  const bool isUnique = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  const bool reads = (flags & O_ACCMODE) != O_WRONLY;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || creates(flags) || (flags & O_TRUNC) != 0;

  const bool follows = (flags & O_NOFOLLOW) == 0 && !isUnique;
  const Target target(caller, location, follows ? LastLink::Follow : LastLink::Keep);
  const Naming naming = isUnique ? Naming::Unique : Naming::Stable;
  const std::shared_ptr<OpenFile> &held = target.fileDescriptor();
  const bool isHeld = follows && isAlreadyAllowed(target, reads, writes);
  // Opening the host's own output again would empty its log, or write over it.
  if (isHeld && held->right == Right::Write)
    return caller.install(held, (guestFlags & O_CLOEXEC) != 0);
  if (writes && !isHeld)
    target.demand(Need::Write, naming);
  if (reads && !isHeld)
    target.demand(Need::Read, naming);
  // An open that fails must not have made or emptied a file.
  if (writes && !caller.hasRoom())
    caller.exceed("file descriptors", "descriptors", caller.authority().policy().fileDescriptors,
                  EMFILE);

  if ((flags & O_TRUNC) != 0 && anyFileIsLent())
    if (const Result found = target.open(O_PATH, 0); found >= 0)
      prepareToShrink(caller, HostFile(found).number(), 0);

  const Right granted =
      writes || (caller.remote == nullptr && target.isChangeable()) ? Right::Modify : Right::Use;
  auto file = std::make_shared<OpenFile>(
      openWaitingIfNeeded(caller, target, flags, creates(flags) ? safeMode(caller, mode) : 0),
      isHeld ? held->right : granted);
  if (isDevice(file->type) && !caller.isProgram())
    file->right = Right::Use;
  target.vet(*file);
  if (exposesHost(caller, *file, writes))
    caller.deny(EACCES,
                "denied " + policy::escapeItem(pathOf(file->host)) + "; no policy can grant it");
  return caller.install(std::move(file), (guestFlags & O_CLOEXEC) != 0);
}

template <typename Where> Result open(Caller &caller, const Where &where, int flags, mode_t mode) {
  return openAt(caller, where, flags, mode);
}

Result create(Caller &caller, const Path &path, mode_t mode) {
  return openAt(caller, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

/// The file that a call is about: that at a path or, with `AT_EMPTY_PATH`, an open one.
class Object {
public:
  Object(Caller &caller, const Location &location, int flags, Need need) {
    if (!location.path.empty() || (flags & AT_EMPTY_PATH) == 0)
      found_ = find(Target(caller, location, lastLink(flags)), need);
    else if (location.folder == AT_FDCWD)
      found_ = find(Target(caller, {AT_FDCWD, "."}, LastLink::Follow), need);
    else if (need == Need::LookUp)
      open_ = AnyFile(caller, location.folder).open;
    else
      open_ = File<Right::Modify>(caller, location.folder).open;
  }

  [[nodiscard]] int host() const { return open_ ? open_->host : found_.number(); }
  /// For the calls that do not take a file descriptor opened with `O_PATH`.
  [[nodiscard]] std::string link() const { return magicLink(host()); }

private:
  static HostFile find(const Target &target, Need need) {
    target.demand(need);
    return need == Need::Change ? target.objectToChange() : target.object();
  }

  HostFile found_;
  std::shared_ptr<OpenFile> open_;
};

Result statusAt(Caller &caller, const Location &location, Out<struct stat> status, int flags) {
  const Object object(caller, location, flags, Need::LookUp);
  return status.fill([&](struct stat *into) { return hostCall(SYS_fstat, object.host(), into); });
}

template <int kFlags> Result status(Caller &caller, const Path &path, Out<struct stat> into) {
  return statusAt(caller, path, into, kFlags);
}

Result statusWithFlags(Caller &caller, const PathAt &path, Out<struct stat> into, int flags) {
  return statusAt(caller, path, into, flags);
}

Result extendedStatus(Caller &caller, const PathAt &path, int flags, unsigned mask,
                      Out<struct statx> status) {
  const Object object(caller, path, flags, Need::LookUp);
  return status.fill([&](struct statx *into) {
    return hostCall(SYS_statx, object.host(), "", AT_EMPTY_PATH, mask, into);
  });
}

Result fileSystemStatus(Caller &caller, const Path &path, Out<struct statfs> status) {
  const Object object(caller, path, 0, Need::LookUp);
  return status.fill(
      [&](struct statfs *into) { return hostCall(SYS_fstatfs, object.host(), into); });
}

Result accessAt(Caller &caller, const Location &location, int mode, int flags) {
  const Target target(caller, location, lastLink(flags));
  const bool reads = (mode & R_OK) != 0;
  const bool writes = (mode & W_OK) != 0;
  const bool isHeld = isAlreadyAllowed(target, reads, writes);
  if (reads && !isHeld)
    target.demand(Need::Read);
  if (writes && !isHeld)
    target.demand(Need::Write);
  const HostFile object = target.demand(Need::LookUp).object();
  return hostCall(SYS_access, magicLink(object.number()).c_str(), mode);
}

template <typename Where> Result access(Caller &caller, const Where &where, int mode) {
  return accessAt(caller, where, mode, 0);
}

Result accessWithFlags(Caller &caller, const PathAt &path, int mode, int flags) {
  return accessAt(caller, path, mode, flags);
}

template <typename Where>
Result readLink(Caller &caller, const Where &where, const OutBytes &into) {
  if (caller.remote != nullptr && where.path.ends_with("self"))
    if (const std::optional<std::string> text = Target(caller, where, LastLink::Keep).ownLinkText())
      return static_cast<Result>(text->copy(static_cast<char *>(into.data()), into.size()));
  const Object link(caller, where, AT_SYMLINK_NOFOLLOW, Need::LookUp);
  const Result result = hostCall(SYS_readlinkat, link.host(), "", into.data(), into.size());
  // The object exists, so this is how Linux says that it is no link.
  return result == -ENOENT ? -EINVAL : result;
}

Result truncate(Caller &caller, const Path &path, off_t size) {
  const Object object(caller, path, 0, Need::Write);
  prepareToShrink(caller, object.host(), size);
  return hostCall(SYS_truncate, object.link().c_str(), size);
}

template <typename Where>
Result changeModeWithFlags(Caller &caller, const Where &where, mode_t mode, int flags) {
  if ((flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0)
    return -EINVAL;
  const Object object(caller, where, flags, Need::Change);
  struct stat status{};
  orThrow(hostCall(SYS_fstat, object.host(), &status));
  if (S_ISLNK(status.st_mode))
    return -EOPNOTSUPP;
  return hostCall(SYS_chmod, object.link().c_str(), safeMode(caller, mode, status.st_mode));
}

template <typename Where> Result changeMode(Caller &caller, const Where &where, mode_t mode) {
  return changeModeWithFlags(caller, where, mode, 0);
}

Result changeFileMode(Caller &caller, const File<Right::Modify> &file, mode_t mode) {
  return hostCall(SYS_fchmod, file.host(), safeMode(caller, mode, file.open->type));
}

Result changeOwnerOf(const Object &object, uid_t user, gid_t group) {
  return hostCall(SYS_fchownat, object.host(), "", user, group, AT_EMPTY_PATH);
}

template <int kFlags>
Result changeOwner(Caller &caller, const Path &path, uid_t user, gid_t group) {
  return changeOwnerOf(Object(caller, path, kFlags, Need::Change), user, group);
}

Result changeOwnerAt(Caller &caller, const PathAt &path, uid_t user, gid_t group, int flags) {
  return changeOwnerOf(Object(caller, path, flags, Need::Change), user, group);
}

Result changeFileOwner(Caller & /*caller*/, const File<Right::Modify> &file, uid_t user,
                       gid_t group) {
  return hostCall(SYS_fchown, file.host(), user, group);
}

Result changeTimes(Caller &caller, int folder, const Nullable<String> &path,
                   const Nullable<In<std::array<timespec, 2>>> &times, int flags) {
  const Object object(caller, {folder, path ? path->text : ""}, path ? flags : AT_EMPTY_PATH,
                      Need::Change);
  return hostCall(SYS_utimensat, AT_FDCWD, object.link().c_str(),
                  times ? times->value.data() : nullptr, 0);
}

using enum Admission;
constexpr std::array kRows{
    row<open<Path>>(SYS_open, Free),
    row<open<PathAt>>(SYS_openat, Free),
    row<create>(SYS_creat, Free),
    row<status<0>>(SYS_stat, Free),
    row<status<AT_SYMLINK_NOFOLLOW>>(SYS_lstat, Free),
    row<statusWithFlags>(SYS_newfstatat, Free),
    row<extendedStatus>(SYS_statx, Free),
    row<fileSystemStatus>(SYS_statfs, Free),
    row<access<Path>>(SYS_access, Free),
    row<access<PathAt>>(SYS_faccessat, Free),
    row<accessWithFlags>(SYS_faccessat2, Free),
    row<readLink<Path>>(SYS_readlink, Free),
    row<readLink<PathAt>>(SYS_readlinkat, Free),
    row<truncate>(SYS_truncate, Free),
    row<changeMode<Path>>(SYS_chmod, Free),
    row<changeMode<PathAt>>(SYS_fchmodat, Free),
    row<changeModeWithFlags<PathAt>>(kFchmodat2, Free),
    row<changeFileMode>(SYS_fchmod, WriteFileDescriptor),
    row<changeOwner<0>>(SYS_chown, Free),
    row<changeOwner<AT_SYMLINK_NOFOLLOW>>(SYS_lchown, Free),
    row<changeOwnerAt>(SYS_fchownat, Free),
    row<changeFileOwner>(SYS_fchown, WriteFileDescriptor),
    row<changeTimes>(SYS_utimensat, Free),
};

} // namespace

std::span<const Row> pathCalls() { return kRows; }

} // namespace cheri::kernel
