#include "cheri/policy/defaults.h"

#include <set>

#include "cheri/format.h"
#include "keys.h"
#include "properties.h"
#include "text.h"

namespace cheri::policy {
namespace {

constexpr std::string_view kRulePrefix = "syscall.";

std::string keyOf(const Line &line) { return lowerCase(parseProperty(line.text).key); }

/// Which libraries are sandboxed, and how, is for the user alone to say.
void checkReach(const Defaults &defaults, FindSystemCall findCall) {
  const auto refuse = [&](const std::string &what) {
    throw PolicyError(cheri::format("{}: the default policy of {} cannot {}; move that line to the "
                                    "application's policy",
                                    defaults.source, defaults.sandboxClass, what));
  };
  const Policy parsed = Policy::parse(defaults.text, defaults.source, findCall);
  for (const std::string &name : parsed.classNames())
    if (lowerCase(name) != lowerCase(defaults.sandboxClass))
      refuse("name " + quote(name));
  for (const Line &line : splitLines(defaults.text))
    if (keyOf(line).starts_with(Policy::kOthers))
      refuse("set *.isolation");
  const auto own = parsed.forClass(defaults.sandboxClass);
  if (own->isolation != Isolation::Capability)
    refuse("choose another isolation");
  if (!own->library.empty())
    refuse("claim other files with the key library");
  if (!own->needs.empty())
    refuse("use the key needs");
}

bool endsInCatchAll(const ClassPolicy &policy, std::string_view call) {
  const auto rules = policy.rules.find(call);
  return rules != policy.rules.end() && rules->second.back().conditions.empty();
}

} // namespace

std::string addDefaults(std::string_view policy, const Defaults &defaults,
                        FindSystemCall findCall) {
  checkReach(defaults, findCall);
  const auto chosen = Policy::parse(policy, "the policy", findCall).forClass(defaults.sandboxClass);
  std::set<std::string> chosenKeys;
  for (const Line &line : splitLines(policy))
    chosenKeys.insert(keyOf(line));

  // The blank line ends a last line that was to be continued.
  std::string text = std::string(policy) + "\n\n";
  for (const Line &line : splitLines(defaults.text)) {
    const std::string key = keyOf(line);
    const std::string name = key.substr(defaults.sandboxClass.size() + 1);
    const bool isReplaced = name.starts_with(kRulePrefix)
                                ? endsInCatchAll(*chosen, name.substr(kRulePrefix.size()))
                                : !isListKey(name) && chosenKeys.contains(key);
    if (!isReplaced)
      text += line.text + "\n";
  }
  return text;
}

} // namespace cheri::policy
