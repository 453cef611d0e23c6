// Learning mode: the least policy that a trial run needed.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

namespace cheri::kernel {

/// Collects the grants that would have been denied, and keeps a policy file of them up to date.
/// Thread-safe.
class Learner {
public:
  /// The file starts with `base`, the text of the policy in force. Throws `PolicyError` if it
  /// cannot be written.
  explicit Learner(std::string path, std::string base = {});

  /// Records `sandboxClass.key = item`. `item` is already escaped.
  void add(const std::string &sandboxClass, const std::string &key, const std::string &item);

private:
  [[nodiscard]] bool save() const;

  std::string path_;
  std::string base_;
  std::mutex mutex_;
  std::map<std::string, std::set<std::string>> items_;
};

} // namespace cheri::kernel
