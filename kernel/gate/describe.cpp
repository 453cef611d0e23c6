#include "cheri/kernel/describe.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "cheri/format.h"
#include "gate/file_grants.h"
#include "gate/table.h"

namespace cheri::kernel {
namespace {

/// Calls that do the same job, so that a rule on one is easily avoided through another.
constexpr auto kFamilies = std::to_array<std::string_view>({
    "open openat creat",
    "read readv pread64 preadv sendfile splice",
    "write writev pwrite64 pwritev sendfile splice",
    "stat lstat newfstatat statx",
    "access faccessat faccessat2",
    "unlink unlinkat",
    "rmdir unlinkat",
    "mkdir mkdirat",
    "rename renameat renameat2",
    "link linkat",
    "symlink symlinkat",
    "chmod fchmod fchmodat",
    "chown lchown fchown fchownat",
    "pipe pipe2",
    "accept accept4",
    "sendto sendmsg sendmmsg",
    "recvfrom recvmsg recvmmsg",
    "poll ppoll select pselect6",
    "epoll_create epoll_create1",
    "epoll_wait epoll_pwait epoll_pwait2",
    "nanosleep clock_nanosleep",
});

using Lines = std::vector<std::string>;

void warnAboutFiles(const policy::ClassPolicy &policy, Lines &lines) {
  const FileGrants grants(policy);
  for (const std::string &warning : grants.warnings())
    lines.push_back(warning);
  if (grants.mayWrite("/tmp"))
    lines.emplace_back("a JVM keeps files of its own in /tmp; grant a folder below it");
  std::set<std::string> paths(policy.read.begin(), policy.read.end());
  paths.insert(policy.write.begin(), policy.write.end());
  std::error_code error;
  for (const std::string &path : paths)
    if (!std::filesystem::exists(path, error))
      lines.push_back(policy::escapeItem(path) + " does not exist on this machine");
  for (const std::string &path : policy.write)
    if (!grants.mayRead(std::filesystem::weakly_canonical(path, error).string()))
      lines.push_back("writing does not imply reading, and " + policy::escapeItem(path) +
                      " cannot be read");
}

void warnAboutRules(const policy::ClassPolicy &policy, Lines &lines) {
  const auto refuses = [&](std::string_view call) {
    const auto found = policy.rules.find(call);
    return found != policy.rules.end() &&
           std::ranges::any_of(found->second, [](const policy::Rule &rule) {
             return rule.action != policy::Action::Allow;
           });
  };
  for (const std::string_view family : kFamilies) {
    std::string ruled;
    std::string others;
    std::istringstream words{std::string(family)};
    for (std::string call; words >> call;) {
      std::string &list = refuses(call) ? ruled : others;
      list += cheri::format("{}{}", list.empty() ? "" : ", ", call);
    }
    if (!ruled.empty() && !others.empty())
      lines.push_back(cheri::format("the rules on {} do not apply to {}", ruled, others));
  }
}

bool alwaysFails(const Row *row) {
  return row == nullptr || row->admission == Admission::ProgramOnly;
}

} // namespace

std::optional<policy::SystemCall> findSystemCall(std::string_view name) {
  const std::optional<uint32_t> number = findCallNumber(name);
  if (!number)
    return std::nullopt;
  const Row *row = findRow(*number);
  return policy::SystemCall{.arity = row != nullptr ? row->arity : policy::RuleArguments().size(),
                            .mayBeAllowed = !alwaysFails(row)};
}

Lines findWarnings(const policy::ClassPolicy &policy) {
  Lines lines;
  warnAboutFiles(policy, lines);
  warnAboutRules(policy, lines);
  return lines;
}

std::string describeCall(uint32_t number) {
  const std::string name(callName(number));
  const Row *row = findRow(number);
  if (alwaysFails(row))
    return name + " (always fails)";
  return row->admission == Admission::ByRule ? name + " (needs a rule)" : name;
}

} // namespace cheri::kernel
