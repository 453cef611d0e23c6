// Starting a helper, up to the moment at which it is confined, and ending it.
#pragma once

#include <span>

#include "cheri/process/child.h"
#include "src/base.h"
#include "src/numbering.h"

struct sock_filter;

namespace cheri::process {

/// `defaultCalls`, for those numbers.
CallTable defaultCallsWith(const Numbering &numbering);
/// Of each thread of the helper's, unless it asks for another size.
uint64_t stackSize();

/// Throws `LoadError`, which names whatever confinement needs and this machine lacks.
[[noreturn]] void failToStart(const std::string &name, const std::string &what, int error);

/// A child process. Thread-safe once it is confined.
class Spawned {
public:
  /// `streams` become its standard output and error. Throws `LoadError` or `Errno`.
  Spawned(const Launch &launch, const std::vector<std::string> &environment,
          const std::array<HostFile, 2> &streams);
  Spawned(const Spawned &) = delete;
  Spawned &operator=(const Spawned &) = delete;
  ~Spawned() { reap(); }

  struct Confined {
    HostFile listener;
    HostFile socket;
    /// Only a fatal signal can withdraw a notification that has been received.
    bool waitsKillably;
  };
  /// Has its `confine` run. Throws `LoadError`.
  Confined confine(const Launch &launch, const Numbering &numbering,
                   std::span<const sock_filter> filter);

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] int pidfd() const { return pidfd_.number(); }

  /// Does not wait.
  void sendKill() const;
  /// Waits for `kHelperPatience` at most.
  void kill() const;
  /// Kills it, and lets Linux forget it.
  void reap() const;
  [[nodiscard]] std::string ending() const;

private:
  pid_t id_ = 0;
  HostFile pidfd_;
  HostFile socket_;
};

} // namespace cheri::process
