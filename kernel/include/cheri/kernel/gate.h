// The system-call gate: one `Gate` for each sandbox class, and one `Process` for each sandbox.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cheri/abi.h"
#include "cheri/kernel/learner.h"
#include "cheri/kernel/policy.h"

namespace cheri {
class Sandbox;
} // namespace cheri

namespace cheri::kernel {

class Supervisor;
class Authority;
struct ProcessState;

/// A policy in force for one sandbox class. Thread-safe.
class Gate {
public:
  /// With a `learner`, whatever a grant could allow is allowed, and recorded.
  Gate(std::string sandboxClass, std::shared_ptr<const ClassPolicy> policy,
       std::shared_ptr<Learner> learner = nullptr);
  /// The gate of a program, which has its user's authority.
  static Gate forProgram(std::string name);

  /// The sandbox's environment, as `NAME=value` strings.
  [[nodiscard]] std::vector<std::string> environment() const;

private:
  friend class Process;
  explicit Gate(std::shared_ptr<Authority> authority) : authority_(std::move(authority)) {}

  std::shared_ptr<Authority> authority_;
};

/// What an operating system keeps for a process: descriptors, locks, mappings and threads. Making
/// one costs no system call. Thread-safe.
class Process {
public:
  /// `sandbox` and `supervisor` must outlive this. `gate` need not.
  Process(const Gate &gate, Sandbox &sandbox, Supervisor &supervisor);
  /// No thread may be inside the sandbox.
  ~Process();

  /// The body of the sandbox's `CHERI_SERVICE_GATE`. It raises faults as any service does.
  abi::Word call(abi::Context *context, uint32_t number);

  /// Gives the sandbox a duplicate of one of the host's descriptors. Returns its number in the
  /// sandbox, the lowest free one above 2, or -errno.
  int adopt(int hostDescriptor);

  /// Whether it is as new: no descriptor opened or closed, no file mapped and no thread running.
  /// Only then is a snapshot of the sandbox's memory complete.
  [[nodiscard]] bool isPristine() const;
  /// Whether a thread that the sandbox started is still running.
  [[nodiscard]] bool hasThreads() const;

  /// Closes every descriptor and so drops every file lock. Other threads may still be inside. Call
  /// it as soon as a fault has ended the sandbox, so that its successor can take the locks.
  void closeDescriptors();
  /// Makes it as new, before the sandbox's memory is reset. No thread may be inside the sandbox.
  void reset();

private:
  std::unique_ptr<ProcessState> state_;
};

} // namespace cheri::kernel
