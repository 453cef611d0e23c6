// The second wall. The broker opens, binds and connects for the helper, so a ruleset with no rule
// costs it nothing. Should the filter fail, the helper still reaches no file and no other process.

#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "confine/steps.h"

namespace cheri::process {

long enterLandlock() {
  // Older headers have none of these.
  constexpr long kCreateRuleset = 444;
  constexpr long kRestrictSelf = 446;
  constexpr int kAskVersion = 1;
  struct Ruleset {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
  };
  /// How many rights to files each version knows.
  constexpr std::array kFileRights{0, 13, 14, 15, 15, 16};

  const long version = rawCall(kCreateRuleset, 0, 0, kAskVersion);
  if (version <= 0)
    return 0;
  const int rights = version < std::ssize(kFileRights) ? kFileRights[version] : kFileRights.back();
  const Ruleset forbidden{.files = (uint64_t{1} << rights) - 1,
                          .network = version >= 4 ? 0b11U : 0U, // Binding and connecting.
                          .scopes = version >= 6 ? 0b11U : 0U}; // Abstract sockets and signals.
  const long ruleset = rawCall(kCreateRuleset, &forbidden, sizeof forbidden, 0);
  if (ruleset < 0)
    return ruleset;
  const long result = rawCall(kRestrictSelf, ruleset, 0);
  rawCall(SYS_close, ruleset);
  return result;
}

} // namespace cheri::process
