// `cheri-jni scan`, whose work is done in the jar, so that it reads jars as the JVM does.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "commands.h"

namespace cheri::command {

std::string javaLauncher() {
  const char *home = std::getenv("JAVA_HOME");
  return home != nullptr && *home != '\0' ? std::string(home) + "/bin/java" : "java";
}

void scan(const std::vector<std::string> &paths) {
  const auto prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  std::vector<std::string> command{javaLauncher(), "-jar", prefix / "share/java/cheri-jni.jar",
                                   "scan"};
  command.insert(command.end(), paths.begin(), paths.end());
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw std::system_error(errno, std::generic_category(),
                          "put JDK 8 or later on the PATH or in JAVA_HOME: cannot run " +
                              command[0]);
}

} // namespace cheri::command
