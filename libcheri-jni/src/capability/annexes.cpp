#include "capability/annexes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "capability/address_space.h"
#include "capability/stale_addresses.h"
#include "platform/quota.h"

namespace cheri {
namespace {

constexpr uint64_t kMostAnnexBytes = uint64_t{8} << 40;

/// Shadows add half to this, and standbys can double it, which leaves most of the address space.
Quota processAnnexBytes(2 * kMostAnnexBytes);

/// The rest keeps one past the end from being another object's address.
uint64_t withMargin(uint64_t size) { return size + stale::kGranule; }

uint64_t withShadow(uint64_t size) {
  return withMargin(size) + alignUp(AnnexShadow::roomFor(size), stale::kGranule);
}

} // namespace

Annexes::~Annexes() {
  for (Annex *annex = newest_; annex != nullptr; delete std::exchange(annex, annex->older))
    releaseAnnex(annex->start, withShadow(annex->size));
  processAnnexBytes.refund(bytes_);
}

void Annexes::forgetWriters() {
  for (Annex *annex = newest_; annex != nullptr; annex = annex->older)
    annex->wasWritable &= annex->isTaken;
}

Annex *Annexes::take(uint64_t size, bool isPrivate) {
  if (size > kMostAnnexBytes)
    return nullptr;
  Annex *best = nullptr;
  for (Annex *annex = newest_; annex != nullptr; annex = annex->older)
    if (!annex->isTaken && !(isPrivate && annex->wasWritable) && annex->size >= size &&
        (best == nullptr || annex->size < best->size))
      best = annex;
  // By powers of two, a database that keeps growing its mapping leaves little behind.
  if (best == nullptr)
    best = add(std::max(std::bit_ceil(size), stale::kGranule));
  if (best != nullptr)
    best->isTaken = true;
  return best;
}

Annex *Annexes::add(uint64_t size) {
  if (size > kMostAnnexBytes - bytes_ || !share_.take(1))
    return nullptr;
  if (processAnnexBytes.charge(size)) {
    if (const uint64_t start = reserveAnnex(withShadow(size))) {
      bytes_ += size;
      return newest_ = new Annex{.start = start,
                                 .size = size,
                                 .older = newest_,
                                 .shadow = {start, size, start + withMargin(size)}};
    }
    processAnnexBytes.refund(size);
  }
  share_.giveBack(1);
  return nullptr;
}

} // namespace cheri
