// The host's end of the socket to the helper's porter thread.
#pragma once

#include <atomic>
#include <mutex>

#include "protocol.h"
#include "src/base.h"

namespace cheri::process {

/// Thread-safe. Each errand waits for `kHelperPatience` at most for its turn, as long again for its
/// answer, and gives -errno on failure. The answers are the helper's word, and prove nothing.
class Porter {
public:
  explicit Porter(HostFile socket) : socket_(std::move(socket)) {}

  /// Returns the number of the helper's duplicate.
  Result give(int file, bool closeOnExec);
  void close(int number);
  /// Returns a duplicate of one of the helper's file descriptors, which the caller owns.
  Result show(int number);

  /// Whether the helper has closed the socket, or left a message in it. Files could be parked
  /// there, beyond `descriptors`, and use up what Linux lets all of a user's processes send.
  [[nodiscard]] bool hasSpokenOutOfTurn();

private:
  /// Whether nothing is in the socket, either way. The caller holds `mutex_`.
  bool isReady();
  Result run(Errand errand, int file);

  HostFile socket_;
  std::timed_mutex mutex_;
  /// The last errand has had no answer.
  bool isOwed_ = false;
  std::atomic<bool> hasSpokenOutOfTurn_ = false;
};

} // namespace cheri::process
