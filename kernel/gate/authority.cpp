#include "gate/authority.h"

namespace cheri::kernel {

Authority::Authority(Kind kind, std::string name, std::shared_ptr<const policy::ClassPolicy> policy,
                     std::shared_ptr<policy::Learner> learner)
    : kind_(kind), name_(std::move(name)), policy_(std::move(policy)), learner_(std::move(learner)),
      files_(*policy_) {
  for (uint32_t number = 0; number < kCallLimit; ++number)
    calls_[number].row = findRow(number);
  for (const auto &[call, rules] : policy_->rules)
    calls_[findCallNumber(call).value()].rules = rules;
}

std::optional<std::string> Authority::noteOnce(const std::string &event) {
  // A sandbox must not be able to fill the log, or this set.
  constexpr size_t kMostEvents = 1000;
  const std::scoped_lock lock(notedMutex_);
  if (noted_.size() > kMostEvents || !noted_.insert(event).second)
    return std::nullopt;
  const std::string start = "sandbox class " + policy::escapeItem(name_) + ": ";
  return start + (noted_.size() > kMostEvents ? "too many denials; no more are logged" : event);
}

} // namespace cheri::kernel
