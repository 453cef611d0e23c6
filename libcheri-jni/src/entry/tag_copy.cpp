#include "entry/tag_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "arch/x86_64/processor.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// One bit for each of the eight places from `first` at which a pointer could start, going by what
/// would be its highest byte. It reads nothing beyond the pointer at `last`.
unsigned pointerPlaces(uint64_t first, uint64_t last) {
  static_assert(kSealPrefixShift == 56);
  const uint64_t start = std::min(first + 7, last);
  const arch::Bytes bytes = arch::loadEightBytes(at(start));
  const auto placesOf = [&](uint8_t byte) { return arch::Bytes(bytes == byte); };
  const uint8_t places =
      arch::highBits(placesOf(0) | placesOf(kSharedSealPrefix) | placesOf(kPrivateSealPrefix));
  return places >> (first + 7 - start);
}

/// A copy that moves pointers to another offset within their words. A tag says which word its
/// pointer starts in, but not where, so the bytes have to tell.
class ShiftedCopy {
public:
  ShiftedCopy(const Seat &seat, const Shadow &target, uint64_t to, const Shadow &origin,
              uint64_t from, uint64_t size)
      : seat_(seat), target_(target), origin_(origin), first_(to), last_(to + size - 8),
        shift_(from - to) {}

  void run() const {
    const uint64_t start = alignDown(first_, 8);
    const uint64_t words = (last_ - start) / 8 + 1;
    const bool forwards = static_cast<int64_t>(shift_) > 0;
    for (uint64_t done = 0; done < words;) {
      const uint64_t length = std::min<uint64_t>(kTagsPerLine, words - done);
      const uint64_t line = start + 8 * (forwards ? done : words - done - length);
      done += length;
      if (length == kTagsPerLine && lineIsClear(&target_[line]) &&
          lineIsClear(&origin_[line + shift_]) && peek(origin_[line + shift_ + 8 * length]) == 0)
        continue;
      for (uint64_t index = 0; index < length; ++index)
        fillWord(line + 8 * (forwards ? index : length - 1 - index));
    }
  }

private:
  void fillWord(uint64_t word) const {
    const Tag tag = tagFor(word);
    if (tag != peek(target_[word]))
      poke(target_[word], tag);
  }

  [[nodiscard]] Tag tagFor(uint64_t word) const {
    if ((peek(origin_[word + shift_]) | peek(origin_[word + shift_ + 7])) == 0)
      return 0;
    const uint64_t lowest = std::max(word, first_);
    unsigned places = pointerPlaces(lowest + shift_, last_ + shift_) & 0xff >> lowest % 8;
    if (places == 0)
      return 0;
    for (; places != 0; places &= places - 1) {
      const uint64_t place = lowest + std::countr_zero(places);
      const Tag tag = peek(origin_[place + shift_]);
      if (tag != 0 && goTogether(valueFor(place), tag))
        return tag;
    }
    // A pointer that is out of bounds is taken to be a whole number of words from the start.
    // Bytes that are no address lose their stale tag, or it would spread and slow every copy.
    const uint64_t place = word + first_ % 8;
    const bool isAddress =
        place <= last_ && valueFor(place) >> 32 != 0 && valueFor(place) >> 47 == 0;
    return isAddress ? peek(origin_[place + shift_]) : 0;
  }

  /// The word that will land at `place`.
  [[nodiscard]] uint64_t valueFor(uint64_t place) const {
    uint64_t value = 0;
    std::memcpy(&value, at(place + shift_), sizeof(value));
    return value;
  }

  [[nodiscard]] bool goTogether(uint64_t value, Tag tag) const {
    const ClassState &code = seat_.owner.code;
    if (code.functionTags.contains(tag))
      return code.containsCode(value);
    const uint64_t prefix = value >> kSealPrefixShift;
    if (prefix == kSharedSealPrefix)
      return seat_.owner.shared.tags().contains(tag);
    if (prefix == kPrivateSealPrefix)
      return seat_.privateSeals.tags().contains(tag);
    return reaches(seat_.table()[tag], value);
  }

  const Seat &seat_;
  const Shadow target_;
  const Shadow origin_;
  /// The first and last places where a whole pointer can land.
  const uint64_t first_;
  const uint64_t last_;
  const uint64_t shift_;
};

} // namespace

[[gnu::noinline]] void moveTags(const Seat &seat, const Shadow &target, uint64_t to,
                                const Shadow &origin, uint64_t from, uint64_t size) {
  if ((to ^ from) % 8 != 0)
    ShiftedCopy(seat, target, to, origin, from, size).run();
  else
    target.copy(to, origin, from, size);
}

void copyTags(const Seat &seat, uint64_t to, uint64_t from, uint64_t size) {
  // Bytes that bring no tag leave the shadow alone, like any other store of data. A few bytes can
  // show that themselves, and are more likely than their shadow to be in the processor's cache.
  const bool shifted = (to ^ from) % 8 != 0;
  if (size < 16 && shifted && pointerPlaces(from, from + size - 8) == 0)
    return;
  const Shadow shadow(seat.context().shadow, seat.context().tagMask);
  const uint64_t count = (from % 8 + size) / 8;
  if (!anyTag(&shadow[from], count))
    return;
  if (!shifted && count <= kTagsPerLine)
    moveShortRun(&shadow[to], &shadow[from], count);
  else
    moveTags(seat, seat.owner.shadow, to, seat.owner.shadow, from, size);
}

} // namespace cheri
