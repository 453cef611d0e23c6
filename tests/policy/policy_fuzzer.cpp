// libFuzzer's target for the policy parser. Any text is accepted or refused with printable lines,
// and each path that is accepted can be written out and read back.

#include <algorithm>
#include <cstdlib>

#include "cheri/policy/policy.h"
#include "system_calls.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace cheri::policy;
  Policy policy;
  try {
    policy = parse({data, size});
  } catch (const PolicyError &error) {
    const auto isControl = [](unsigned char byte) { return byte < ' ' && byte != '\n'; };
    if (std::ranges::any_of(std::string_view(error.what()), isControl))
      std::abort();
    return 0;
  }
  for (const std::string &name : policy.classNames())
    for (const std::string &path : policy.forClass(name)->read)
      if (parse("x.read = " + escapeItem(path)).forClass("x")->read.at(0) != path)
        std::abort();
  return 0;
}
