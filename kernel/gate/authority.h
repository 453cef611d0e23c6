// What one sandbox class may do, and the record of what it was denied.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "cheri/policy/learner.h"
#include "cheri/policy/policy.h"
#include "gate/file_grants.h"
#include "gate/table.h"

namespace cheri::kernel {

/// The state behind a `Gate`. Thread-safe.
class Authority {
public:
  enum class Kind : bool { SandboxClass, Program };

  struct RuledRow {
    /// Null if the gate has no such call.
    const Row *row = nullptr;
    std::span<const policy::Rule> rules;
  };

  Authority(Kind kind, std::string name, std::shared_ptr<const policy::ClassPolicy> policy,
            std::shared_ptr<policy::Learner> learner);

  [[nodiscard]] bool isProgram() const { return kind_ == Kind::Program; }
  [[nodiscard]] const std::string &name() const { return name_; }
  [[nodiscard]] const policy::ClassPolicy &policy() const { return *policy_; }
  [[nodiscard]] policy::Learner *learner() const { return learner_.get(); }
  [[nodiscard]] const FileGrants &files() const { return files_; }
  /// `number` is below `kCallLimit`.
  [[nodiscard]] const RuledRow &call(uint32_t number) const { return calls_[number]; }

  /// Held by each call that can bring a link or a folder to a name, so that a check for one holds.
  [[nodiscard]] std::mutex &namingMutex() { return namingMutex_; }

  /// The line to log for `event`, or nothing if it has been logged or the log has had enough.
  std::optional<std::string> noteOnce(const std::string &event);

private:
  Kind kind_;
  std::string name_;
  std::shared_ptr<const policy::ClassPolicy> policy_;
  std::shared_ptr<policy::Learner> learner_;
  FileGrants files_;
  std::array<RuledRow, kCallLimit> calls_;

  std::mutex namingMutex_;
  std::mutex notedMutex_;
  std::set<std::string> noted_;
};

} // namespace cheri::kernel
