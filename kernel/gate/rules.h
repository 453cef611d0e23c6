// The policy's rules on single system calls.
#pragma once

#include "gate/caller.h"

namespace cheri::kernel {

/// Returns whether a rule allows the call outright, and throws if one refuses it.
bool applyRules(const Caller &caller, std::span<const policy::Rule> rules, uint32_t number,
                const policy::RuleArguments &arguments);

/// For a call that needs a rule and has none. A security manager cannot stand in for the rule: its
/// `syscall` permission is the one that harmless calls need too.
void demandRule(const Caller &caller, const Row &row, const Words &words);

} // namespace cheri::kernel
