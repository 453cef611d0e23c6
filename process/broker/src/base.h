// What all of the broker uses.
#pragma once

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <chrono>

#include "cheri/kernel/host.h"

namespace cheri::process {

using kernel::Errno;
using kernel::hostCall;
using kernel::HostFile;
using kernel::orThrow;
using kernel::Result;

/// How long the host waits for what a helper that is running does at once.
inline constexpr std::chrono::seconds kHelperPatience{5};

// Older headers lack these.
inline constexpr long kPidfdSendSignal = 424;
inline constexpr long kPidfdOpen = 434;
inline constexpr long kPidfdGetfd = 438;

/// Whether either became readable, or lost its other end, in time. -1 is no file.
inline bool awaitReadable(std::array<int, 2> files, std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  std::array<pollfd, 2> entries{{{files[0], POLLIN, 0}, {files[1], POLLIN, 0}}};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const Result ready =
        hostCall(SYS_poll, entries.data(), entries.size(), std::max<int64_t>(left.count(), 0));
    if (ready != -EINTR)
      return ready > 0;
  }
}

/// All of a file from its start, or as much as could be read.
inline std::string readWhole(int file) {
  std::string text;
  for (size_t size = 0;; size = text.size()) {
    constexpr size_t kPiece = 4096;
    text.resize(size + kPiece);
    const Result count = hostCall(SYS_pread64, file, &text[size], kPiece, size);
    text.resize(size + std::max<Result>(count, 0));
    if (count <= 0 && count != -EINTR)
      return text;
  }
}

/// Empty if it cannot be opened.
inline std::string readWhole(int folder, const std::string &path) {
  const Result opened = hostCall(SYS_openat, folder, path.c_str(), O_RDONLY | O_CLOEXEC);
  return opened < 0 ? "" : readWhole(HostFile(opened).number());
}

} // namespace cheri::process
