#include "gate/paths.h"

#include <filesystem>

#include "gate/host_files.h"
#include "gate/plain_open.h"
#include "gate/proc_files.h"

namespace cheri::kernel {
namespace {

std::string orThrow(const std::filesystem::path &path, const std::error_code &error) {
  if (error)
    throw Errno{error.value()};
  return path;
}

std::string workingDirectory() {
  std::error_code error;
  return orThrow(std::filesystem::current_path(error), error);
}

std::optional<Self> selfOf(const Caller &caller) {
  if (caller.remote == nullptr)
    return std::nullopt;
  return Self{.process = caller.remote->processNumber(), .thread = caller.remote->threadNumber()};
}

Permission filePermission(const std::string &path, const char *action) {
  return {.kind = Permission::Kind::File, .name = path, .action = action};
}

} // namespace

std::string pathOf(int fileDescriptor) {
  std::error_code error;
  return orThrow(std::filesystem::read_symlink(magicLink(fileDescriptor), error), error);
}

Target::Target(Caller &caller, const Location &location, LastLink lastLink)
    : caller_(&caller), lastLink_(lastLink), path_{.text = location.path} {
  if (location.path.empty())
    throw Errno{ENOENT};
  const bool isRelative = !location.path.starts_with('/');
  if (isRelative && location.folder != AT_FDCWD)
    folder_ = OwnFile(caller, location.folder).open;
  if (caller.isProgram()) {
    if (location.path.starts_with("/dev/") || location.path.starts_with("/proc/"))
      resolve(location.path);
    return;
  }

  for (const std::string &warning : caller.authority().files().warnings())
    caller.logOnce(warning);
  if (folder_ && folder_->type != S_IFDIR)
    throw Errno{ENOTDIR};
  const std::string start = !isRelative ? "" : folder_ ? pathOf(folder_->host) : workingDirectory();
  resolve(start + "/" + location.path);
}

void Target::resolve(std::string path) {
  const FileGrants &grants = caller_->authority().files();
  // An error outside the grants would tell the sandbox what is there.
  const auto notice = [&](const Obstacle &obstacle) {
    if (obstacle.error != 0 && (grants.mayRead(obstacle.path) || grants.mayWrite(obstacle.path)))
      throw Errno{obstacle.error};
    if (obstacle.error == 0 && caller_->remote != nullptr)
      links_.push_back(obstacle.path);
  };
  for (int links = 0; links < kMostLinks; ++links) {
    PlainPath plain = makePlain(path, lastLink_, notice, selfOf(*caller_));
    if (!plain.fileDescriptor) {
      path_ = caller_->isProgram() ? PlainPath{.text = std::move(path)} : std::move(plain);
      return;
    }
    // Another process's standard input leads nowhere, just as a sandbox's does.
    const int number = *plain.fileDescriptor;
    std::shared_ptr<OpenFile> file = number == STDIN_FILENO
                                         ? caller_->fileDescriptors().find(number)
                                         : caller_->find(number, Right::Use);
    if (!file)
      throw Errno{ENOENT};
    if (!plain.rest.empty()) {
      if (file->type != S_IFDIR)
        throw Errno{ENOTDIR};
      path = pathOf(file->host) + plain.rest;
      continue;
    }
    path_ = std::move(plain);
    // The host's standard input is not the sandbox's, so it takes a grant of its own.
    link_ = magicLink(std::max(file->host, STDIN_FILENO));
    if (file->host < 0)
      return;
    if (lastLink_ == LastLink::Follow)
      path_.text = pathOf(file->host);
    fileDescriptor_ = std::move(file);
    return;
  }
  throw Errno{ELOOP};
}

void Target::refuse(const char *action, const char *reason) const {
  caller_->deny(EACCES, std::string("denied ") + action + " " + policy::escapeItem(path_.text) +
                            ", " + reason + "; no policy can grant it");
}

void Target::refuseIfHosts(Need need) const {
  const std::string &path = path_.text;
  if (isPrivateToProcess(path) || (isMonitoringFile(path) && need != Need::LookUp))
    refuse("access to", "which exposes a process");
  if (need == Need::LookUp || need == Need::Read)
    return;
  if (isHostsInput() || (fileDescriptor_ && fileDescriptor_->right == Right::Write))
    refuse("changing", "which is a standard stream of the host's");
  if (isHostCode(path))
    refuse("changing", "which the host is running");
  if (need != Need::Write && holdsHostCode(path))
    refuse("changing", "which holds code that the host is running");
}

void Target::refuseIfDevice(const HostFile &folder, const std::string &name) const {
  struct stat status{};
  if (!caller_->isProgram() &&
      fstatat(folder.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
      isDevice(status.st_mode))
    refuse("changing or removing", "which is a device");
}

const Target &Target::demand(Need need, Naming naming) const {
  if (caller_->isProgram())
    return *this;
  if (need == Need::LookUp && fileDescriptor_)
    return *this;
  const FileGrants &grants = caller_->authority().files();
  if (caller_->remote != nullptr && !isHostsInput() &&
      isExempt(need,
               grants.mayRead(path_.text) && (need <= Need::Read || grants.mayWrite(path_.text))))
    return *this;
  refuseIfHosts(need);
  if (need == Need::LookUp) {
    demandLookUp();
    return *this;
  }
  demandGrant(need, naming);
  return *this;
}

void Target::demandGrant(Need need, Naming naming) const {
  // A pipe or a socket has no path to grant.
  if (!path_.text.starts_with('/'))
    throw Errno{EACCES};
  const FileGrants &grants = caller_->authority().files();
  const std::string &path = path_.text;
  const bool reads = need == Need::Read;
  const bool granted = isHostsInput() ? grants.isReadGrant(path)
                       : reads        ? grants.mayRead(path)
                                      : grants.mayWrite(path);
  if (granted && !caller_->process.supervisor.hasSecurityManager())
    return;
  const char *key = reads ? "read" : "write";
  const size_t folderEnd = naming == Naming::Unique ? path.rfind('/') : 0;
  caller_->demand({.granted = granted,
                   .permission = filePermission(path, need == Need::Delete ? "delete" : key),
                   .action = (reads ? "reading " : "writing ") + policy::escapeItem(path),
                   .key = key,
                   .item = policy::escapeItem(folderEnd == 0 ? path : path.substr(0, folderEnd))});
}

void Target::demandLookUp() const {
  const Authority &authority = caller_->authority();
  const std::string &path = path_.text;
  if (isOnlyAncestor())
    return;
  const bool granted = authority.files().mayRead(path) || authority.files().mayWrite(path);
  if (!granted && !caller_->securityManagerDecides()) {
    if (authority.learner() == nullptr) {
      demand(Need::Read);
      return;
    }
    authority.learner()->addLookUp(authority.name(), policy::escapeItem(path));
  }
  if (!permits("read") && !permits("write"))
    caller_->demand(filePermission(path, "read"));
}

bool Target::permits(const char *action) const {
  Supervisor &supervisor = caller_->process.supervisor;
  return !supervisor.hasSecurityManager() || supervisor.permits(filePermission(path_.text, action));
}

bool Target::isWritable() const {
  return caller_->isProgram() || ((caller_->authority().files().mayWrite(path_.text) ||
                                   caller_->securityManagerDecides()) &&
                                  permits("write") && !isHostsInput() && !isHostCode(path_.text));
}

bool Target::isChangeable() const {
  return caller_->isProgram() || (isWritable() && !holdsHostCode(path_.text));
}

void Target::demandNewName(const Target &to) const {
  demand(Need::Change);
  to.demand(Need::Change);
  if (caller_->isProgram())
    return;
  // A learner cannot know yet whether the new name will be read.
  const Authority &authority = caller_->authority();
  if (authority.learner() != nullptr || authority.files().holdsReadable(to.path_.text))
    demandGrant(Need::Read, Naming::Stable);
  else if (to.permits("read"))
    caller_->demand(filePermission(path_.text, "read"));
}

bool Target::isHiddenByMove(const Target &to) const {
  const FileGrants &grants = caller_->authority().files();
  return grants.holdsReadable(path_.text) && !grants.mayRead(to.path_.text);
}

bool Target::isGrantItself() const { return caller_->authority().files().isWriteGrant(path_.text); }

bool Target::isOnlyAncestor() const {
  const FileGrants &grants = caller_->authority().files();
  return grants.leadsToGrant(path_.text) && !grants.mayRead(path_.text) &&
         !grants.mayWrite(path_.text);
}

bool Target::isKnownToExist() const {
  const Authority &authority = caller_->authority();
  const bool mayKnow = isOnlyAncestor() || authority.learner() != nullptr ||
                       (authority.files().mayRead(path_.text) && permits("read"));
  struct stat status{};
  if (!mayKnow || lstat(path_.text.c_str(), &status) != 0)
    return false;
  demandLookUp();
  return true;
}

int Target::heldMode() const {
  if (caller_->usesRemoteFiles)
    return caller_->remote->accessMode(*path_.fileDescriptor, fileDescriptor_->host);
  return kernel::orThrow(hostCall(SYS_fcntl, fileDescriptor_->host, F_GETFL)) &
         (O_ACCMODE | O_PATH);
}

std::optional<std::string> Target::ownLinkText() const {
  const std::optional<Self> self = selfOf(*caller_);
  return self ? self->readLink(path_.text) : std::nullopt;
}

bool Target::mayWaitToOpen() const {
  struct stat status{};
  const std::string &path = link_.empty() ? path_.text : link_;
  return fstatat(folder_ ? folder_->host : AT_FDCWD, path.c_str(), &status, 0) == 0 &&
         mayWait(status);
}

Result Target::openPath(const std::string &path, int flags, mode_t mode) const {
  flags |= O_CLOEXEC;
  if (caller_->isProgram())
    return hostCall(SYS_openat, folder_ ? folder_->host : AT_FDCWD, path.c_str(), flags, mode);
  return openPlain(path, flags, mode, caller_->process.fileMask);
}

Result Target::openAfresh(int flags, mode_t mode) const {
  if (lastLink_ != LastLink::Follow)
    flags |= O_NOFOLLOW;
  if (link_.empty())
    return openPath(path_.ending == PlainPath::Ending::Name ? path_.text : path_.text + "/", flags,
                    mode);
  const auto reopen = [&] { return hostCall(SYS_open, link_.c_str(), flags | O_CLOEXEC, mode); };
  return (flags & O_TMPFILE) == O_TMPFILE ? caller_->process.fileMask.apply(reopen) : reopen();
}

Result Target::open(int flags, mode_t mode) const {
  if ((flags & O_PATH) == 0 && areFileDescriptorsKept())
    if (const Result found = openAfresh(O_PATH | (flags & O_NOFOLLOW), 0); found >= 0)
      if (const Result kept = takeKeptFileDescriptor(HostFile(found).number(), flags); kept >= 0)
        return kept;
  return openAfresh(flags, mode);
}

HostFile Target::object() const { return HostFile(open(O_PATH, 0)); }

HostFile Target::objectToChange() const {
  HostFile found = object();
  refuseIfDevice(found, "");
  return found;
}

Target::Entry Target::entryToChange() const {
  Entry found = entry();
  refuseIfDevice(found.folder, found.name);
  return found;
}

Target::Entry Target::entry() const {
  const std::string &path = path_.text;
  if (!link_.empty())
    throw Errno{EPERM};
  // Linux refuses to add or remove such a name, with the error that suits the call.
  if (path_.ending == PlainPath::Ending::Dots)
    return {.folder = object(), .name = "."};
  const size_t last = path.find_last_not_of('/');
  const size_t start = last == std::string::npos ? 0 : path.rfind('/', last) + 1;
  return {.folder = HostFile(openPath(start == 0 ? "." : path.substr(0, start), O_PATH, 0)),
          .name = path.substr(start) + (path_.ending == PlainPath::Ending::Slash ? "/" : "")};
}

} // namespace cheri::kernel
