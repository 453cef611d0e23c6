// Learning mode: the least policy that a trial run needed.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace cheri::policy {

/// Collects the grants that would have been denied, and keeps a policy file of them up to date, so
/// that the file is whole however the run ends. Thread-safe.
class Learner {
public:
  /// The file starts with `base`, the text of the policy in force. Throws `PolicyError` if it
  /// cannot be written.
  explicit Learner(const std::string &path, const std::string &base = {});

  /// Records `sandboxClass.key = item`. `item` is already escaped.
  void add(const std::string &sandboxClass, const std::string &key, const std::string &item);
  /// Records that the status of a path was needed. That becomes a `read` grant only if no other
  /// grant lies above or below it.
  void addLookUp(const std::string &sandboxClass, const std::string &item);

private:
  /// A sandbox class and a path.
  using Place = std::pair<std::string, std::string>;

  void append(const std::string &line);
  void saveLookUps() const;
  [[nodiscard]] bool isCovered(const Place &place, const std::string &key) const;

  std::string path_;
  std::mutex mutex_;
  std::set<std::string> lines_;
  /// The bytes of the file that are final. The lines of `lookUps_` follow them.
  size_t size_ = 0;
  /// Every path at or above a grant or a look-up.
  std::set<Place> ways_;
  std::set<Place> lookUps_;
};

} // namespace cheri::policy
