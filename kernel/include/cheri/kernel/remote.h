// The gate's decisions, for code that runs in another process of Linux's. Linux keeps that
// process's memory and file descriptors, so a broker fetches what a call names, and the gate's own
// rows do the rest.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "cheri/kernel/gate.h"
#include "cheri/kernel/host.h"

namespace cheri::kernel {

class Caller;

/// The other process, as its `Process` sees it. Thread-safe, and nothing here throws.
class Remote {
public:
  Remote() = default;
  Remote(const Remote &) = delete;
  Remote &operator=(const Remote &) = delete;
  virtual ~Remote() = default;

  /// Gives it a duplicate of the host's file descriptor. Returns its number there, or -errno.
  virtual int give(int host) = 0;
  [[nodiscard]] virtual bool has(int number, dev_t device, ino_t inode) const = 0;
  virtual void close(int number) = 0;
  [[nodiscard]] virtual bool writesFiles() const = 0;
  /// In order.
  [[nodiscard]] virtual std::vector<int> openNumbers() const = 0;
  /// Lets it use only `spare` numbers above those that it has, and gives their end. If it has gone,
  /// that is the end of those that it may have had.
  virtual int limitNumbers(int spare) = 0;
  virtual void kill() = 0;
};

/// Opens an `O_PATH` file descriptor's regular file, for `use` to read. Closing it again drops none
/// of the host's locks. Throws `Errno`.
void whileOpenToRead(const HostFile &object, const std::function<void(int)> &use);

/// What the other process may do with a path that its policy need not grant.
enum class Exemption : uint8_t {
  None,
  Hidden,       ///< Nothing, and a denial is neither logged nor learned.
  LookUp,       ///< See its status.
  SharedObject, ///< Read it, if it proves to be one.
  Read,
  ReadAndWrite,
};

/// One system call of the other process's. Failures throw `Errno`.
class RemoteCall {
public:
  /// A number, or else the broker's own copy of the memory that the argument pointed to.
  struct Argument {
    uint64_t number = 0;
    std::span<std::byte> memory{};
  };
  using Arguments = std::array<Argument, 6>;

  RemoteCall(Thread &thread, Process &process) : thread_(thread), state_(*process.state_) {}
  RemoteCall(const RemoteCall &) = delete;
  RemoteCall &operator=(const RemoteCall &) = delete;
  virtual ~RemoteCall() = default;

  // What the gate does for the broker.

  /// For a call that needs a rule and has none. Returns only if a learner has recorded one.
  void demandRule(uint32_t number, const std::array<uint64_t, 6> &arguments);
  /// Runs the gate's row, whatever the rules say, on the other process's file descriptors.
  Result run(uint32_t number, const Arguments &arguments);
  /// The same on the `Process`'s own, which are the host's standard output and error.
  Result runOnStandardStreams(uint32_t number, const Arguments &arguments);
  /// As `run` for `sendmsg`, whose structure no `Argument` can hold.
  Result send(int socket, std::span<std::byte> bytes, int flags, std::span<std::byte> peer,
              std::span<const std::byte> control);
  /// Installs a file that the broker has opened itself, and returns its number.
  int install(HostFile file, bool closeOnExec);

  [[nodiscard]] bool hasSecurityManager();
  /// Returns unless a security manager refuses the `syscall` permission.
  void askSecurityManager();
  void countDenial();
  void logOnce(const std::string &event);
  /// Counts and logs a denial, and throws `error`.
  [[noreturn]] void deny(int error, const std::string &event);
  [[noreturn]] void exceed(const char *what, const char *key, uint32_t quota, int error);

  // What the broker does for the gate.

  /// The numbers of the process and the calling thread in `/proc`.
  [[nodiscard]] virtual int processNumber() const = 0;
  [[nodiscard]] virtual int threadNumber() const = 0;
  /// What a file descriptor has open: a duplicate of a socket, and otherwise one with `O_PATH`.
  [[nodiscard]] virtual HostFile fetch(int number) = 0;
  /// The `O_ACCMODE` of that file descriptor if it is still open on `fetched`, or else `O_PATH`.
  [[nodiscard]] virtual int accessMode(int number, int fetched) const = 0;
  [[nodiscard]] virtual bool hasRoom() const = 0;
  /// Gives the process a duplicate. For an open regular file this may run on a bare thread, and
  /// then uses only `hostCall`.
  [[nodiscard]] virtual Result add(int host, bool closeOnExec) const = 0;
  /// `path` is plain. `links` led to it, and none is listed if the process could have made one.
  [[nodiscard]] virtual Exemption exemption(const std::string &path,
                                            std::span<const std::string> links) const = 0;
  /// Makes a host call that may wait for long, unless nobody waits for its result any more.
  [[nodiscard]] virtual Result await(const std::function<Result()> &call) = 0;

protected:
  [[nodiscard]] Thread &thread() const { return thread_; }

private:
  friend class Caller;

  Thread &thread_;
  ProcessState &state_;
  /// The last file that the call has named. `sendmmsg` names its socket for each message.
  int fetchedNumber_ = -1;
  std::shared_ptr<OpenFile> fetched_;
};

} // namespace cheri::kernel
