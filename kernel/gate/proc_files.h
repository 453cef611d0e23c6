// The files in which Linux describes a process. To Linux, a sandbox's process is its host.
#pragma once

#include <optional>
#include <string_view>

namespace cheri::kernel {

/// The host's number in `/proc`. It differs from `getpid` if that belongs to another namespace.
std::optional<int> hostProcess();

// Each takes a plain path.

struct ProcessPath {
  int process;
  /// Empty, or from a slash on.
  std::string_view rest;
};
/// Nothing unless it is at or below the folder of a process.
std::optional<ProcessPath> splitProcessPath(std::string_view path);

/// The N of `/proc/self/fd/N`, which stands for the sandbox's own file descriptor. `self` is the
/// sandbox's process, if that is not the host.
std::optional<int> fileDescriptorNamed(std::string_view path, std::optional<int> self);

/// Whether it is one of a process's files in `/proc`, other than the few that are known to show no
/// address, argument, variable or file descriptor.
bool isPrivateToProcess(std::string_view path);

/// The same, for a file of a `proc` file system that may be mounted anywhere. Also true for the
/// files that show all of memory.
bool isPrivateInProc(std::string_view path);

} // namespace cheri::kernel
