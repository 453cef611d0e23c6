// Seccomp's user notifications.
#pragma once

#include <optional>

#include "cheri/process/child.h"
#include "src/base.h"

namespace cheri::process {

/// Thread-safe, but only one thread may `receive`. An answer to a withdrawn call is dropped.
class Listener {
public:
  explicit Listener(HostFile file);

  [[nodiscard]] int number() const { return file_.number(); }
  /// Whether this Linux can `add`.
  [[nodiscard]] bool canAdd() const;

  [[nodiscard]] std::optional<Notification> receive() const;
  /// Whether the thread is still waiting in that call, and so its process is still the helper.
  [[nodiscard]] bool isPending(uint64_t id) const;
  /// Gives the helper a duplicate of `file`, and returns its number there. Only `hostCall` is used.
  [[nodiscard]] Result add(uint64_t id, int file, bool closeOnExec) const;
  void answer(uint64_t id, Result result) const;
  /// Has Linux make the call. The helper can change its memory and its file descriptors first, so
  /// this is only for a call that is safe whatever those hold.
  void letThrough(uint64_t id) const;

private:
  Result control(unsigned long request, const void *argument) const;

  HostFile file_;
};

} // namespace cheri::process
