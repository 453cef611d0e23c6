// A sandbox's `umask`. Linux keeps one for the whole host, which a sandbox must not change.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "cheri/kernel/host.h"

namespace cheri::kernel {

/// It starts as the host's. Thread-safe. Failures throw `Errno`.
class FileMask {
public:
  /// As `umask`.
  mode_t exchange(mode_t mask);
  /// Makes a host call that creates a file, under this mask. `call` may run on a bare thread, so
  /// it must do nothing but `hostCall`, and must not wait.
  [[nodiscard]] Result apply(const std::function<Result()> &call) const;

  [[nodiscard]] bool isHosts() const { return own_ == kHosts; }
  void reset() { own_ = kHosts; }

private:
  static constexpr mode_t kHosts = -1;

  std::atomic<mode_t> own_ = kHosts;
};

} // namespace cheri::kernel
