// What each sandbox class may do. docs/reference/policy.md describes the file format.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cheri/policy/endpoint.h"
#include "cheri/policy/rule.h"

namespace cheri::policy {

enum class Isolation : uint8_t { Capability, Process, None };
enum class Scope : uint8_t { Global, Object, Method };
enum class Arrays : uint8_t { Auto, Copy, Pin };
enum class OnFault : uint8_t { Auto, Continue, Reset };
enum class SecurityManagerRole : uint8_t { Vetoes, Decides };

/// The settings of one sandbox class. The initial values are the defaults.
struct ClassPolicy {
  /// Absolute paths.
  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<EndpointPattern> connect;
  std::vector<EndpointPattern> listen;
  /// Each is `NAME`, which passes the host's variable on, or `NAME=value`.
  std::vector<std::string> env;
  /// Each is `a.b.*`, `a.b.Class` or `a.b.Class#member`; a constructor is `<init>`.
  std::vector<std::string> java;
  /// File names that stand for this sandbox class. `*` matches any run of characters.
  std::vector<std::string> library;
  /// Each is `a.b.*`, with the packages below it, or `a.b.Class`. Their off-heap memory is shared.
  std::vector<std::string> offHeap;
  /// The names of other libraries, whose code its helper processes load too.
  std::vector<std::string> needs;
  /// By the name of the system call.
  std::map<std::string, std::vector<Rule>, std::less<>> rules;

  uint64_t memory = uint64_t{1} << 30;
  /// Zero for none.
  std::chrono::nanoseconds timeout{0};
  uint32_t threads = 64;
  uint32_t fileDescriptors = 256;
  uint32_t references = 1U << 20;

  Isolation isolation = Isolation::Capability;
  Scope scope = Scope::Global;
  Arrays arrays = Arrays::Auto;
  OnFault onFault = OnFault::Auto;
  SecurityManagerRole securityManager = SecurityManagerRole::Vetoes;
};

/// Its message has one line for each mistake, as `source:line: what is wrong and what to do`.
class PolicyError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// What the enforcer of a policy says of a system call.
struct SystemCall {
  /// How many arguments a rule can test.
  size_t arity;
  bool mayBeAllowed;
};

/// Gives nothing for a name that is no system call.
using FindSystemCall = std::optional<SystemCall> (*)(std::string_view name);

/// A parsed policy file. The default one grants nothing.
class Policy {
public:
  static constexpr size_t kMaxBytes = size_t{1} << 20;

  /// Stands for the libraries that the policy does not name. It has only the key `isolation`.
  static constexpr std::string_view kOthers = "*";

  /// `source` names the text in messages. Throws `PolicyError`.
  static Policy parse(std::string_view text, std::string_view source, FindSystemCall findCall);
  /// Reads and parses a file. Throws `PolicyError`.
  static Policy load(const std::string &path, FindSystemCall findCall);

  /// Never null: a class that the policy does not name has the defaults. Ignores letter case.
  [[nodiscard]] std::shared_ptr<const ClassPolicy> forClass(std::string_view name) const;
  /// The classes that the policy names, as it first spells them, without `kOthers`.
  [[nodiscard]] std::vector<std::string> classNames() const;

private:
  class Parser;
  struct Entry {
    std::string name;
    std::shared_ptr<ClassPolicy> policy;
  };
  /// By the name in lower case.
  std::map<std::string, Entry> entries_;
};

/// One item of a policy's list, written so that the parser reads it back and a log shows it safely.
std::string escapeItem(std::string_view item);

} // namespace cheri::policy
