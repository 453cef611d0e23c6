#include "capability/shadow.h"

#include "capability/address_space.h"

namespace cheri {
namespace {

/// From this many tags on, asking the system to drop their pages is quicker than reading them.
constexpr uint64_t kDiscardAbove = 64 << 10;

void clearRun(Tag *tags, const Tag *end) {
  for (; tags + kTagsPerLine <= end; tags += kTagsPerLine)
    clearShortRun(tags, kTagsPerLine);
  clearShortRun(tags, end - tags);
}

[[gnu::always_inline]] inline void copyShortRun(Tag *to, const Tag *from, uint64_t count) {
  if (anyTag(from, count) || anyTag(to, count))
    moveShortRun(to, from, count);
}

} // namespace

void Shadow::clear(uint64_t address, uint64_t size) const {
  const uint64_t count = (size + 7) / 8;
  Tag *tags = &(*this)[address];
  Tag *end = tags + count;
  if (count >= kDiscardAbove) {
    const uint64_t first = alignUp(addressOf(tags), kPage);
    const uint64_t last = alignDown(addressOf(end), kPage);
    clearRun(tags, at<Tag>(first));
    discard(first, last - first);
    tags = at<Tag>(last);
  }
  clearRun(tags, end);
}

void Shadow::release(uint64_t address, uint64_t size) const {
  const uint64_t start = addressOf(&(*this)[address]);
  const uint64_t first = alignUp(start, kPage);
  const uint64_t last = alignDown(start + size / 2, kPage);
  if (first < last)
    discard(first, last - first);
}

void Shadow::copy(uint64_t to, const Shadow &origin, uint64_t from, uint64_t size) const {
  uint64_t count = (to % 8 + size) / 8;
  Tag *target = &(*this)[to];
  const Tag *source = &origin[from];
  if (target < source || target >= source + count) {
    for (; count > kTagsPerLine; count -= kTagsPerLine) {
      copyShortRun(target, source, kTagsPerLine);
      target += kTagsPerLine;
      source += kTagsPerLine;
    }
  } else {
    for (; count > kTagsPerLine; count -= kTagsPerLine)
      copyShortRun(target + count - kTagsPerLine, source + count - kTagsPerLine, kTagsPerLine);
  }
  copyShortRun(target, source, count);
}

} // namespace cheri
