// The helper's standard output and error. With the host's own it could read a terminal, or cut a
// log short, so it has pipes. The broker makes a `write` to 1 or 2 itself, which keeps the order of
// the two processes' lines. What reaches a pipe in any other way is copied by a thread.
#pragma once

#include <sys/stat.h>

#include <array>
#include <optional>

#include "src/base.h"

namespace cheri::process {

class Relay {
public:
  /// The thread ends when the pipes have no writer. Throws `Errno`.
  Relay();

  /// The ends for the helper's 1 and 2.
  [[nodiscard]] std::array<HostFile, 2> takeEnds() { return std::move(ends_); }
  /// The host's file descriptor that a file stands for, if it is one of the pipes.
  [[nodiscard]] std::optional<int> streamOf(const struct stat &status) const;

private:
  std::array<HostFile, 2> ends_;
  std::array<struct stat, 2> pipes_{};
};

} // namespace cheri::process
