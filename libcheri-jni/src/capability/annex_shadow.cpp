#include "capability/annex_shadow.h"

#include "capability/address_space.h"

namespace cheri {
namespace {

/// Compiled code may start a margin outside the annex, and then add as much again.
constexpr uint64_t kMargin = 2 * abi::kRegionMargin;
constexpr uint64_t kWholeAddress = (uint64_t{1} << 47) - sizeof(uint64_t);

uint64_t listOffset(uint64_t size) { return size / 2 + 2 * kMargin; }

} // namespace

uint64_t AnnexShadow::roomFor(uint64_t size) {
  return listOffset(size) + size / kPartSize * (sizeof(uint32_t) + 1);
}

AnnexShadow::AnnexShadow(uint64_t annex, uint64_t size, uint64_t room)
    : annex_(annex), size_(size), tags_(at(room + kMargin - annex / 2), kWholeAddress),
      parts_(at<uint32_t>(room + listOffset(size))),
      isListed_(at<uint8_t>(addressOf(parts_ + size / kPartSize))) {}

bool AnnexShadow::list(uint64_t address, uint64_t size, Quota &quota) {
  if (!covers(annex_, annex_ + size_, address, size))
    return false;
  for (uint64_t part = (address - annex_) / kPartSize; annex_ + part * kPartSize < address + size;
       ++part) {
    const uint8_t bit = 1 << part % 8;
    if ((isListed_[part / 8] & bit) != 0)
      continue;
    if (!quota.charge(kPage))
      return false;
    isListed_[part / 8] |= bit;
    poke(parts_[count_], static_cast<uint32_t>(part));
    ++count_;
  }
  return true;
}

void AnnexShadow::clear(Quota &quota) {
  const std::lock_guard guard(lock_);
  if (count_ == 0)
    return;
  quota.refund(count_.exchange(0) * kPage);
  const uint64_t room = addressOf(&tags_[annex_]) - kMargin;
  discard(room, alignUp(roomFor(size_), kPage));
}

} // namespace cheri
