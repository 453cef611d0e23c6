// What the parser knows of a policy's keys.
#pragma once

#include <string_view>

namespace cheri::policy {

/// Whether the lines of a key add up. `name` is in lower case, without the sandbox class.
bool isListKey(std::string_view name);

} // namespace cheri::policy
