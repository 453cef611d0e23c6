#include "cheri/policy/policy.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cheri/format.h"
#include "keys.h"
#include "properties.h"
#include "text.h"
#include "values.h"

namespace cheri::policy {
namespace {

constexpr std::string_view kRulePrefix = ".syscall.";
constexpr size_t kMostMistakes = 20;

using Items = std::span<const Item>;

struct Key {
  std::string_view name;
  /// A list's lines add up. Any other key has exactly one item.
  bool isList;
  void (*set)(ClassPolicy &, const Item &);
};

template <auto member, auto parse> constexpr Key list(std::string_view name) {
  return {name, true,
          [](ClassPolicy &policy, const Item &item) { (policy.*member).push_back(parse(item)); }};
}

template <auto member, auto parse, auto... limits> constexpr Key single(std::string_view name) {
  return {name, false, [](ClassPolicy &policy, const Item &item) {
            policy.*member = parse(item.text, limits...);
          }};
}

/// `names` are in the order of the enumeration.
template <typename Enum, const auto &names> Enum parseChoice(std::string_view text) {
  const auto found = std::ranges::find(names, lowerCase(text));
  if (found != names.end())
    return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const std::string_view name : names)
    choices += cheri::format("{}{}", choices.empty() ? "" : ", ", name);
  throw Mistake(quote(text) + " is not one of " + choices);
}

constexpr std::array<std::string_view, 3> kIsolations{"capability", "process", "none"};
constexpr std::array<std::string_view, 3> kScopes{"global", "object", "method"};
constexpr std::array<std::string_view, 3> kArrays{"auto", "copy", "pin"};
constexpr std::array<std::string_view, 3> kOnFaults{"auto", "continue", "reset"};
constexpr std::array<std::string_view, 2> kRoles{"vetoes", "decides"};

constexpr std::array kKeys{
    list<&ClassPolicy::read, parsePath>("read"),
    list<&ClassPolicy::write, parsePath>("write"),
    list<&ClassPolicy::connect, parseEndpoint>("connect"),
    list<&ClassPolicy::listen, parseEndpoint>("listen"),
    list<&ClassPolicy::env, parseVariable>("env"),
    list<&ClassPolicy::java, parseJavaGrant>("java"),
    list<&ClassPolicy::offHeap, parseAllocator>("off-heap"),
    list<&ClassPolicy::needs, parseLibraryName>("needs"),
    list<&ClassPolicy::library, parseLibrary>("library"),
    single<&ClassPolicy::memory, parseSize>("memory"),
    single<&ClassPolicy::timeout, parseDuration>("timeout"),
    single<&ClassPolicy::threads, parseCount, 0, 1 << 15>("threads"),
    single<&ClassPolicy::fileDescriptors, parseCount, 3, 1 << 20>("descriptors"),
    single<&ClassPolicy::references, parseCount, 1, 1 << 24>("references"),
    single<&ClassPolicy::isolation, parseChoice<Isolation, kIsolations>>("isolation"),
    single<&ClassPolicy::scope, parseChoice<Scope, kScopes>>("scope"),
    single<&ClassPolicy::arrays, parseChoice<Arrays, kArrays>>("arrays"),
    single<&ClassPolicy::onFault, parseChoice<OnFault, kOnFaults>>("on-fault"),
    single<&ClassPolicy::securityManager, parseChoice<SecurityManagerRole, kRoles>>(
        "security-manager"),
};

const Key &findKey(const std::string &name, std::string_view wholeKey) {
  const auto *key = std::ranges::find(kKeys, name, &Key::name);
  if (key != kKeys.end())
    return *key;
  std::string known;
  for (const Key &each : kKeys)
    known += cheri::format("{}, ", each.name);
  throw Mistake(cheri::format("unknown key {}; after the sandbox class and a dot comes one of "
                              "{}syscall.<name>",
                              quote(wholeKey), known));
}

void checkClassName(std::string_view name, std::string_view wholeKey) {
  if (name.empty())
    throw Mistake(quote(wholeKey) + " names no sandbox class; write <sandbox class>.<key>");
  if (name == Policy::kOthers) {
    if (lowerCase(wholeKey.substr(name.size())) != ".isolation")
      throw Mistake(quote(wholeKey) + " must name its sandbox class; * serves only in *.isolation");
    return;
  }
  if (name.find_first_of("*/\"'[<;") != std::string_view::npos || name.ends_with(".so"))
    throw Mistake(quote(name) + " is not the name of a sandbox class; that of libsum.so is sum");
}

void addRules(ClassPolicy &policy, const std::string &call, Items items, FindSystemCall findCall) {
  const std::optional<SystemCall> known = findCall(call);
  if (!known)
    throw Mistake(quote(call) + " is not a system call of x86-64 Linux");
  if (items.empty())
    throw Mistake("there is no rule here; write allow, deny, errno NAME or fault");
  std::vector<Rule> &rules = policy.rules[call];
  for (const Item &item : items) {
    Rule rule = parseRule(item.text, known->arity);
    if (rule.action == Action::Allow && !known->mayBeAllowed)
      throw Mistake(cheri::format("no sandbox class can be allowed {}; remove this rule", call));
    if (!rules.empty() && rules.back().conditions.empty())
      throw Mistake(quote(item.text) + " is never reached: an earlier rule has no condition");
    rules.push_back(std::move(rule));
  }
}

} // namespace

bool isListKey(std::string_view name) {
  const auto *key = std::ranges::find(kKeys, name, &Key::name);
  return key != kKeys.end() && key->isList;
}

class Policy::Parser {
public:
  Parser(Policy &policy, FindSystemCall findCall) : policy_(policy), findCall_(findCall) {}

  void add(const Line &line) {
    const Property property = parseProperty(line.text);
    const std::string key = lowerCase(property.key);
    const size_t rule = key.rfind(kRulePrefix);
    const size_t dot = rule != std::string::npos ? rule : key.rfind('.');
    const std::string name = dot == std::string::npos ? "" : property.key.substr(0, dot);
    checkClassName(name, property.key);

    Entry &entry = policy_.entries_[lowerCase(name)];
    if (!entry.policy)
      entry = {.name = name, .policy = std::make_shared<ClassPolicy>()};
    if (rule != std::string::npos) {
      addRules(*entry.policy, key.substr(rule + kRulePrefix.size()), property.items, findCall_);
      return;
    }
    const Key &known = findKey(key.substr(dot + 1), property.key);
    if (!known.isList)
      checkSingle(key, property, line);
    for (const Item &item : property.items)
      known.set(*entry.policy, item);
  }

  /// A grant must not move a library out of the process that `*.isolation` gives it.
  void finish() {
    if (policy_.forClass(kOthers)->isolation != Isolation::Process)
      return;
    for (const auto &[name, entry] : policy_.entries_)
      if (!settings_.contains(name + ".isolation"))
        entry.policy->isolation = Isolation::Process;
  }

private:
  struct Setting {
    size_t line;
    std::string value;
  };

  void checkSingle(const std::string &key, const Property &property, const Line &line) {
    if (property.items.size() != 1)
      throw Mistake(quote(property.key) + " takes exactly one value, with no comma in it");
    const std::string value = lowerCase(property.items.front().text);
    const Setting &first = settings_.try_emplace(key, line.number, value).first->second;
    if (first.value != value)
      throw Mistake(cheri::format("{} has another value on line {}; keep one of them",
                                  quote(property.key), first.line));
  }

  Policy &policy_;
  FindSystemCall findCall_;
  std::map<std::string, Setting> settings_;
};

Policy Policy::parse(std::string_view text, std::string_view source, FindSystemCall findCall) {
  if (text.size() > kMaxBytes)
    throw PolicyError(cheri::format("{}: a policy is at most 1 MiB", source));
  if (text.find('\0') != std::string_view::npos)
    throw PolicyError(cheri::format("{}: this is UTF-16 or not text; save it as UTF-8", source));

  Policy policy;
  Parser parser(policy, findCall);
  std::string mistakes;
  size_t count = 0;
  for (const Line &line : splitLines(text)) {
    try {
      parser.add(line);
    } catch (const Mistake &mistake) {
      mistakes += cheri::format("{}:{}: {}\n", source, line.number, mistake.what());
      if (++count == kMostMistakes)
        break;
    }
  }
  if (count > 0)
    throw PolicyError(mistakes.substr(0, mistakes.size() - 1));
  parser.finish();
  return policy;
}

Policy Policy::load(const std::string &path, FindSystemCall findCall) {
  const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string text(kMaxBytes + 1, '\0');
  if (file)
    text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0)
    throw PolicyError(path + ": cannot read the policy: " + std::generic_category().message(errno));
  return parse(text, path, findCall);
}

std::shared_ptr<const ClassPolicy> Policy::forClass(std::string_view name) const {
  const auto found = entries_.find(lowerCase(name));
  return found != entries_.end() ? found->second.policy : std::make_shared<ClassPolicy>();
}

std::vector<std::string> Policy::classNames() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto &[key, entry] : entries_)
    if (key != kOthers)
      names.push_back(entry.name);
  return names;
}

} // namespace cheri::policy
