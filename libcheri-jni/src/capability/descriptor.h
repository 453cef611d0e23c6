// Reading and writing descriptors and tags, which sandboxed threads use without a lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cheri/abi.h"
#include "cheri/speculation.h"
#include "platform/addresses.h"

namespace cheri {

using abi::Descriptor;
using abi::kTagStride;
using abi::Tag;

/// What a sweep leaves in place of a tag, so that a later use still faults as revoked.
inline constexpr Tag kFreedMarker = 1 * kTagStride;
inline constexpr Tag kRevokedMarker = 2 * kTagStride;

/// A base that fails every check, whatever ends it is paired with.
inline constexpr uint64_t kNowhere = INT64_MAX;

/// The label of a descriptor from the pool says what it is used for.
namespace label {
/// The low byte is the block's size class.
inline constexpr uint16_t kBlock = 0x1000;
inline constexpr uint16_t kMapping = 0x2000;
inline constexpr uint16_t kThreadLocal = 0x3000;
inline constexpr uint16_t kUseMask = 0xf000;
inline constexpr uint16_t kExposed = 0x100;
inline constexpr uint16_t kHasDerived = 0x200;
/// An abandoned call allocated it, so it is freed once nothing names it.
inline constexpr uint16_t kOrphan = 0x400;
/// A page of the mapping is no longer its file's, so it allows no access.
inline constexpr uint16_t kDetached = 0x800;
/// From `free` until the next use. The other bits are the size that it had, for reports.
inline constexpr uint16_t kFreed = 0x8000;
inline constexpr uint16_t kUnknownSize = 0x7fff;
} // namespace label

inline uint16_t labelOf(const Descriptor &descriptor) {
  return peek(descriptor.tagMask) >> abi::kLabelShift;
}
constexpr uint64_t labelled(uint64_t tagMask, uint16_t label) {
  return tagMask | uint64_t{label} << abi::kLabelShift;
}
inline void addFlag(Descriptor &descriptor, uint16_t flag) {
  std::atomic_ref(descriptor.tagMask).fetch_or(labelled(0, flag));
}

/// Whether a tag may be in the object's shadow. See `abi::kNoTagsYet`.
inline bool mayHoldTags(const Descriptor &descriptor) {
  return static_cast<uint32_t>(peek(descriptor.tagMask)) != 0;
}

/// Comes before the first store of a tag through `descriptor`.
inline void expectTags(Descriptor &descriptor, uint64_t tagMask) {
  if ((peek(descriptor.tagMask) & abi::kNoTagsYet) != 0 && !mayHoldTags(descriptor))
    std::atomic_ref(descriptor.tagMask).fetch_or(tagMask);
}

/// Writes the ends last: whoever sees one sees the base that goes with it.
inline void fill(Descriptor &descriptor, const Descriptor &with) {
  poke(descriptor.base, with.base);
  poke(descriptor.tagMask, with.tagMask);
  poke(descriptor.storeEnd, with.storeEnd);
  poke(descriptor.loadEnd, with.loadEnd);
}

inline void empty(Descriptor &descriptor) {
  poke(descriptor.loadEnd, 0);
  poke(descriptor.storeEnd, 0);
}

/// Whether `address` is in the object or one past its end.
inline bool reaches(const Descriptor &descriptor, uint64_t address) {
  const uint64_t end = peek(descriptor.loadEnd);
  return end != 0 && covers(peek(descriptor.base), end, address, 0);
}

/// One view of a sandbox's descriptor table.
class Table {
public:
  explicit Table(std::byte *start) : start_(start) {}
  Descriptor &operator[](Tag tag) const { return *reinterpret_cast<Descriptor *>(start_ + tag); }

private:
  std::byte *start_;
};

/// The tags from `first` up to `end`.
struct TagRange {
  Tag first;
  Tag end;

  [[nodiscard]] constexpr bool contains(Tag tag) const { return tag - first < end - first; }
  [[nodiscard]] constexpr uint32_t size() const { return (end - first) / kTagStride; }
  [[nodiscard]] constexpr uint32_t indexOf(Tag tag) const { return (tag - first) / kTagStride; }
  constexpr Tag operator[](size_t index) const { return first + index * kTagStride; }
};

} // namespace cheri
