#include "gate/caller.h"

#include "cheri/format.h"

namespace cheri::kernel {

Permission runtimePermission(Admission admission) {
  const char *name = "syscall";
  if (admission == Admission::ReadFileDescriptor)
    name = "readFileDescriptor";
  else if (admission == Admission::WriteFileDescriptor)
    name = "writeFileDescriptor";
  return {.kind = Permission::Kind::Runtime, .name = name, .action = ""};
}

void Caller::demand(const Request &request) const {
  if (!request.granted && !securityManagerDecides())
    grantOrDeny(request.action, request.key, request.item);
  demand(request.permission);
}

void Caller::grantOrDeny(const std::string &action, const std::string &key,
                         const std::string &item) const {
  if (policy::Learner *learner = authority().learner()) {
    learner->add(authority().name(), key, item);
    return;
  }
  deny(EACCES, cheri::format("denied {}; to allow it, add to the policy: {}.{} = {}", action,
                             policy::escapeItem(authority().name()), key, item));
}

void Caller::demand(const Permission &permission) const {
  if (!process.supervisor.hasSecurityManager() || process.supervisor.permits(permission))
    return;
  constexpr std::array kClasses{"java.lang.RuntimePermission", "java.io.FilePermission",
                                "java.net.SocketPermission"};
  const bool hasAction = permission.kind != Permission::Kind::Runtime;
  deny(EACCES,
       cheri::format("denied by the security manager; to allow it, grant: permission {} \"{}\"{};",
                     kClasses.at(static_cast<size_t>(permission.kind)),
                     policy::escapeItem(permission.name),
                     hasAction ? cheri::format(", \"{}\"", permission.action) : ""));
}

void Caller::demandFor(Admission admission) const { demand(runtimePermission(admission)); }

bool Caller::securityManagerDecides() const {
  return authority().policy().securityManager == policy::SecurityManagerRole::Decides &&
         process.supervisor.hasSecurityManager();
}

void Caller::logOnce(const std::string &event) const {
  if (const std::optional<std::string> line = authority().noteOnce(event))
    process.supervisor.log(*line);
}

void Caller::deny(int error, const std::string &event) const {
  process.supervisor.countDenial();
  logOnce(event);
  throw Errno{error};
}

void Caller::exceed(const char *what, const char *key, uint32_t quota, int error) const {
  deny(error,
       cheri::format("a sandbox has used its {} {}; to allow more, set in the policy: {}.{} = {}",
                     quota, what, policy::escapeItem(authority().name()), key,
                     std::max(2 * quota, 1U)));
}

Fault Caller::restarted(std::string_view need) const {
  return {FaultKind::Reset, "the sandbox was restarted, and this call " + std::string(need) + ": " +
                                thread.sandbox().reason()};
}

int Caller::install(std::shared_ptr<OpenFile> file, bool closeOnExec, int lowest) const {
  if (usesRemoteFiles)
    return installRemote(*file, closeOnExec);
  const std::optional<int> number =
      fileDescriptors().add(std::move(file), closeOnExec, lowest, thread.callNumber());
  if (!number)
    exceed("file descriptors", "descriptors", authority().policy().fileDescriptors, EMFILE);
  return *number;
}

int Caller::install(HostFile file, Right right, bool closeOnExec) const {
  return install(std::make_shared<OpenFile>(std::move(file), right), closeOnExec);
}

std::array<int, 2> Caller::installPair(std::array<int, 2> hosts, bool closeOnExec) const {
  HostFile first(hosts[0]);
  HostFile second(hosts[1]);
  const int number = install(std::move(first), Right::Use, closeOnExec);
  try {
    return {number, install(std::move(second), Right::Use, closeOnExec)};
  } catch (const Errno &) {
    fileDescriptors().close(number);
    throw;
  }
}

} // namespace cheri::kernel
