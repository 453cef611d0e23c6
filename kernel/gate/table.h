// The gate's table: one row for each system call that a sandbox can make.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "cheri/abi.h"
#include "cheri/gate_calls.h"
#include "cheri/policy/rule.h"

namespace cheri::kernel {

class Caller;

inline constexpr uint32_t kCallLimit = CHERI_GATE_CALL_LIMIT;

/// Linux 6.6 added it, so older headers lack its number.
inline constexpr uint32_t kFchmodat2 = 452;
/// Likewise, since Linux 5.11.
inline constexpr uint32_t kEpollPwait2 = 441;

using Words = std::array<abi::Word, policy::RuleArguments().size()>;

/// What a call needs before its handler runs. A rule can refuse any call.
enum class Admission : uint8_t {
  Free,                ///< It stays inside the sandbox, or its handler checks a grant.
  Syscall,             ///< A security manager is asked for the `RuntimePermission` of this name.
  ReadFileDescriptor,  ///< Likewise `readFileDescriptor`.
  WriteFileDescriptor, ///< Likewise `writeFileDescriptor`.
  ByRule,              ///< As `Syscall`, but denied unless a rule allows it.
  ProgramOnly,         ///< It changes the whole host process.
};

struct Row {
  uint32_t number;
  Admission admission;
  uint8_t arity;
  /// Checks the arguments against the handler's signature, then runs it.
  abi::Word (*run)(Caller &, const Words &);
  policy::RuleArguments (*ruleArguments)(const Words &);
};

/// Null if the gate has no such call.
const Row *findRow(uint32_t number);

/// These know all of Linux's calls, with a row or without.
std::optional<uint32_t> findCallNumber(std::string_view name);
std::string_view callName(uint32_t number);

// The table's parts, each in the file of its name in calls/.
std::span<const Row> clockCalls();
std::span<const Row> controlCalls();
std::span<const Row> eventCalls();
std::span<const Row> fileDescriptorCalls();
std::span<const Row> folderCalls();
std::span<const Row> memoryCalls();
std::span<const Row> messageCalls();
std::span<const Row> optionCalls();
std::span<const Row> pathCalls();
std::span<const Row> pollCalls();
std::span<const Row> processCalls();
std::span<const Row> socketCalls();
std::span<const Row> threadCalls();
std::span<const Row> transferCalls();

} // namespace cheri::kernel
