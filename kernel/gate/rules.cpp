#include "gate/rules.h"

#include <sys/ioctl.h>

#include "cheri/format.h"

namespace cheri::kernel {

bool applyRules(const Caller &caller, std::span<const policy::Rule> rules, uint32_t number,
                const policy::RuleArguments &arguments) {
  const policy::Rule *rule = policy::firstMatch(rules, arguments);
  if (rule == nullptr || rule->action == policy::Action::Allow)
    return rule != nullptr;
  caller.process.supervisor.countDenial();
  if (rule->action == policy::Action::Fail)
    throw Errno{rule->error};
  throw Fault(FaultKind::Permission, cheri::format("system call {} met the policy's rule '{}'",
                                                   callName(number), toString(*rule)));
}

void demandRule(const Caller &caller, const Row &row, const Words &words) {
  std::string rule = "allow";
  if (row.number == SYS_ioctl) {
    const policy::RuleArguments arguments = row.ruleArguments(words);
    // Every libc asks this of its streams, and takes the answer for "not a terminal".
    if (arguments[1] == TIOCGWINSZ || arguments[1] == TCGETS)
      throw Errno{ENOTTY};
    rule += cheri::format(" if arg0 == {} and arg1 == {:#x}", static_cast<int>(arguments[0]),
                          arguments[1]);
  }
  const std::string name(callName(row.number));
  caller.grantOrDeny(name, "syscall." + name, rule);
}

} // namespace cheri::kernel
