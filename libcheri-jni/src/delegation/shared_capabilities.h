// The capabilities that a sandbox's threads share and that need not lie in its region: delegated
// memory, sealed references, and what is derived with <cheriintrin.h>.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "capability/address_space.h"
#include "capability/rights.h"
#include "delegation/delegation_index.h"
#include "delegation/presence.h"
#include "platform/quota.h"
#include "platform/spin_lock.h"

namespace cheri {

/// An entry goes round: live, revoked, dead once no frame can hold it, and free after a sweep.
///
/// Each revocation starts an epoch. A thread notes the epoch whenever it holds no bounds, span or
/// delegation, so an entry is dead when every thread inside has seen the epoch of its revocation.
/// Safety rests on that, or on the exceptions in laggards.cpp; the sweep only keeps stale tags from
/// naming the entry's next use.
class SharedCapabilities {
public:
  enum class State : uint8_t { Free, Live, Revoked, Dead };

  /// A thread that has seen `Live` can read the first four fields until it next notes the epoch.
  struct Entry {
    Rights rights;
    /// Names delegated memory. Null for anything else.
    const char *what = nullptr;
    std::unique_ptr<Delegation> delegation;
    Lifetime lifetime = Lifetime::WhileHeld;
    std::atomic<State> state = State::Free;
    bool exposed = false;
    bool marked = false;
    bool inSnapshot = false;
    bool hasDerived = false;
    /// Counts the sandbox's uses of entries.
    uint64_t serial = 0;
    /// Of delegated memory.
    DelegationIndex::Entry indexed;
    /// Links a free or dead entry into its list.
    uint32_t next = abi::kNone;

    /// Made by the sandbox rather than by the host.
    [[nodiscard]] bool derived() const {
      return what == nullptr &&
             (rights.type < CHERI_OTYPE_FIRST_HOST || rights.type >= CHERI_OTYPE_FIRST_USER);
    }
  };

  /// SharedCapabilities to destroy once the lock is released.
  using Released = std::vector<std::unique_ptr<Delegation>>;

  SharedCapabilities(const AddressSpace &space, Quota &quota);

  /// Comes before a thread first uses the seat. Only one thread at a time may call it.
  void add(Presence &seat) {
    seat.earlier = seats_;
    seats_ = &seat;
  }

  // These need no lock.

  [[nodiscard]] TagRange tags() const { return tags_; }
  [[nodiscard]] const Entry *live(Tag tag) const {
    // A tag outside the range gives an index beyond any size.
    const uint32_t index = tags_.indexOf(tag);
    const uint32_t size = peek(size_);
    if (index >= size)
      return nullptr;
    const Entry &found = entry(confine(index, size));
    return found.state.load(std::memory_order_acquire) == State::Live ? &found : nullptr;
  }
  [[nodiscard]] uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }
  [[nodiscard]] uint32_t size() const { return peek(size_); }
  [[nodiscard]] bool anyRevoked() const { return peek(revokedCount_) != 0; }
  [[nodiscard]] bool anyCollectable() const { return peek(collectable_) != 0; }
  [[nodiscard]] uint32_t derivedCount() const { return peek(derivedCount_); }
  /// How many entries a sweep would free, if there is no free one.
  [[nodiscard]] uint32_t awaitingSweep() const {
    const uint32_t dead = peek(deadCount_);
    return peek(firstFree_) == abi::kNone ? dead - std::min(dead, peek(skippedCount_)) : 0;
  }
  [[nodiscard]] bool isFull() const {
    return peek(firstFree_) == abi::kNone && peek(size_) == tags_.size();
  }
  /// Whether `address` is that of something which the host sealed for another sandbox.
  [[nodiscard]] bool isForeign(uint64_t address) const;
  /// The tag of what is sealed at `address`, a marker if nothing is any longer, or zero.
  [[nodiscard]] Tag findSealed(uint64_t address) const;
  /// Safe in a signal handler.
  [[nodiscard]] bool delegates(uint64_t address) const;

  // These take the lock. Adding throws `Exhausted` when the table or the quota is full.

  [[nodiscard]] Word delegate(const Presence &by, const Rights &rights, const char *what,
                              std::unique_ptr<Delegation> delegation);
  [[nodiscard]] Word seal(SealType type, std::unique_ptr<Delegation> delegation, Lifetime lifetime);
  /// The same rights give the same tag. Gives a marker if the root has died.
  [[nodiscard]] Tag derive(const Rights &rights);
  /// `by` is a thread that is known to hold nothing of this delegation, or null.
  /// With a `base`, only if that is still the delegation's: a stale tag may name a later one.
  bool revoke(Tag tag, const Presence *by, std::optional<uint64_t> base = {});
  void revokeDerived(TagRange roots);
  /// Destroys the revoked delegations that no frame can still hold. In a hurry, it only now and
  /// then looks past a thread that has not called out, and it hollows nothing.
  enum class Haste : bool { Hurried, Thorough };
  void collect(Haste haste = Haste::Hurried);
  /// Starts an epoch in which nothing is revoked here.
  [[nodiscard]] uint64_t startEpoch();
  enum class Status : uint8_t { Ended, Live, Exposed };
  [[nodiscard]] Status statusOf(Word memory);
  /// Uses another mapping of the table from now on.
  void moveTo(Table table);
  void expose(Word word);
  /// The tag of the exposed delegation at `address`, a marker if it has ended, or zero.
  [[nodiscard]] Tag findExposed(uint64_t address);
  /// The name of the memory that a tag delegates or last delegated, or null.
  [[nodiscard]] const char *nameOf(Tag tag);

  void snapshot();
  /// No thread is inside. False if a delegation of the snapshot has gone.
  [[nodiscard]] bool reset();
  void destroyAll();

  // A sweep holds the lock for these.

  [[nodiscard]] std::unique_lock<SpinLock> lock() { return std::unique_lock(mutex_); }
  /// Notes that a copy of `tag`, which may be any number, is still there.
  void mark(Tag tag);
  /// Revokes what is not marked. Only for a sweep that saw every root. Counts the host's
  /// delegations.
  uint64_t revokeUnmarked(bool derivedOnly);
  /// Frees the dead entries that are not marked, and clears the marks.
  void finishSweep();
  void clearMarks();

private:
  struct Revoked {
    uint64_t epoch;
    const Presence *by;
    uint32_t index;
    bool wasLeaked = false;
    bool isHollow = false;
  };

  static constexpr unsigned kFirstChunk = 4;

  /// Each chunk doubles the table, and none ever moves.
  [[nodiscard]] Entry &entry(uint32_t index) const {
    const uint32_t position = index + kFirstChunk;
    const unsigned chunk = std::bit_width(position) - std::bit_width(kFirstChunk);
    return chunks_[chunk][position - (kFirstChunk << chunk)];
  }
  [[nodiscard]] uint32_t take();
  Tag publish(uint32_t index);
  [[nodiscard]] Revoked end(uint32_t index, const Presence *by);
  void defer(const Revoked &revoked);
  void endDerived(TagRange roots);
  [[nodiscard]] bool unheld(const Revoked &revoked) const;
  [[nodiscard]] std::unique_ptr<Delegation> bury(uint32_t index);
  void watchLaggards(const Presence &by, uint64_t bytes);
  /// As `take`, but avoids the entries whose descriptors a watched thread may read unnoticed.
  [[nodiscard]] uint32_t takeUnread();
  [[gnu::noinline]] void collectPastLaggards(Haste haste, Released &released);

  Table table_;
  TagRange tags_;
  const AddressSpace &space_;
  std::atomic<Presence *> seats_ = nullptr;
  Quota &quota_;
  mutable std::array<std::vector<Entry>, 19> chunks_;
  std::atomic<uint64_t> epoch_ = 0;

  SpinLock mutex_;
  uint32_t size_ = 0;
  uint32_t firstFree_ = abi::kNone;
  uint32_t firstDead_ = abi::kNone;
  uint32_t deadCount_ = 0;
  /// Of the dead, those that `takeUnread` passed over.
  uint32_t skippedCount_ = 0;
  uint32_t revokedCount_ = 0;
  uint32_t derivedCount_ = 0;
  uint32_t collectable_ = 0;
  bool snapshotBroken_ = false;
  bool anyWatched_ = false;
  uint64_t serial_ = 0;
  /// If `serial_` is still this, a reset has nothing to undo.
  uint64_t serialAtReset_ = 0;
  uint64_t unwatchedBytes_ = 0;
  int64_t nextSearch_ = 0;
  /// Sealed addresses are this plus a count, and so differ from those of any recent sandbox.
  const uint32_t firstGeneration_;
  uint32_t generation_;
  /// All memory that was ever delegated lies between these.
  uint64_t lowest_ = UINT64_MAX;
  uint64_t highest_ = 0;
  /// In the order of their epochs.
  std::list<Revoked> revoked_;
  /// Ordered by root first.
  std::map<Rights, uint32_t> derived_;
  DelegationIndex byAddress_;
  /// By base.
  std::multimap<uint64_t, uint32_t> exposedMemory_;
};

} // namespace cheri
