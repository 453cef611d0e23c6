// Reads and writes runs of tags, many at a time.
//
// Vector moves of aligned tags split no tag, which `memmove` does not promise. Racing stores may or
// may not be seen. Short runs vary in length, so the end of a loop would be mispredicted: they are
// masked, or covered by pieces that overlap.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "arch/x86_64/processor.h"
#include "capability/descriptor.h"

namespace cheri {

inline constexpr size_t kTagsPerLine = 16;

// NOLINTNEXTLINE(modernize-use-using): an alias would drop the alignment, and so does `auto`.
typedef Tag FourTags __attribute__((vector_size(16), aligned(4), may_alias));

[[gnu::no_sanitize("thread")]] inline FourTags loadFour(const Tag *tags) {
  return *reinterpret_cast<const FourTags *>(tags);
}
[[gnu::no_sanitize("thread")]] inline void storeFour(Tag *tags, FourTags four) {
  *reinterpret_cast<FourTags *>(tags) = four;
}
inline bool isClear(FourTags four) { return __builtin_reduce_or(four) == 0; }

inline FourTags unionOfLine(const Tag *tags) {
  return loadFour(tags) | loadFour(tags + 4) | loadFour(tags + 8) | loadFour(tags + 12);
}
inline bool lineIsClear(const Tag *tags) { return isClear(unionOfLine(tags)); }

/// One bit for each tag of a line that is above `limit`.
inline unsigned tagsAbove(const Tag *tags, Tag limit) {
  const auto above = [&](size_t index) { return loadFour(tags + index) > limit; };
  return arch::trueLanes(above(0), above(4), above(8), above(12));
}

/// It may read eight tags beyond the run, which the shadow's margin allows.
inline bool anyTag(const Tag *tags, uint64_t count) {
  static constexpr std::array<Tag, 16> kFirstEight{~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U};
  if (count <= 8) {
    const Tag *mask = &kFirstEight[8 - count];
    return !isClear((loadFour(tags) & loadFour(mask)) | (loadFour(tags + 4) & loadFour(mask + 4)));
  }
  const Tag *end = tags + count;
  if (count <= kTagsPerLine)
    return !isClear(loadFour(tags) | loadFour(tags + 4) | loadFour(end - 8) | loadFour(end - 4));
  for (; tags + kTagsPerLine < end; tags += kTagsPerLine)
    if (!lineIsClear(tags))
      return true;
  return !lineIsClear(end - kTagsPerLine);
}

/// Moves from one tag to a line of them. The two runs may overlap.
inline void moveShortRun(Tag *to, const Tag *from, uint64_t count) {
  if (count < 4) {
    const Tag first = peek(from[0]), middle = peek(from[count / 2]), last = peek(from[count - 1]);
    poke(to[0], first);
    poke(to[count / 2], middle);
    poke(to[count - 1], last);
    return;
  }
  const uint64_t last = count - 4;
  const uint64_t second = std::min<uint64_t>(4, last), third = std::min<uint64_t>(8, last);
  const FourTags a = loadFour(from), b = loadFour(from + second), c = loadFour(from + third),
                 d = loadFour(from + last);
  storeFour(to, a);
  storeFour(to + second, b);
  storeFour(to + third, c);
  storeFour(to + last, d);
}

/// Clears up to a line, and says whether there was a tag. If not, it writes nothing.
inline bool clearShortRun(Tag *tags, uint64_t count) {
  static constexpr std::array<Tag, kTagsPerLine> kZeroes{};
  if (!anyTag(tags, count))
    return false;
  moveShortRun(tags, kZeroes.data(), count);
  return true;
}

} // namespace cheri
