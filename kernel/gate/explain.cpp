#include "cheri/kernel/explain.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "gate/file_grants.h"
#include "gate/table.h"
#include "policy/endpoint.h"
#include "policy/text.h"

namespace cheri::kernel {
namespace {

/// Calls that do the same job, so that a rule on one is easily avoided through another.
constexpr auto kFamilies = std::to_array<std::string_view>({
    "open openat creat",
    "read readv pread64 preadv sendfile",
    "write writev pwrite64 pwritev sendfile",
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
    "sendto sendmsg",
    "recvfrom recvmsg",
    "poll ppoll select pselect6",
    "nanosleep clock_nanosleep",
});

constexpr const char *kUnconfined =
    "warning: runs with no sandbox, so no grant or limit applies to it\n";

using Lines = std::vector<std::string>;

template <typename Enum> const char *choose(Enum value, std::initializer_list<const char *> texts) {
  return texts.begin()[static_cast<size_t>(value)];
}

std::string sizeText(uint64_t bytes) {
  for (const auto &[shift, unit] : {std::pair(30, "GiB"), {20, "MiB"}, {10, "KiB"}})
    if (bytes % (uint64_t{1} << shift) == 0)
      return compose("{} {}", bytes >> shift, unit);
  return compose("{} bytes", bytes);
}

void explainGrants(const ClassPolicy &policy, Lines &lines) {
  for (const std::string &path : policy.read)
    lines.push_back("may read " + escapeItem(path));
  for (const std::string &path : policy.write)
    lines.push_back("may write " + escapeItem(path));
  for (const EndpointPattern &pattern : policy.connect)
    lines.push_back("may connect to " + toString(pattern));
  for (const EndpointPattern &pattern : policy.listen)
    lines.push_back("may listen on " + toString(pattern));
  for (const std::string &variable : policy.env)
    lines.push_back((variable.find('=') == std::string::npos ? "sees the host's variable "
                                                             : "sees the variable ") +
                    quote(variable));
  for (const std::string &grant : policy.java)
    lines.push_back(grant.ends_with("#<define>")
                        ? "warning: " + grant + " lets it run any Java code that it chooses"
                        : "may use Java's " + grant);
  for (const auto &[call, rules] : policy.rules)
    for (const Rule &rule : rules)
      lines.push_back(compose("on {}: {}", call, toString(rule)));
  for (const std::string &pattern : policy.library)
    lines.push_back("stands in, under the agent, for libraries named " + quote(pattern));
}

void explainSettings(const ClassPolicy &policy, Lines &lines) {
  lines.push_back(
      compose("has in each sandbox at most {}, {} threads, {} descriptors and {} JNI references",
              sizeText(policy.memory), policy.threads, policy.descriptors, policy.references));
  lines.push_back(
      policy.timeout.count() == 0
          ? "has no timeout"
          : compose("has {} ms for each call",
                    std::chrono::ceil<std::chrono::milliseconds>(policy.timeout).count()));
  lines.push_back(compose("runs methods that have no annotation in {} scope",
                          choose(policy.scope, {"Global", "Object", "Method"})));
  lines.push_back(choose(policy.arrays,
                         {"gets array elements pinned or copied, as suits the collector",
                          "gets arrays as copies", "gets arrays pinned, until the call returns"}));
  lines.push_back(
      choose(policy.onFault, {"carries on after a fault, unless a file is open for writing",
                              "carries on after a fault", "is restarted after every fault"}));
  lines.push_back(
      choose(policy.securityManager,
             {"needs a security manager's consent too, if there is one",
              "gets files and sockets as a security manager decides, if there is one"}));
}

void warnAboutFiles(const ClassPolicy &policy, Lines &lines) {
  const FileGrants grants(policy);
  for (const std::string &warning : grants.warnings())
    lines.push_back("warning: " + warning);
  if (grants.mayWrite("/tmp"))
    lines.emplace_back("warning: a JVM keeps files of its own in /tmp; grant a folder below it");
  std::set<std::string> paths(policy.read.begin(), policy.read.end());
  paths.insert(policy.write.begin(), policy.write.end());
  std::error_code error;
  for (const std::string &path : paths)
    if (!std::filesystem::exists(path, error))
      lines.push_back("warning: " + escapeItem(path) + " does not exist on this machine");
  for (const std::string &path : policy.write)
    if (!grants.mayRead(std::filesystem::weakly_canonical(path, error).string()))
      lines.push_back("warning: writing does not imply reading, and " + escapeItem(path) +
                      " cannot be read");
}

void warnAboutRules(const ClassPolicy &policy, Lines &lines) {
  const auto refuses = [&](std::string_view call) {
    const auto found = policy.rules.find(call);
    return found != policy.rules.end() && std::ranges::any_of(found->second, [](const Rule &rule) {
             return rule.action != Action::Allow;
           });
  };
  for (const std::string_view family : kFamilies) {
    std::string ruled;
    std::string others;
    std::istringstream words{std::string(family)};
    for (std::string call; words >> call;) {
      std::string &list = refuses(call) ? ruled : others;
      list += compose("{}{}", list.empty() ? "" : ", ", call);
    }
    if (!ruled.empty() && !others.empty())
      lines.push_back(compose("warning: the rules on {} do not apply to {}", ruled, others));
  }
}

} // namespace

std::string explain(const Policy &policy) {
  std::string text;
  for (const std::string &name : policy.classNames()) {
    const std::shared_ptr<const ClassPolicy> settings = policy.forClass(name);
    if (settings->isolation == Isolation::None) {
      text += "Library " + escapeItem(name) + "\n  " + kUnconfined;
      for (const std::string &pattern : settings->library)
        text += "  includes the libraries named " + quote(pattern) + "\n";
      continue;
    }
    Lines lines;
    for (const auto part : {explainGrants, explainSettings, warnAboutFiles, warnAboutRules})
      part(*settings, lines);
    text += "Sandbox class " + escapeItem(name) + "\n";
    for (const std::string &line : lines)
      text += "  " + line + "\n";
  }
  if (policy.forClass(Policy::kOthers)->isolation == Isolation::None)
    text += std::string("Every library that the policy does not name\n  ") + kUnconfined;
  return text.empty() ? "The policy names no sandbox class, so it grants nothing.\n" : text;
}

std::string describeCall(uint32_t number) {
  const std::string name(callName(number));
  const Row *row = findRow(number);
  if (row == nullptr || row->admission == Admission::ProgramOnly)
    return name + " (always fails)";
  return row->admission == Admission::ByRule ? name + " (needs a rule)" : name;
}

} // namespace cheri::kernel
