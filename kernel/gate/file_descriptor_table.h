// A sandbox's file descriptors. Their numbers mean nothing to the host.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "cheri/kernel/stale_numbers.h"
#include "gate/host_locks.h"

namespace cheri::kernel {

/// What a file descriptor is good for, beyond its open mode. Each includes those before it.
enum class Right : uint8_t {
  Write,  ///< All that a sandbox may do to the host's standard output and error.
  Use,    ///< Read, seek, map, lock and set flags.
  Modify, ///< Change the file's mode, owner and times.
};

/// Whether opening, reading or writing such a file can wait for something other than a disk.
bool mayWait(const struct stat &status);

inline bool isDevice(mode_t mode) { return S_ISCHR(mode) || S_ISBLK(mode); }

/// What `dup` shares. A call keeps it alive, so that a racing `close` cannot free the host's number
/// for the host to use again.
struct OpenFile {
  /// Refers to a file descriptor that stays the host's.
  OpenFile(int borrowed, Right right) : host(borrowed), right(right) {}
  OpenFile(HostFile file, Right right, Sharing sharing = Sharing::Alone);
  OpenFile(const OpenFile &) = delete;
  OpenFile &operator=(const OpenFile &) = delete;
  ~OpenFile();

  /// Call this after changing the file's flags.
  void noteFlags();

  /// Counts it against its table's limit until the host has closed it. That table's lock guards it.
  std::shared_ptr<const void> ticket;
  HostFile owner;
  int host;
  Right right;
  Sharing sharing = Sharing::Shared;
  /// Zero if the file descriptor is borrowed.
  mode_t type = 0;
  Inode inode;
  bool mayBlock = true;
  /// False too if the host shares the socket, and so may change its flags unseen.
  std::atomic<bool> isNonBlockingSocket = false;
  /// It may hold a lock of its own, by `flock` or `F_OFD_SETLK`.
  std::atomic<bool> locked = false;
  /// It is a socket whose address a `listen` grant has allowed.
  std::atomic<bool> mayListen = false;
};

/// Thread-safe. Failures throw `Errno`.
class FileDescriptorTable {
public:
  explicit FileDescriptorTable(uint32_t limit) : limit_(limit), end_(limit) {}
  FileDescriptorTable(const FileDescriptorTable &) = delete;
  FileDescriptorTable &operator=(const FileDescriptorTable &) = delete;
  ~FileDescriptorTable() { closeAll(); }

  /// Comes before any other use. The limit is then reached at a higher number.
  void avoid(StaleNumbers stale);
  [[nodiscard]] const StaleNumbers &stale() const { return stale_; }
  /// No new file can have this number, or a higher one.
  [[nodiscard]] uint32_t end() const { return end_; }
  // As those of `Remote`.
  [[nodiscard]] std::vector<int> openNumbers() const;
  int limitNumbers(int spare);

  /// Null if `number` is not open.
  [[nodiscard]] std::shared_ptr<OpenFile> find(int number) const;
  /// Whether a new file could be added a moment ago.
  [[nodiscard]] bool hasRoom() const;
  /// Returns the lowest free number from `lowest` on, or nothing at the limit. A file that has lost
  /// its numbers counts for as long as a call keeps it open.
  std::optional<int> add(std::shared_ptr<OpenFile> file, bool closeOnExec, int lowest = 0,
                         uint32_t callNumber = 0);
  /// Closes what was at `number`, as `dup2` does.
  void put(int number, std::shared_ptr<OpenFile> file, bool closeOnExec);
  void close(int number);
  /// Does nothing unless `number` is still open on `file`.
  void closeIfHolding(int number, const OpenFile &file);

  /// Nothing is ever executed, but libraries read this flag back.
  [[nodiscard]] bool closesOnExec(int number) const;
  void setCloseOnExec(int number, bool closeOnExec);

  /// The file descriptor that holds the sandbox's record locks on a regular file. POSIX locks
  /// belong to the host process, so each sandbox takes open-file-description locks through this.
  std::shared_ptr<OpenFile> lockHolder(const OpenFile &file);

  /// Whether the sandbox may hold a lock on a file.
  [[nodiscard]] bool holdsLocks() const;

  // As those of `Process`.
  [[nodiscard]] bool writesFiles() const;
  size_t orphan(uint32_t callNumber);
  void keep(int number);
  [[nodiscard]] std::vector<int> orphans() const;
  void closeOrphans(std::span<const int> numbers);

  [[nodiscard]] bool isPristine() const;
  /// Nothing can be opened from now until `reset`.
  void closeAll() { clear(State::Closed); }
  void reset() {
    if (state_ != State::Standard)
      clear(State::Standard);
  }

private:
  enum class State : uint8_t { Standard, Changed, Closed };

  struct Entry {
    std::shared_ptr<OpenFile> file;
    bool closeOnExec = false;
    /// Of the call that opened it, or zero.
    uint32_t callNumber = 0;
    /// That call was abandoned, and nothing has used the file descriptor since.
    mutable bool isOrphan = false;
  };
  using Entries = std::vector<Entry>;

  static const Entries &standardEntries();
  [[nodiscard]] const Entries &entries() const;
  Entries &changeEntries();
  [[nodiscard]] std::optional<size_t> freeNumber(size_t lowest, bool needsTicket) const;
  /// Returns the index of its entry.
  [[nodiscard]] size_t checkOpen(int number) const;
  void dropLocks(const OpenFile &file);
  void clear(State next);

  uint32_t limit_;
  StaleNumbers stale_;
  std::atomic<uint32_t> end_;
  mutable std::mutex mutex_;
  /// A new sandbox shares `standardEntries` until it changes something.
  /// Only `reset` reads it without the lock.
  std::atomic<State> state_ = State::Standard;
  Entries entries_;
  /// Each file that was added has a copy.
  std::shared_ptr<const void> ticket_;
  std::map<Inode, std::shared_ptr<OpenFile>> lockHolders_;
};

} // namespace cheri::kernel
