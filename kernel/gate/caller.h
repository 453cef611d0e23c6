// One system call in progress, and all the authority that its handler has.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <set>
#include <string>

#include "cheri/kernel/host.h"
#include "cheri/kernel/remote.h"
#include "cheri/kernel/supervisor.h"
#include "cheri/sandbox.h"
#include "gate/authority.h"
#include "gate/file_descriptor_table.h"
#include "gate/file_mask.h"
#include "gate/futex_table.h"
#include "gate/lock_owners.h"

namespace cheri::kernel {

/// What a `Process` keeps while it answers for another process of Linux's.
struct RemoteState {
  /// Null unless it does.
  [[nodiscard]] std::shared_ptr<Remote> find() const {
    if (!isUsed)
      return nullptr;
    const std::scoped_lock lock(mutex);
    return process;
  }

  std::atomic<bool> isUsed = false;
  mutable std::mutex mutex;
  std::shared_ptr<Remote> process;
  /// What `adopt` has given it, by number. Each holds only an inode.
  std::map<int, std::shared_ptr<OpenFile>> given;
  /// The cookies of the sockets for which `OpenFile::mayListen` holds.
  std::list<uint64_t> boundSockets;
};

/// The state behind a `Process`.
struct ProcessState {
  ProcessState(std::shared_ptr<Authority> shared, Supervisor &supervisor)
      : authority(std::move(shared)), supervisor(supervisor),
        fileDescriptors(authority->policy().fileDescriptors) {}

  std::shared_ptr<Authority> authority;
  Supervisor &supervisor;
  FileDescriptorTable fileDescriptors;
  FileMask fileMask;
  FutexTable futexes;
  LockOwners lockOwners;
  RemoteState remote;
  std::atomic<uint32_t> threads = 0;
  std::atomic<bool> hasStartedThreads = false;
  /// Null if no other sandbox will take its place.
  std::shared_ptr<Succession> succession;
  /// What `RepeatedStep`s have opened.
  std::set<int> lastingNumbers;
  std::mutex lastingMutex;
  /// How many files `fillGaps` has added.
  std::atomic<int> fillers = 0;
};

/// Something that a policy could grant.
struct Request {
  bool granted;
  /// What a security manager is asked.
  Permission permission;
  /// For the log, such as "reading /etc/hosts".
  std::string action;
  /// The line that would grant it: its key, and its item, escaped.
  std::string key;
  std::string item;
};

Permission runtimePermission(Admission admission);

class Caller {
public:
  Caller(Thread &thread, ProcessState &process) : thread(thread), process(process) {}
  explicit Caller(RemoteCall &call);

  [[nodiscard]] Authority &authority() const { return *process.authority; }
  [[nodiscard]] bool isProgram() const { return authority().isProgram(); }
  [[nodiscard]] FileDescriptorTable &fileDescriptors() const { return process.fileDescriptors; }

  /// Returns if the policy, the learner and any security manager between them allow it. Otherwise
  /// logs why not and throws `EACCES`.
  void demand(const Request &request) const;
  /// The same, for what only a security manager can refuse.
  void demand(const Permission &permission) const;
  /// The same, for the `RuntimePermission` that goes with an admission.
  void demand(Admission admission) const {
    if (admission != Admission::Free && process.supervisor.hasSecurityManager())
      demandFor(admission);
  }
  /// Has the learner record a missing policy line, or else logs it and throws `EACCES`.
  void grantOrDeny(const std::string &action, const std::string &key,
                   const std::string &item) const;
  /// Whether a security manager's answer stands in for the policy's grants.
  [[nodiscard]] bool securityManagerDecides() const;
  void logOnce(const std::string &event) const;
  /// Counts and logs a denial, and throws `error`.
  [[noreturn]] void deny(int error, const std::string &event) const;
  /// Logs that the quota of `what`, which the policy's `key` sets, is used up, and throws `error`.
  [[noreturn]] void exceed(const char *what, const char *key, uint32_t quota, int error) const;

  /// The fault that ends a call which cannot finish in a superseded sandbox, because it `need`.
  [[nodiscard]] Fault restarted(std::string_view need) const;

  /// Null if `number` is not open. Another process's file has at most the right that is `wanted`.
  [[nodiscard]] std::shared_ptr<OpenFile> find(int number, Right wanted) {
    return usesRemoteFiles ? findRemote(number, wanted) : fileDescriptors().find(number);
  }
  /// Whether a new file could be installed a moment ago.
  [[nodiscard]] bool hasRoom() const {
    return usesRemoteFiles ? remote->hasRoom() : fileDescriptors().hasRoom();
  }
  /// Gives `file` the lowest free number from `lowest` on.
  [[nodiscard]] int install(std::shared_ptr<OpenFile> file, bool closeOnExec, int lowest = 0) const;
  [[nodiscard]] int install(HostFile file, Right right, bool closeOnExec) const;
  /// Takes over both of the host's file descriptors, and installs both or neither.
  [[nodiscard]] std::array<int, 2> installPair(std::array<int, 2> hosts, bool closeOnExec) const;

  /// Repeats a host call until no signal interrupts it. Throws the timeout or reset that is due.
  template <typename Attempt> [[nodiscard]] Result retry(const Attempt &call) const {
    for (;;) {
      if (const Result result = call(); result != -EINTR)
        return result;
      thread.checkStop();
    }
  }

  /// As `retry`, for a call that may wait for long. It must not touch guest memory.
  template <typename Attempt> [[nodiscard]] Result block(const Attempt &call) const {
    return thread.outside([&] {
      return retry([&]() -> Result { return remote != nullptr ? remote->await(call) : call(); });
    });
  }

  template <typename... Arguments>
  [[nodiscard]] Result blockingCall(long number, Arguments... arguments) const {
    return block([&] { return hostCall(number, arguments...); });
  }

  Thread &thread;
  ProcessState &process;
  /// Null unless the call was made in another process.
  RemoteCall *remote = nullptr;
  bool usesRemoteFiles = false;

private:
  [[nodiscard]] std::shared_ptr<OpenFile> findRemote(int number, Right wanted);
  [[nodiscard]] int installRemote(OpenFile &file, bool closeOnExec) const;
  void demandFor(Admission admission) const;
};

} // namespace cheri::kernel
