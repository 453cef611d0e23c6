// `cheri-jni policy check`: explains a policy, and compiles the filters of its processes.

#include <algorithm>
#include <array>
#include <iostream>

#include "cheri/kernel/describe.h"
#include "cheri/policy/explain.h"
#include "cheri/process/defaults.h"
#include "cheri/process/filter.h"
#include "commands.h"

namespace cheri::command {
namespace {

/// A call, and one that does the same job and that only a process can make.
constexpr auto kProcessTwins = std::to_array<std::pair<const char *, const char *>>({
    {"read", "preadv2"},
    {"read", "copy_file_range"},
    {"write", "pwritev2"},
    {"write", "copy_file_range"},
    {"close", "close_range"},
    {"futex", "futex_waitv"},
    {"getdents64", "getdents"},
    {"utimensat", "utime"},
    {"utimensat", "utimes"},
    {"utimensat", "futimesat"},
    {"mprotect", "pkey_mprotect"},
});

std::vector<std::string> findWarnings(const policy::ClassPolicy &policy) {
  std::vector<std::string> warnings = kernel::findWarnings(policy);
  const auto refuses = [&](const char *call) {
    const auto found = policy.rules.find(call);
    return found != policy.rules.end() &&
           std::ranges::any_of(found->second, [](const policy::Rule &rule) {
             return rule.action != policy::Action::Allow;
           });
  };
  if (policy.isolation == policy::Isolation::Process)
    for (const auto &[call, twin] : kProcessTwins)
      if (refuses(call) && !refuses(twin))
        warnings.push_back(std::string("the rules on ") + call + " do not apply to " + twin);
  return warnings;
}

} // namespace

int checkPolicy(const std::string &path, bool printsFilters) {
  const policy::Policy policy = policy::Policy::load(path, kernel::findSystemCall);
  std::string filters;
  std::vector<std::string> names = policy.classNames();
  names.emplace_back(policy::Policy::kOthers);
  for (const std::string &name : names) {
    const std::shared_ptr<const policy::ClassPolicy> settings = policy.forClass(name);
    if (settings->isolation != policy::Isolation::Process)
      continue;
    try {
      const process::Filter filter(process::merge(process::defaultCalls(*settings), *settings));
      filters +=
          "The seccomp filter of " +
          (name == policy::Policy::kOthers ? "every other library" : policy::escapeItem(name)) +
          "\n" + filter.listing();
    } catch (const process::FilterError &error) {
      throw policy::PolicyError(path + ": " + policy::escapeItem(name) + ": " + error.what());
    }
  }
  std::cout << policy::explain(policy, findWarnings);
  if (printsFilters)
    std::cout << (filters.empty() ? "No library has isolation = process, so there is no filter.\n"
                                  : filters);
  return 0;
}

} // namespace cheri::command
