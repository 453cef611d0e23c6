#include "cheri/policy/explain.h"

#include "cheri/format.h"
#include "text.h"

namespace cheri::policy {
namespace {

constexpr const char *kUnconfined =
    "warning: runs with no sandbox, so no grant or limit applies to it\n";

using Lines = std::vector<std::string>;

template <typename Enum> const char *choose(Enum value, std::initializer_list<const char *> texts) {
  return texts.begin()[static_cast<size_t>(value)];
}

std::string sizeText(uint64_t bytes) {
  for (const auto &[shift, unit] : {std::pair(30, "GiB"), {20, "MiB"}, {10, "KiB"}})
    if (bytes % (uint64_t{1} << shift) == 0)
      return cheri::format("{} {}", bytes >> shift, unit);
  return cheri::format("{} bytes", bytes);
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
  for (const std::string &other : policy.needs)
    lines.push_back("shares its process, and all that it may do, with the library " +
                    escapeItem(other));
  for (const std::string &allocator : policy.offHeap)
    lines.push_back("may read and write, under the agent, all the off-heap memory of " + allocator);
  for (const auto &[call, rules] : policy.rules)
    for (const Rule &rule : rules)
      lines.push_back(cheri::format("on {}: {}", call, toString(rule)));
  for (const std::string &pattern : policy.library)
    lines.push_back("stands in, under the agent, for libraries that match " + quote(pattern));
}

void explainSettings(const ClassPolicy &policy, Lines &lines) {
  lines.push_back(cheri::format(
      "has in each sandbox at most {}, {} threads, {} file descriptors and {} JNI references",
      sizeText(policy.memory), policy.threads, policy.fileDescriptors, policy.references));
  lines.push_back(
      policy.timeout.count() == 0
          ? "has no timeout"
          : cheri::format("has {} ms for each call",
                          std::chrono::ceil<std::chrono::milliseconds>(policy.timeout).count()));
  lines.push_back(cheri::format("runs methods that have no annotation in {} scope",
                                choose(policy.scope, {"Global", "Object", "Method"})));
  const bool isInProcess = policy.isolation == Isolation::Process;
  lines.push_back(choose(isInProcess ? Arrays::Copy : policy.arrays,
                         {"gets array elements pinned or copied, as suits the collector",
                          "gets arrays as copies", "gets arrays pinned, until the call returns"}));
  lines.push_back(
      choose(policy.onFault, {"carries on after a fault, unless a file is open for writing",
                              "carries on after a fault", "is restarted after every fault"}));
  if (isInProcess && policy.onFault != OnFault::Reset)
    lines.push_back("is restarted after a crash or a timeout");
  lines.push_back(
      choose(policy.securityManager,
             {"needs a security manager's consent too, if there is one",
              "gets files and sockets as a security manager decides, if there is one"}));
}

} // namespace

std::string explain(const Policy &policy, FindWarnings findWarnings) {
  std::string text;
  for (const std::string &name : policy.classNames()) {
    const std::shared_ptr<const ClassPolicy> settings = policy.forClass(name);
    if (settings->isolation == Isolation::None) {
      text += "Library " + escapeItem(name) + "\n  " + kUnconfined;
      for (const std::string &pattern : settings->library)
        text += "  includes the libraries that match " + quote(pattern) + "\n";
      continue;
    }
    Lines lines;
    explainGrants(*settings, lines);
    explainSettings(*settings, lines);
    for (const std::string &warning : findWarnings(*settings))
      lines.push_back("warning: " + warning);
    text += settings->isolation == Isolation::Process
                ? "Library " + escapeItem(name) + ", in a helper process\n"
                : "Sandbox class " + escapeItem(name) + "\n";
    for (const std::string &line : lines)
      text += "  " + line + "\n";
  }
  if (const Isolation others = policy.forClass(Policy::kOthers)->isolation;
      others != Isolation::Capability)
    text += std::string("Every library that the policy does not name\n  ") +
            (others == Isolation::None ? kUnconfined : "runs in a helper process, with no grant\n");
  return text.empty() ? "The policy names no sandbox class, so it grants nothing.\n" : text;
}

} // namespace cheri::policy
