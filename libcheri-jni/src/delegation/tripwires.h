// Tells which descriptors a thread has read, at no cost to its checks. Their pages are kept out of
// its view of the table, so that the first read raises SIGBUS, and the handler puts them back.
#pragma once

#include <array>
#include <atomic>
#include <bitset>

#include "capability/address_space.h"
#include "platform/spin_lock.h"

namespace cheri {

/// Each thread has these once its sandbox has had a second. Thread-safe.
class Tripwires {
public:
  /// Hides the pins of every other thread from `view`. `pinReaders` is zero while no thread can
  /// have read another's. Throws `Exhausted`.
  Tripwires(AddressSpace &space, Table view, uint32_t ownZone, std::atomic<uint32_t> &pinReaders);

  /// For the view's own thread, in a signal handler. False if `address` is not hidden here.
  [[nodiscard]] bool trip(uint64_t address);

  [[nodiscard]] bool hasReadPins(uint32_t zone);
  /// The thread must hold no bounds from that zone.
  void hidePins(uint32_t zone);
  /// For a thread that is new to the seat, and so holds no bounds at all.
  void hideAllPins();

  /// Hides the descriptors of all delegations, until the thread has read too many pages of them.
  void watchShared();
  void stopWatchingShared();
  enum class Watch : uint8_t { Unwatched, Unread, MaybeRead };
  /// What is known since `watchShared`.
  [[nodiscard]] Watch stateOf(Tag tag);

  /// How long the thread has been in one call. The lock of the shared capabilities guards this.
  struct Lag {
    uint64_t progress = 0;
    int64_t since = 0;
    int64_t patience = 0;
    /// The first delegation to be made under the present watch.
    uint64_t firstSerial = 0;
  } lag;

private:
  static constexpr size_t kMostOpenPages = 4;

  [[nodiscard]] std::array<TagRange, 2> othersPins() const;
  [[nodiscard]] bool showPins(Tag tag);
  [[nodiscard]] bool showShared(Tag tag);
  [[nodiscard]] bool showAllShared();

  AddressSpace &space_;
  const Table view_;
  const uint32_t ownZone_;
  std::atomic<uint32_t> &pinReaders_;

  /// Its holder never reads a descriptor, so a signal handler may take it.
  SpinLock lock_;
  std::bitset<AddressSpace::kMostZones> zonesRead_;
  bool seesAllPins_ = false;
  bool watchesShared_ = false;
  size_t openPageCount_ = 0;
  std::array<Tag, kMostOpenPages> openPages_{};
};

} // namespace cheri
