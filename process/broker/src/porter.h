// The host's end of the socket to the helper's porter thread.
#pragma once

#include <mutex>

#include "protocol.h"
#include "src/base.h"

namespace cheri::process {

/// Thread-safe. Each errand waits for `kHelperPatience` at most, and gives -errno on failure. The
/// answers are the helper's word, and prove nothing.
class Porter {
public:
  explicit Porter(HostFile socket) : socket_(std::move(socket)) {}

  /// Returns the number of the helper's duplicate.
  Result give(int file, bool closeOnExec);
  void close(int number);
  /// Returns a duplicate of one of the helper's file descriptors, which the caller owns.
  Result show(int number);

private:
  Result run(Errand errand, int file);

  HostFile socket_;
  std::mutex mutex_;
  /// The last errand has had no answer.
  bool isOwed_ = false;
};

} // namespace cheri::process
