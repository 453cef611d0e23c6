// What happens to each system call that a helper makes.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "cheri/policy/policy.h"
#include "cheri/process/linux_calls.h"

namespace cheri::process {

class FilterError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

struct Verdict {
  /// Linux carries out the first two. The others notify the broker, which asks the table why.
  enum class Kind : uint8_t {
    Allow,
    Errno,  ///< It fails with `error`, and is not a denial: libraries probe for such calls.
    Broker, ///< The broker's handler decides.
    Deny,   ///< It fails with `error`, and the broker counts and logs it.
    Refuse, ///< A policy's `errno`: it fails with `error`, and the broker only counts it.
    Fault,  ///< A policy's `fault`.
  };

  static Verdict allow() { return {Kind::Allow, 0, {}}; }
  static Verdict fail(int error) { return {Kind::Errno, error, {}}; }
  static Verdict broker() { return {Kind::Broker, 0, {}}; }
  static Verdict deny(int error) { return {Kind::Deny, error, {}}; }

  Kind kind;
  int error;
  /// The policy's rule that led here, as the policy writes it, or nothing.
  std::string rule;

  bool operator==(const Verdict &) const = default;
};

/// A condition on an argument, after `widen`.
struct Test {
  policy::Condition condition;
  Width width;

  [[nodiscard]] bool holds(uint64_t word) const;
};

/// How a default stands to a policy's rules.
enum class Standing : uint8_t {
  Default, ///< A rule can refuse it.
  ByRule,  ///< It is skipped unless an `allow` rule matches the call.
  Fixed,   ///< It is tried before all rules and other defaults, as the helper itself needs it.
};

struct Case {
  /// All must hold.
  std::vector<Test> tests;
  Verdict verdict;
  /// Only `merge` reads this.
  Standing standing = Standing::Default;
};

struct CallTable {
  /// Calls of the x32 ABI start here. The filter ends a process that makes one.
  static constexpr uint32_t kNumberLimit = 0x40000000;

  /// By call number. The first case whose tests hold applies.
  std::map<uint32_t, std::vector<Case>> calls;
  /// Applies if no case does.
  Verdict otherwise = Verdict::broker();

  /// Appends a case, with the call's own argument widths. Throws `FilterError` for an argument
  /// that the call lacks.
  void add(uint32_t call, const std::vector<policy::Condition> &conditions, Verdict verdict,
           Standing standing = Standing::Default);

  /// `words` are the registers, as a notification holds them.
  [[nodiscard]] const Verdict &decide(uint32_t call, const policy::RuleArguments &words) const;
};

/// Puts a policy's rules ahead of the defaults. A call that meets an `allow` gets what the defaults
/// say, with their `ByRule` cases, and never more. Throws `FilterError`.
CallTable merge(const CallTable &defaults, const policy::ClassPolicy &policy);

} // namespace cheri::process
