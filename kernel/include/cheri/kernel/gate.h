// The system-call gate: one `Gate` for each sandbox class, and one `Process` for each sandbox.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cheri/kernel/stale_numbers.h"
#include "cheri/policy/learner.h"
#include "cheri/policy/policy.h"
#include "cheri/sandbox.h"

namespace cheri::kernel {

class Supervisor;
class Authority;
class Remote;
struct OpenFile;
struct ProcessState;

/// A policy in force for one sandbox class. Thread-safe.
class Gate {
public:
  /// With a `learner`, whatever a grant could allow is allowed, and recorded.
  Gate(std::string sandboxClass, std::shared_ptr<const policy::ClassPolicy> policy,
       std::shared_ptr<policy::Learner> learner = nullptr);
  /// The gate of a program, which has its user's authority.
  static Gate forProgram(std::string name);

  /// The sandbox's environment, as `NAME=value` strings.
  [[nodiscard]] std::vector<std::string> environment() const;

private:
  friend class Process;
  explicit Gate(std::shared_ptr<Authority> authority) : authority_(std::move(authority)) {}

  std::shared_ptr<Authority> authority_;
};

/// What an operating system keeps for a process: file descriptors, locks, futexes and threads.
/// Making one costs no system call. Thread-safe.
class Process final : public Attachment {
public:
  /// Attach it to its sandbox as `Layer::Gate`. `supervisor` must outlive every call into the
  /// sandbox. `gate` need not. It takes the place of the last one that had this `succession`.
  Process(const Gate &gate, Supervisor &supervisor,
          std::shared_ptr<Succession> succession = nullptr);
  ~Process() override;

  static Process &of(const Sandbox &sandbox) {
    return static_cast<Process &>(*sandbox.attachment(Layer::Gate));
  }

  /// The service for `SandboxOptions::gate`.
  static Word serve(Thread &thread, uint32_t number);

  /// From now on the sandbox's code and file descriptors are in another process, and what follows
  /// answers for that. `closeFileDescriptors` kills it. Null says that it has gone.
  void answerFor(std::shared_ptr<Remote> remote);
  /// Whether the policy lets the sandbox write at or below an absolute path, or redirect that.
  [[nodiscard]] bool couldChange(const std::string &path) const;

  [[nodiscard]] const StaleNumbers &staleNumbers() const;
  /// Spans a step that every fresh sandbox repeats. The numbers that it opens do not become stale,
  /// since the next sandbox opens the same files under them.
  class RepeatedStep {
  public:
    explicit RepeatedStep(Process &process);
    RepeatedStep(const RepeatedStep &) = delete;
    RepeatedStep &operator=(const RepeatedStep &) = delete;
    ~RepeatedStep();

  private:
    Process &process_;
    std::vector<int> before_;
  };

  /// A sandbox's duplicate of one of the host's file descriptors.
  struct Adopted {
    /// In the sandbox: the lowest free one above 2, or -errno.
    int number;
    std::weak_ptr<OpenFile> file;

    /// Whether the duplicate is still open, and the host's file descriptor is of the same file.
    [[nodiscard]] bool isCopyOf(int hostFileDescriptor) const;
  };
  Adopted adopt(int hostFileDescriptor);
  /// Whether the sandbox still has it under its number.
  [[nodiscard]] bool holds(const Adopted &adopted) const;
  /// Closes it, if that is so.
  void takeBack(const Adopted &adopted);

  /// Whether it is as new: it has only the standard file descriptors, and has started no thread.
  /// Only then is a snapshot of the sandbox complete.
  [[nodiscard]] bool isPristine() const;
  /// Whether a thread that the sandbox started is still running.
  [[nodiscard]] bool hasThreads() const;

  /// Whether a regular file or a disk is open for writing.
  [[nodiscard]] bool writesFiles() const;
  /// Call this after each fault in a superseded sandbox, so that threads which wait for what
  /// cannot come find out.
  void wakeWaiters();

  /// Marks what an abandoned call opened, by its `Thread::callNumber`, and returns how many. An
  /// orphan stops being one when it is used.
  size_t orphanFileDescriptors(uint32_t callNumber);
  /// Says that the host has been told this number, so its file descriptor never becomes an orphan.
  void keepFileDescriptor(int number);
  [[nodiscard]] std::vector<int> orphans() const;
  void closeOrphans(std::span<const int> numbers);

  /// Closes every file descriptor, and gives up every file lock and robust mutex. Other threads may
  /// still be inside. Call it as soon as the sandbox has been retired, so that its successor can
  /// take the locks.
  void closeFileDescriptors();
  /// Makes it as new, to go with `Sandbox::reset`. No thread may be inside the sandbox.
  void reset();

private:
  friend class RemoteCall;
  friend class Succession;

  /// Leaves it `spare` numbers above those that it has. Gives all that become stale with it.
  std::vector<int> giveUpNumbers(int spare);
  /// One past the highest number that a `RepeatedStep` has left open, or zero.
  [[nodiscard]] int lastingEnd() const;
  /// Takes the free numbers below that, which the steps used for a while. If one became stale, the
  /// next sandbox's steps would open their files under other numbers than Java has.
  void fillGaps(std::span<const int> open);

  std::unique_ptr<ProcessState> state_;
};

} // namespace cheri::kernel
