// The `cheri-jni` command.

#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "commands.h"

namespace cheri::command {
namespace {

constexpr int kUsageStatus = 2;

constexpr const char *kUsage = R"(Usage:
  cheri-jni scan PATH...        list the native libraries in jars, as a starting policy
  cheri-jni policy check FILE   explain what a policy grants, or list its mistakes
  cheri-jni policy check --filter FILE
                                also print each helper process's seccomp filter
  cheri-jni inspect LIBRARY     show a sandbox class's methods, and what it can call
  cheri-jni doctor              check that this machine can build and run sandboxes
  cheri-jni --help
  cheri-jni --version

The exit status is 0 if all is well, 1 if it is not, and 2 if the command is misused.
)";

int run(const std::vector<std::string> &words) {
  const auto has = [&](const char *word) { return std::ranges::find(words, word) != words.end(); };
  const auto is = [&](std::vector<std::string> command, size_t operands) {
    return words.size() == command.size() + operands &&
           std::equal(command.begin(), command.end(), words.begin());
  };
  if (has("--help") || has("-h") || is({"help"}, 0)) {
    std::cout << kUsage;
    return 0;
  }
  if (has("--version")) {
    std::cout << "cheri-jni " CHERI_JNI_VERSION "\n";
    return 0;
  }
  if (is({"policy", "check", "--filter"}, 1) || (is({"policy", "check"}, 1) && !has("--filter")))
    return checkPolicy(words.back(), has("--filter"));
  if (words.size() > 1 && words.front() == "scan")
    scan({words.begin() + 1, words.end()});
  if (is({"inspect"}, 1))
    return inspect(words.back());
  if (is({"doctor"}, 0))
    return doctor();
  std::cerr << "cheri-jni: expected one of the commands below\n\n" << kUsage;
  return kUsageStatus;
}

} // namespace
} // namespace cheri::command

int main(int count, char **values) {
  try {
    return cheri::command::run({values + std::min(count, 1), values + count});
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
