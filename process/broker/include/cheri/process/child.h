// A confined helper process, and the broker that answers its system calls.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cheri/kernel/gate.h"
#include "cheri/process/defaults.h"

namespace cheri::process {

class ChildState;

/// The file descriptors stay the caller's, who may close them once the `Child` exists.
struct Launch {
  /// Opening this absolute path gives the file, whatever is there now.
  struct Library {
    std::string path;
    int file;
  };

  std::string name;
  std::shared_ptr<const policy::ClassPolicy> policy;
  /// The loader runs before `confine`, so of its variables only `LD_LIBRARY_PATH` is passed on,
  /// less the folders that the helper could write. The host's own is the default.
  std::vector<std::string> environment;
  /// The helper's executable, which calls `confine`.
  int program = -1;
  std::vector<Library> libraries;
  /// They start as 3, 4 and so on, until `confine` moves them. There may be 16. They do not count
  /// towards `descriptors`, and no rule applies to reading, writing or allocating them.
  std::vector<int> files;
  /// A sparse file whose blocks count towards `memory`, or -1.
  int sharedMemory = -1;
};

/// A system call in which one of the helper's threads is waiting.
struct Notification {
  uint64_t id;
  int thread;
  uint32_t number;
  std::array<uint64_t, 6> arguments;
};

/// Thread-safe, but only one thread may `receive`.
class Child {
public:
  /// Returns once the helper is confined. Linux kills the helper when the calling thread ends.
  /// `process` answers for it from now on, and must outlive this. Throws `LoadError`.
  Child(const Launch &launch, kernel::Process &process);
  Child(const Child &) = delete;
  Child &operator=(const Child &) = delete;
  /// Kills and reaps it. No `serve` may be running.
  ~Child();

  [[nodiscard]] int pid() const;
  /// Readable once the helper has ended.
  [[nodiscard]] int exitFile() const;
  /// Readable while a notification is waiting.
  [[nodiscard]] int listener() const;

  /// Returns when the process has gone, or after five seconds. Each waiting `serve` then returns.
  void kill();
  /// Once `exitFile` is readable: "was killed by SIGSEGV" or "exited with status 3". This too ends
  /// each waiting `serve`.
  std::string ending();

  /// Never waits. Nothing if the call has been withdrawn.
  std::optional<Notification> receive();
  /// Answers it, from the gate service of the process's sandbox, and may wait for long. Throws
  /// `Fault` for a `fault` rule, a timeout or a reset, and has then not answered.
  void serve(Thread &thread, const Notification &notification);
  void refuse(const Notification &notification, int error);

  /// How many threads, the first included, do not count towards `threads`. It starts as 1. Raise it
  /// before the first thread starts another, and no security manager is asked about that one.
  void setRuntimeThreads(unsigned count);
  /// Private memory, page tables, and shared memory that no file on a disk stands behind. Call it
  /// now and then: it also kills a helper that has put memory or files out of sight.
  [[nodiscard]] uint64_t memoryUsed() const;
  /// The most `epoll` watches that it may have, if it has more. Call this as often.
  [[nodiscard]] std::optional<uint64_t> passedWatchLimit() const;

  /// Runs `use` on a file descriptor of the host's own, for a regular file that the helper has open
  /// to read. Gives zero or -errno, which is `ENOSYS` if Linux is too old to say how it is open.
  int readFile(int number, const std::function<void(int)> &use) const;

private:
  kernel::Process &process_;
  std::shared_ptr<ChildState> state_;
};

} // namespace cheri::process
