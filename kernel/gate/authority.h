// What one sandbox class may do, and the record of what it was denied.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "cheri/kernel/learner.h"
#include "cheri/kernel/policy.h"
#include "gate/file_grants.h"
#include "gate/table.h"

namespace cheri::kernel {

/// The state behind a `Gate`. Thread-safe.
class Authority {
public:
  enum class Kind : bool { SandboxClass, Program };

  struct SystemCall {
    /// Null if the gate has no such call.
    const Row *row = nullptr;
    std::span<const Rule> rules;
  };

  Authority(Kind kind, std::string name, std::shared_ptr<const ClassPolicy> policy,
            std::shared_ptr<Learner> learner);

  [[nodiscard]] bool isProgram() const { return kind_ == Kind::Program; }
  [[nodiscard]] const std::string &name() const { return name_; }
  [[nodiscard]] const ClassPolicy &policy() const { return *policy_; }
  [[nodiscard]] Learner *learner() const { return learner_.get(); }
  [[nodiscard]] const FileGrants &files() const { return files_; }
  /// `number` is below `kCallLimit`.
  [[nodiscard]] const SystemCall &call(uint32_t number) const { return calls_[number]; }

  /// Held by each call that can bring a link or a folder to a name, so that a check for one holds.
  [[nodiscard]] std::mutex &namingMutex() { return namingMutex_; }

  /// The line to log for `event`, or nothing if it has been logged or the log has had enough.
  std::optional<std::string> noteOnce(const std::string &event);

private:
  Kind kind_;
  std::string name_;
  std::shared_ptr<const ClassPolicy> policy_;
  std::shared_ptr<Learner> learner_;
  FileGrants files_;
  std::array<SystemCall, kCallLimit> calls_;

  std::mutex namingMutex_;
  std::mutex notedMutex_;
  std::set<std::string> noted_;
};

} // namespace cheri::kernel
