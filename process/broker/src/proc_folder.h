// What `/proc` tells of a helper. It changes at the helper's will, so each answer is of a moment.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <vector>

#include "src/base.h"

namespace cheri::process {

/// Thread-safe. It stays with its process, even if the number is used again.
class ProcFolder {
public:
  /// Throws `Errno`.
  explicit ProcFolder(int pidfd);

  /// It differs from the process's ID if `/proc` belongs to another namespace.
  [[nodiscard]] int number() const { return number_; }

  /// Opens what a file descriptor has open with `O_PATH`, so that closing it drops no lock.
  [[nodiscard]] Result openFile(int file) const;
  [[nodiscard]] std::optional<struct stat> statusOf(int file) const;
  /// As `RemoteCall::accessMode`.
  [[nodiscard]] int accessMode(int file, int fetched) const;
  /// False if Linux is too old for that to give anything but `O_PATH`.
  [[nodiscard]] static bool tellsAccessMode(int fetched);
  [[nodiscard]] bool isOpenForWriting(int file) const;
  [[nodiscard]] std::vector<int> files() const;
  /// Whether a number below `limit` is free.
  [[nodiscard]] bool hasRoom(int limit) const;

  /// How many files its `epoll` sets watch, if those are among `files`. It stops past `most`.
  [[nodiscard]] uint64_t watches(std::span<const int> files, uint64_t most) const;
  /// Whether it neither handles nor ignores a signal, whose number is valid.
  [[nodiscard]] bool hasDefaultAction(int signal) const;

  /// Has Linux kill it sooner than the host when memory runs out, if `/proc` can be written.
  void offerToMemoryKiller() const;

  /// Throws `Errno`.
  [[nodiscard]] uint64_t threads() const;
  /// Anonymous pages, in memory or swapped, and page tables. Nothing once the first thread has
  /// ended, since Linux then no longer tells.
  [[nodiscard]] std::optional<uint64_t> privateMemory() const;

private:
  int number_;
  HostFile folder_;
  HostFile status_;
};

} // namespace cheri::process
