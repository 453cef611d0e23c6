// Memory that is delegated for as long as one thread holds it: critical pins.
#pragma once

#include <cstdint>
#include <vector>

#include "capability/address_space.h"
#include "capability/rights.h"

namespace cheri {

/// Only the holder changes these descriptors. Another thread sets off a tripwire by reading one.
class PrivateMemory {
public:
  /// What a descriptor is or was last used for.
  struct Entry {
    Rights rights;
    const char *what = nullptr;
    /// Why it was revoked, if that was unusual.
    const char *why = nullptr;
    /// The `mark` just before it, or its root, was made.
    uint64_t made = 0;
    /// Links the live ones, latest first.
    uint16_t earlier = 0;
    bool live = false;
    bool suspended = false;
  };

  struct History {
    const char *what = nullptr;
    const char *why = nullptr;
  };

  PrivateMemory(Table table, TagRange tags) : table_(table), tags_(tags) {}

  [[nodiscard]] TagRange tags() const { return tags_; }
  [[nodiscard]] uint32_t liveCount() const { return liveCount_; }

  /// A time for `revokeFrom`.
  [[nodiscard]] uint64_t mark() const { return made_; }

  Tag delegate(const Rights &rights, const char *what) {
    uint32_t index = next_;
    if (index == rotation_ || all_[index].live || liveCount_ == kMostLive) [[unlikely]]
      index = findUnused();
    next_ = index + 1;
    all_[index] = {rights, what, nullptr, made_++, latest_, true, false};
    latest_ = index;
    ++liveCount_;
    const Tag tag = tags_[index];
    fill(table_[tag], rights.descriptor(0));
    return tag;
  }
  /// `rights.root` is live. The same rights give the same tag.
  Tag derive(const Rights &rights);

  /// What is derived comes after its root, so the latest has nothing to take with it.
  [[nodiscard]] bool revokeIfLatest(Tag tag, const char *why) {
    if (liveCount_ == 0 || tag != tags_[latest_]) [[unlikely]]
      return false;
    end(latest_, why);
    return true;
  }
  /// These also apply to all that was derived from `tag`.
  [[gnu::noinline]] void revoke(Tag tag, const char *why);
  void setSuspended(Tag tag, bool suspended);

  [[gnu::noinline]] void revokeFrom(uint64_t mark);

  /// Null unless it is live.
  [[nodiscard]] const Entry *find(Tag tag) const;
  [[nodiscard]] History historyOf(Tag tag) const;
  /// Safe in a signal handler.
  [[nodiscard]] bool delegates(uint64_t address) const;

private:
  /// A stale tag stays empty for this many delegations or more.
  static constexpr uint32_t kLeastRotation = 128;
  static constexpr uint32_t kMostLive = AddressSpace::kPinsPerZone - kLeastRotation;

  [[gnu::noinline]] uint32_t findUnused();
  template <typename Predicate> void revokeWhere(const Predicate &ends, const char *why);
  template <typename Visitor> void forEachLive(const Visitor &visit) const;

  /// Ends the delegation that `link` names, and takes it off the list.
  void end(uint16_t &link, const char *why) {
    Descriptor &descriptor = table_[tags_[link]];
    Entry &ended = all_[link];
    ended.why = why;
    ended.live = false;
    link = ended.earlier;
    --liveCount_;
    empty(descriptor);
    // Another thread must not pair this with the ends of the descriptor's next use.
    poke(descriptor.base, kNowhere);
  }

  /// The list is this long: its last link means nothing.
  uint32_t liveCount_ = 0;
  uint16_t latest_ = 0;
  /// Descriptors are used in turn, from `next_` up to `rotation_`, which is the size of `all_`.
  uint32_t next_ = 0;
  uint32_t rotation_ = 0;
  uint64_t made_ = 0;
  Table table_;
  TagRange tags_;
  std::vector<Entry> all_;
};

} // namespace cheri
