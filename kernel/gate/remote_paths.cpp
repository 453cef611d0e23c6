// What `Target` does differently for a call from another process.

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "gate/paths.h"
#include "gate/proc_files.h"

namespace cheri::kernel {

bool Target::isExempt(Need need, bool granted) const {
  const RemoteCall &remote = *caller_->remote;
  const FileGrants &grants = caller_->authority().files();
  const std::string &path = path_.text;
  const std::optional<ProcessPath> described = splitProcessPath(path);
  if (described && described->process != remote.processNumber())
    refuse("access to", "which describes another process");
  if (granted && !described && !caller_->process.supervisor.hasSecurityManager())
    return false;

  const bool reads = need == Need::LookUp || need == Need::Read;
  const bool trustsLinks =
      std::ranges::none_of(links_, [&](const std::string &link) { return grants.mayWrite(link); });
  switch (remote.exemption(path, std::span(links_).first(trustsLinks ? links_.size() : 0))) {
  case Exemption::None:
    break;
  case Exemption::Hidden:
    if (reads && !granted && !grants.mayWrite(path) && !grants.leadsToGrant(path))
      throw Errno{EACCES};
    break;
  case Exemption::LookUp:
    return need == Need::LookUp;
  case Exemption::SharedObject:
    // It could give an unreadable file such a name, and such a header.
    if (isWritable())
      return false;
    mustBeSharedObject_ = need == Need::Read;
    return reads;
  case Exemption::Read:
    return reads;
  case Exemption::ReadAndWrite:
    return reads || need == Need::Write;
  }

  if (!described || !reads || isPrivateToProcess(path))
    return false;
  // The policy's `/proc/self` was resolved in the host.
  const std::string rest(described->rest);
  const std::string name = "/proc/self" + rest;
  caller_->demand(
      {.granted = grants.mayRead("/proc/" + std::to_string(hostProcess().value_or(0)) + rest),
       .permission = {.kind = Permission::Kind::File, .name = name, .action = "read"},
       .action = "reading " + policy::escapeItem(name),
       .key = "read",
       .item = policy::escapeItem(name)});
  return true;
}

void Target::vet(const OpenFile &opened) const {
  Elf64_Ehdr header{};
  if (!mustBeSharedObject_ ||
      (S_ISREG(opened.type) && hostCall(SYS_pread64, opened.host, &header, sizeof header, 0) > 0 &&
       std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN))
    return;
  demandGrant(Need::Read, Naming::Stable);
}

} // namespace cheri::kernel
