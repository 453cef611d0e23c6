// The enforcer that these tests parse policies for.
#pragma once

#include "cheri/policy/policy.h"

namespace cheri::policy {

inline std::optional<SystemCall> findTestCall(std::string_view name) {
  if (name == "close")
    return SystemCall{.arity = 1, .mayBeAllowed = true};
  if (name == "fork" || name == "ioctl" || name == "mmap")
    return SystemCall{.arity = 6, .mayBeAllowed = name != "fork"};
  return std::nullopt;
}

inline Policy parse(std::string_view text) { return Policy::parse(text, "p", findTestCall); }

} // namespace cheri::policy
