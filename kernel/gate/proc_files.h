// The files in which Linux describes a process. To Linux, a sandbox's process is its host.
#pragma once

#include <optional>
#include <string_view>

namespace cheri::kernel {

// Each takes a plain path.

/// The N of `/proc/self/fd/N`, which stands for the sandbox's own file descriptor.
std::optional<int> fileDescriptorNamed(std::string_view path);

/// Whether it is one of a process's files in `/proc`, other than the few that are known to show no
/// address, argument, variable or file descriptor.
bool isPrivateToProcess(std::string_view path);

/// The same, for a file of a `proc` file system that may be mounted anywhere. Also true for the
/// files that show all of memory.
bool isPrivateInProc(std::string_view path);

} // namespace cheri::kernel
