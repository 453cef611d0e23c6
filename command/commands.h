// The subcommands of `cheri-jni`. Each prints its answer and returns the exit status, or throws an
// exception whose message is for the user.
#pragma once

#include <string>
#include <vector>

namespace cheri::command {

int checkPolicy(const std::string &path, bool printsFilters);
int inspect(const std::string &path);
int doctor();

/// Replaces this process with a JVM, or throws.
[[noreturn]] void scan(const std::vector<std::string> &paths);

/// The one in `JAVA_HOME`, or else a name to search the `PATH` for.
std::string javaLauncher();

} // namespace cheri::command
