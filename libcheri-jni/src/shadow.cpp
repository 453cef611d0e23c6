#include "shadow.h"

#include <algorithm>

#include "reservation.h"

namespace cheri {
namespace {

/// From this size on, asking the system to drop shadow pages is quicker than reading them.
constexpr uint64_t kDiscardAbove = 512 << 10;

/// Vector moves of aligned tags split no tag, which `memmove` does not promise.
[[gnu::no_sanitize("thread")]] void copyLine(Tag *to, const Tag *from) {
  const FourTags *source = reinterpret_cast<const FourTags *>(from);
  const FourTags a = source[0], b = source[1], c = source[2], d = source[3];
  if (__builtin_reduce_or(a | b | c | d) == 0 && lineIsClear(to))
    return;
  FourTags *target = reinterpret_cast<FourTags *>(to);
  target[0] = a;
  target[1] = b;
  target[2] = c;
  target[3] = d;
}

void copyOne(Tag &to, const Tag &from) {
  const Tag tag = peek(from);
  if ((tag | peek(to)) != 0)
    poke(to, tag);
}

} // namespace

void Shadow::clearLong(uint64_t address, uint64_t size) const {
  Tag *tags = &(*this)[address];
  Tag *end = tags + alignUp(size, 16) / 8;
  const auto clearUpTo = [&tags](const Tag *limit) {
    for (; tags + kTagsPerLine <= limit; tags += kTagsPerLine)
      if (!lineIsClear(tags))
        for (size_t i = 0; i < kTagsPerLine / 2; ++i)
          poke(reinterpret_cast<uint64_t *>(tags)[i], 0);
    clearPairs(reinterpret_cast<uint64_t *>(tags), (limit - tags) / 2);
  };
  if (size >= kDiscardAbove) {
    const uint64_t first = alignUp(addressOf(tags), kPage);
    const uint64_t last = alignDown(addressOf(end), kPage);
    clearUpTo(at<Tag>(first));
    discard(first, last - first);
    tags = at<Tag>(last);
  }
  clearUpTo(end);
}

void Shadow::copy(uint64_t to, uint64_t from, uint64_t size) const {
  const size_t count = (to % 8 + size) / 8;
  Tag *target = &(*this)[to];
  const Tag *source = &(*this)[from];
  if (target < source || target >= source + count) {
    size_t i = 0;
    for (; i + kTagsPerLine <= count; i += kTagsPerLine)
      copyLine(target + i, source + i);
    for (; i < count; ++i)
      copyOne(target[i], source[i]);
  } else {
    size_t i = count;
    for (; i >= kTagsPerLine; i -= kTagsPerLine)
      copyLine(target + i - kTagsPerLine, source + i - kTagsPerLine);
    for (; i > 0; --i)
      copyOne(target[i - 1], source[i - 1]);
  }
}

} // namespace cheri
