// Divides the heap's part of a region into spans of pages.
#pragma once

#include <array>
#include <cstdint>

#include "capability/descriptor.h"
#include "capability/shadow.h"

namespace cheri {

enum class Use : uint8_t { Free, Slots, Block, Mapping, Stack, ThreadLocals, Withheld };

/// Lives among the heap's records, which no capability reaches.
struct Span {
  uint64_t base;
  uint64_t size;
  /// Links a free span, or a span with free slots, into its list.
  Span *previous;
  Span *next;
  /// Only this many leading bytes can be other than zero, when the span is free or newly taken.
  uint64_t dirty;
  uint64_t charged;
  /// Slots: for each, the tag that it was last given out with, or an odd link to a free slot.
  Tag *tags;
  /// The tag of a block or mapping, or the first of a block of thread-locals.
  Tag tag;
  /// Slots: 2^32 over the slot size, rounded up.
  uint32_t reciprocal;
  uint16_t capacity;
  uint16_t used;
  /// Slots from here on have never been taken.
  uint16_t fresh;
  /// Meaningful while `used < fresh`.
  uint16_t firstFree;
  uint8_t sizeClass;
  Use use;

  [[nodiscard]] uint64_t end() const { return base + size; }
  /// Of the slot that starts at `address`.
  [[nodiscard]] Tag &entryAt(uint64_t address) const {
    return tags[(address - base) * reciprocal >> 32];
  }
};

class SpanList {
public:
  [[nodiscard]] Span *first() const { return first_; }
  void push(Span &span);
  void remove(Span &span);

private:
  Span *first_ = nullptr;
};

/// Not thread-safe. All its state is in itself and in its records, so copying both saves it.
class Pages {
public:
  Pages(uint64_t start, uint64_t limit, uint64_t records, uint64_t recordsLimit, Shadow shadow);

  /// `size` is whole pages. Null if there is no room.
  [[nodiscard]] Span *take(uint64_t size, Use use);
  /// Grows a span where it is, if the pages after it are free.
  [[nodiscard]] bool extend(Span &span, uint64_t size);
  void give(Span &span);
  /// Gives the memory of long free spans back to the system.
  void trim();

  /// The span in use at `address`, or null.
  [[nodiscard]] Span *find(uint64_t address) const;
  /// For an address that is known to be in use. Needs no lock.
  [[nodiscard]] Span &spanOf(uint64_t address) const { return *entry(address); }

  /// Every page between these two is in a span.
  [[nodiscard]] uint64_t start() const { return start_; }
  [[nodiscard]] uint64_t top() const { return top_; }

  /// Room for the heap's own arrays, of at most 4 KiB. Null if there is none.
  [[nodiscard]] void *newRecord(uint64_t size);
  void deleteRecord(void *record, uint64_t size);
  /// The extent of the page map and the records.
  [[nodiscard]] uint64_t recordsStart() const { return addressOf(&entry(top_)); }
  [[nodiscard]] uint64_t recordsEnd() const { return recordsTop_; }

private:
  static constexpr uint64_t kLeastRetained = 2 << 20;
  static constexpr uint64_t kMostRetained = 64 << 20;

  /// Right for every page of a span in use, and for the first and last of a free one.
  [[nodiscard]] Span *&entry(uint64_t address) const {
    return *(map_ - 1 - (address - start_) / kPage);
  }
  [[nodiscard]] Span *freeSpanAt(uint64_t address) const;
  [[nodiscard]] Span *bestFree(uint64_t size) const;
  [[nodiscard]] Span *newSpan();
  void deleteSpan(Span &span);
  SpanList &listFor(uint64_t size);
  void putFree(Span &span);
  void clean(Span &span) const;
  [[nodiscard]] bool append(Span &span, uint64_t size);

  Shadow shadow_;
  uint64_t start_;
  uint64_t top_;
  uint64_t limit_;
  Span **map_;
  uint64_t recordsTop_;
  uint64_t recordsLimit_;
  /// A free span with more dirty bytes than this goes back to the system. It grows when such
  /// pages are taken again, so that a heap which swells and shrinks does not fault them in each
  /// time.
  uint64_t retained_ = kLeastRetained;
  /// By the bit width of the count of pages.
  std::array<SpanList, 32> free_{};
  /// Kept apart from other records, because stale entries of the map still point at them.
  SpanList spareSpans_;
  /// By the logarithm of their size.
  std::array<void *, 13> spareRecords_{};
};

} // namespace cheri
