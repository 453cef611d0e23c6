#include "gate/paths.h"

#include <linux/openat2.h>

#include <filesystem>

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

Permission filePermission(const std::string &path, const char *action) {
  return {.kind = Permission::Kind::File, .name = path, .action = action};
}

} // namespace

std::string pathOf(int descriptor) {
  std::error_code error;
  return orThrow(std::filesystem::read_symlink(magicLink(descriptor), error), error);
}

Target::Target(Caller &caller, const Location &location, LastLink lastLink)
    : caller_(&caller), lastLink_(lastLink), path_{.text = location.path} {
  if (location.path.empty())
    throw Errno{ENOENT};
  const bool isRelative = !location.path.starts_with('/');
  if (isRelative && location.folder != AT_FDCWD)
    folder_ = OwnFile(caller, location.folder).open;
  if (caller.isProgram())
    return;

  const FileGrants &grants = caller.authority().files();
  for (const std::string &warning : grants.warnings())
    caller.logOnce(warning);
  if (folder_ && folder_->type != S_IFDIR)
    throw Errno{ENOTDIR};
  const std::string start = !isRelative ? "" : folder_ ? pathOf(folder_->host) : workingDirectory();
  // An error outside the grants would tell the sandbox what is there.
  path_ = makePlain(start + "/" + location.path, lastLink, [&](const Obstacle &obstacle) {
    if (obstacle.error != 0 && (grants.mayRead(obstacle.path) || grants.mayWrite(obstacle.path)))
      throw Errno{obstacle.error};
  });
}

const Target &Target::demand(Need need, Naming naming) const {
  if (caller_->isProgram())
    return *this;
  if (need == Need::LookUp) {
    demandLookUp();
    return *this;
  }
  const FileGrants &grants = caller_->authority().files();
  const std::string &path = path_.text;
  const bool reads = need == Need::Read;
  const bool granted = reads ? grants.mayRead(path) : grants.mayWrite(path);
  if (granted && !caller_->process.supervisor.hasSecurityManager())
    return *this;
  const char *key = reads ? "read" : "write";
  const size_t folderEnd = naming == Naming::Unique ? path.rfind('/') : 0;
  caller_->demand({.granted = granted,
                   .permission = filePermission(path, need == Need::Delete ? "delete" : key),
                   .action = (reads ? "reading " : "writing ") + escapeItem(path),
                   .key = key,
                   .item = escapeItem(folderEnd == 0 ? path : path.substr(0, folderEnd))});
  return *this;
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
    authority.learner()->addLookUp(authority.name(), escapeItem(path));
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
                                  permits("write"));
}

void Target::demandNewName(const Target &to) const {
  demand(Need::Write);
  to.demand(Need::Write);
  if (caller_->isProgram())
    return;
  // A learner cannot know yet whether the new name will be read.
  const Authority &authority = caller_->authority();
  if (authority.learner() != nullptr || authority.files().holdsReadable(to.path_.text))
    demand(Need::Read);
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

bool Target::mayWaitToOpen() const {
  struct stat status{};
  return fstatat(folder_ ? folder_->host : AT_FDCWD, path_.text.c_str(), &status, 0) == 0 &&
         mayWait(status);
}

Result Target::openPath(const std::string &path, int flags, mode_t mode) const {
  flags |= O_CLOEXEC;
  if (caller_->isProgram())
    return hostCall(SYS_openat, folder_ ? folder_->host : AT_FDCWD, path.c_str(), flags, mode);
  const open_how how{
      .flags = static_cast<uint32_t>(flags), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
  return hostCall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how);
}

Result Target::open(int flags, mode_t mode) const {
  return openPath(path_.ending == PlainPath::Ending::Name ? path_.text : path_.text + "/",
                  lastLink_ == LastLink::Follow ? flags : flags | O_NOFOLLOW, mode);
}

HostFile Target::object() const { return HostFile(open(O_PATH, 0)); }

Target::Entry Target::entry() const {
  const std::string &path = path_.text;
  // Linux refuses to add or remove such a name, with the error that suits the call.
  if (path_.ending == PlainPath::Ending::Dots)
    return {.folder = object(), .name = "."};
  const size_t last = path.find_last_not_of('/');
  const size_t start = last == std::string::npos ? 0 : path.rfind('/', last) + 1;
  return {.folder = HostFile(openPath(start == 0 ? "." : path.substr(0, start), O_PATH, 0)),
          .name = path.substr(start) + (path_.ending == PlainPath::Ending::Slash ? "/" : "")};
}

} // namespace cheri::kernel
