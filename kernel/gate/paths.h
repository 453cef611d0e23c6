// How a path from a sandbox becomes one of the host's file descriptors, under the policy.
#pragma once

#include <fcntl.h>

#include <string>

#include "gate/file_grants.h"
#include "gate/interface.h"

namespace cheri::kernel {

/// A copied path, and the file descriptor of the folder that it starts from if it is relative.
struct Location {
  int folder;
  std::string path;
};

/// A path alone.
struct Path : Location, Takes<uint64_t> {
  Path(Caller &caller, const Word *words) : Location{AT_FDCWD, String(caller, words).text} {}
};

/// A folder's file descriptor, then a path.
struct PathAt : Location, Takes<int, uint64_t> {
  PathAt(Caller &caller, const Word *words)
      : Location{static_cast<int>(words[0].value), String(caller, words + 1).text} {}
};

enum class Need : uint8_t {
  LookUp, ///< Its status: any grant at, above or below it will do.
  Read,
  Write,  ///< Its contents, or a new name.
  Change, ///< Its mode, owner, times or name, which no grant allows for a device.
  Delete, ///< Likewise.
};

/// A temporary file's name never comes again, so the line that would allow it names its folder.
enum class Naming : bool { Stable, Unique };

/// A location that is ready to be checked and opened. A program's is left for Linux to resolve.
class Target {
public:
  Target(Caller &caller, const Location &location, LastLink lastLink);

  /// Throws `EACCES` unless the sandbox may do this here.
  const Target &demand(Need need, Naming naming = Naming::Stable) const;
  /// Whether the sandbox may write here. Logs nothing.
  [[nodiscard]] bool isWritable() const;
  /// Likewise for `Need::Change`.
  [[nodiscard]] bool isChangeable() const;
  /// Throws `EACCES` unless this may be renamed or linked to `to`, and gains no right by that.
  void demandNewName(const Target &to) const;
  /// Whether the policy lets something at or below this be read, and would not at `to`.
  [[nodiscard]] bool isHiddenByMove(const Target &to) const;
  /// Whether the policy names exactly this for writing.
  [[nodiscard]] bool isGrantItself() const;
  /// Whether something is here, and the sandbox may know that. Logs nothing.
  [[nodiscard]] bool isKnownToExist() const;
  /// Whether a FIFO or a terminal was here a moment ago.
  [[nodiscard]] bool mayWaitToOpen() const;

  /// The sandbox's open file that the path leads to, as `/dev/fd/3` and `/dev/stdout` do, or null.
  [[nodiscard]] const std::shared_ptr<OpenFile> &fileDescriptor() const { return fileDescriptor_; }

  /// Its `O_ACCMODE`, or `O_PATH`.
  [[nodiscard]] int heldMode() const;
  /// Where this leads, if it is a link such as `/proc/self` that would mean the wrong process here.
  [[nodiscard]] std::optional<std::string> ownLinkText() const;
  /// Throws `EACCES` if what was opened is not what `demand` took it for.
  void vet(const OpenFile &opened) const;

  /// As the host's `openat`.
  [[nodiscard]] Result open(int flags, mode_t mode) const;
  /// The object itself, opened with `O_PATH`.
  [[nodiscard]] HostFile object() const;

  /// A name in a folder, for the calls that add or remove one. They never follow it.
  struct Entry {
    HostFile folder;
    std::string name;
  };
  [[nodiscard]] Entry entry() const;

  /// As `object` and `entry`, for `Need::Change` and `Need::Delete`: they refuse a device. They
  /// test what they have opened, and no sandbox can bring a device to a name in an open folder.
  [[nodiscard]] HostFile objectToChange() const;
  [[nodiscard]] Entry entryToChange() const;

private:
  void resolve(std::string path);
  [[nodiscard]] bool isHostsInput() const { return !link_.empty() && !fileDescriptor_; }
  [[noreturn]] void refuse(const char *action, const char *reason) const;
  void refuseIfHosts(Need need) const;
  void refuseIfDevice(const HostFile &folder, const std::string &name) const;
  [[nodiscard]] Result openAfresh(int flags, mode_t mode) const;
  [[nodiscard]] Result openPath(const std::string &path, int flags, mode_t mode) const;
  [[nodiscard]] bool permits(const char *action) const;
  [[nodiscard]] bool isOnlyAncestor() const;
  void demandLookUp() const;
  void demandGrant(Need need, Naming naming) const;
  /// Whether another process needs no grant for this. Throws `EACCES` if none would do.
  [[nodiscard]] bool isExempt(Need need, bool granted) const;

  Caller *caller_;
  LastLink lastLink_;
  /// Where a program's relative path starts; null for the working directory.
  std::shared_ptr<OpenFile> folder_;
  PlainPath path_;
  std::shared_ptr<OpenFile> fileDescriptor_;
  /// If it is set, Linux reaches the object by this link of its own, and `path_` is only its name.
  std::string link_;
  /// For another process: the links that were followed, and the condition of an exemption.
  std::vector<std::string> links_;
  mutable bool mustBeSharedObject_ = false;
};

/// The permission bits of `mode`. A sandbox class cannot make a set-user-ID or set-group-ID file.
/// On a folder, the second of those bits only chooses the group of new files.
inline mode_t safeMode(const Caller &caller, mode_t mode, mode_t type = S_IFREG) {
  return mode &
         (caller.isProgram() ? ALLPERMS : ACCESSPERMS | S_ISVTX | (S_ISDIR(type) ? S_ISGID : 0));
}

/// What a host file descriptor has open, as Linux names it now.
std::string pathOf(int fileDescriptor);

} // namespace cheri::kernel
