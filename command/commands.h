// The subcommands of `cheri-jni`. Each prints its answer and returns the exit status, or throws an
// exception whose message is for the user.
#pragma once

#include <string>

namespace cheri::command {

int inspect(const std::string &path);
int doctor();

} // namespace cheri::command
