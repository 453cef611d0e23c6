#include "delegation/private_seals.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "capability/address_space.h"
#include "cheri/sandbox.h"

namespace cheri {
namespace {

/// A name is the prefix, the low bits of the count of addresses, and the entry's index.
constexpr unsigned kNameIndexBits = std::countr_zero(SandboxOptions::kMostReferences);
constexpr uint64_t kPrefixBits = kPrivateSealPrefix << kSealPrefixShift;
constexpr uint64_t kBelowPrefix = (uint64_t{1} << kSealPrefixShift) - 1;
/// Reading the descriptors of this many can take 512 KiB, which the quota does not count.
constexpr uint32_t kMostWithSharedDescriptors = 16 << 10;

/// Threads start far apart, so that a reference which leaks to another thread matches nothing
/// there.
uint64_t firstAddress() {
  static std::atomic<uint64_t> last = 0;
  return kPrefixBits | (last += 0x9e3779b97f4a7c15) >> 33 << 24;
}

} // namespace

PrivateSeals::PrivateSeals(TagRange tags) : tags_(tags), lastAddress_(firstAddress()) {}

const PrivateSeals::Entry *PrivateSeals::intendedBy(Word sealed) const {
  const uint32_t index = tags_.indexOf(sealed.tag);
  if (index >= frame_.top || entries_[index].type == kRevoked)
    return nullptr;
  const bool issued =
      sealed.value % kStep == 0 && sealed.value >> kSealPrefixShift == kPrivateSealPrefix;
  const bool live = std::any_of(entries_, entries_ + frame_.top, [&](const Entry &each) {
    return each.address == sealed.value && each.type != kRevoked;
  });
  return issued && !live ? nullptr : &entries_[index];
}

uint64_t PrivateSeals::name(Word sealed) const {
  return kPrefixBits | (sealed.value / kStep << kNameIndexBits & kBelowPrefix) |
         tags_.indexOf(sealed.tag);
}

Word PrivateSeals::named(uint64_t wanted) const {
  const auto index = static_cast<uint32_t>(wanted % SandboxOptions::kMostReferences);
  if (index < frame_.top)
    if (const Word sealed{entries_[confine(index, frame_.top)].address, tags_[index]};
        name(sealed) == wanted)
      return sealed;
  return {wanted, kRevokedMarker};
}

void PrivateSeals::grow() {
  if (capacity_ == tags_.size())
    throw Exhausted("a thread has too many local references in its nested calls: delete each when "
                    "it is no longer needed");
  if (capacity_ >= kMostWithSharedDescriptors)
    space_->unsharePrivateSeals();
  std::vector<Entry> larger(std::min(2 * capacity_, tags_.size()));
  std::copy_n(entries_, capacity_, larger.begin());
  many_ = std::move(larger);
  entries_ = many_.data();
  capacity_ = many_.size();
}

} // namespace cheri
