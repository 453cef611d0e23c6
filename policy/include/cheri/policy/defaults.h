// The default policy that comes with a sandbox class, and how the user's policy adds to it.
#pragma once

#include <string>
#include <string_view>

#include "cheri/policy/policy.h"

namespace cheri::policy {

struct Defaults {
  /// The only sandbox class that `text` may name.
  std::string_view sandboxClass;
  std::string_view text;
  /// Names the text in messages.
  std::string_view source;
};

/// Returns the text of `policy`, followed by the lines of `defaults` that it leaves in force: lists
/// add up, its settings replace theirs, and its rules come before theirs. Throws `PolicyError`.
std::string addDefaults(std::string_view policy, const Defaults &defaults, FindSystemCall findCall);

} // namespace cheri::policy
