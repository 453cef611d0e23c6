// Memory that is delegated to one thread only: critical pins.
#pragma once

#include <cstdint>
#include <vector>

#include "rights.h"

namespace cheri {

/// No other thread's view has these descriptors, so revoking one takes effect at once.
class PrivateMemory {
public:
  struct Delegation {
    Rights rights;
    Tag tag;
    /// Of the `Visit` that it ends with.
    uint32_t depth;
    bool suspended;
  };

  /// What a descriptor is or was last used for.
  struct History {
    const char *what = nullptr;
    const char *why = nullptr;
    bool live = false;
  };

  PrivateMemory(Table table, TagRange tags) : table_(table), tags_(tags) {}

  [[nodiscard]] TagRange tags() const { return tags_; }
  [[nodiscard]] size_t liveCount() const { return live_.size(); }

  Tag delegate(const Rights &rights, const char *what, uint32_t depth);
  /// `rights.root` is live. The same rights give the same tag.
  Tag derive(const Rights &rights);
  /// These also apply to all that was derived from `tag`.
  void revoke(Tag tag, const char *why);
  void setSuspended(Tag tag, bool suspended);

  void revokeFrom(uint32_t depth) {
    if (!live_.empty()) [[unlikely]]
      revokeWhere([depth](const Delegation &each) { return each.depth >= depth; }, nullptr);
  }

  [[nodiscard]] const Delegation *find(Tag tag) const;
  [[nodiscard]] History historyOf(Tag tag) const;
  /// Safe in a signal handler.
  [[nodiscard]] bool delegates(uint64_t address) const;

private:
  void end(Tag tag, const char *why) {
    empty(table_[tag]);
    History &history = history_[tags_.indexOf(tag)];
    history.why = why;
    history.live = false;
  }

  template <typename Predicate>
  [[gnu::noinline]] void revokeWhere(const Predicate &ends, const char *why) {
    std::erase_if(live_, [&](const Delegation &each) {
      if (!ends(each))
        return false;
      end(each.tag, why);
      return true;
    });
  }

  Table table_;
  TagRange tags_;
  std::vector<Delegation> live_;
  std::vector<History> history_;
  uint32_t next_ = 0;
};

} // namespace cheri
