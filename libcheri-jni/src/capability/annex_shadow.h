// The tags of an annex.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "capability/shadow.h"
#include "platform/quota.h"
#include "platform/spin_lock.h"

namespace cheri {

/// It is too large to scan, or to leave outside the quota. So only the runtime writes it, and lists
/// and charges each page that has held a tag. Reading needs no lock.
class AnnexShadow {
public:
  /// How much address space the shadow of so many bytes needs, with its margins and its list.
  static uint64_t roomFor(uint64_t size);

  /// `room` is zero pages, and lies above the annex.
  AnnexShadow(uint64_t annex, uint64_t size, uint64_t room);

  /// It answers for the annex, and for `abi::kRegionMargin` beyond either end.
  [[nodiscard]] const Shadow &tags() const { return tags_; }

  /// Calls `write`, which may store the tags of a range of the annex. False, without calling it, if
  /// `quota` has no room for them.
  template <typename Write>
  [[nodiscard]] bool change(uint64_t address, uint64_t size, Quota &quota, const Write &write) {
    const std::lock_guard guard(lock_);
    if (!list(address, size, quota))
      return false;
    write();
    return true;
  }

  /// Stores the tag of the word at `address`, likewise. Zero over zero costs nothing.
  [[nodiscard]] bool store(uint64_t address, Tag tag, Quota &quota) {
    return peek(tags_[address]) == tag ||
           change(address, 1, quota, [&] { poke(tags_[address], tag); });
  }

  /// Drops every tag, and refunds `quota`.
  void clear(Quota &quota);

  /// Calls `visit` with the start and the end of each part of the annex that may have a tag.
  template <typename Visit> void forEachPart(const Visit &visit) const {
    for (uint32_t index = 0; index < count_; ++index) {
      const uint64_t start = annex_ + peek(parts_[index]) * kPartSize;
      visit(start, start + kPartSize);
    }
  }

private:
  /// The bytes whose tags fill a page.
  static constexpr uint64_t kPartSize = 2 * kPage;

  [[nodiscard]] bool list(uint64_t address, uint64_t size, Quota &quota);

  const uint64_t annex_;
  const uint64_t size_;
  const Shadow tags_;
  /// The numbers of the first `count_` parts to have had a tag, and a bit for each part.
  uint32_t *const parts_;
  uint8_t *const isListed_;
  std::atomic<uint32_t> count_ = 0;
  SpinLock lock_;
};

} // namespace cheri
