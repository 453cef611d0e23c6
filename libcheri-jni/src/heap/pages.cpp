#include "heap/pages.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "capability/address_space.h"

namespace cheri {
namespace {

unsigned listIndex(uint64_t size) { return std::bit_width(size / kPage); }
unsigned recordIndex(uint64_t size) { return std::bit_width(std::max(size, sizeof(void *)) - 1); }

/// Makes `left` cover `right` too.
void join(Span &left, const Span &right) {
  if (right.dirty != 0)
    left.dirty = left.size + right.dirty;
  left.size += right.size;
}

} // namespace

void SpanList::push(Span &span) {
  span.previous = nullptr;
  span.next = first_;
  if (first_ != nullptr)
    first_->previous = &span;
  first_ = &span;
}

void SpanList::remove(Span &span) {
  (span.previous != nullptr ? span.previous->next : first_) = span.next;
  if (span.next != nullptr)
    span.next->previous = span.previous;
}

Pages::Pages(uint64_t start, uint64_t limit, uint64_t records, uint64_t recordsLimit, Shadow shadow)
    : shadow_(shadow), start_(start), top_(start), limit_(limit), map_(at<Span *>(records)),
      recordsTop_(records), recordsLimit_(recordsLimit) {}

Span *Pages::take(uint64_t size, Use use) {
  Span *span = newSpan();
  if (span == nullptr)
    return nullptr;
  const Span *source = bestFree(size);
  if (source == nullptr)
    source = freeSpanAt(top_ - kPage);
  *span = {};
  span->base = source != nullptr ? source->base : top_;
  span->use = use;
  if (append(*span, size))
    return span;
  deleteSpan(*span);
  return nullptr;
}

bool Pages::extend(Span &span, uint64_t size) { return append(span, size - span.size); }

/// Adds `size` bytes to `span`, from the free span after it and from above the top.
bool Pages::append(Span &span, uint64_t size) {
  const uint64_t from = span.end();
  if (size > limit_ - from)
    return false;
  Span *source = freeSpanAt(from);
  const uint64_t reach = source != nullptr ? source->end() : from;
  if (reach < from + size && reach != top_)
    return false;
  if (source != nullptr) {
    listFor(source->size).remove(*source);
    span.dirty = std::min(source->dirty, size);
    const uint64_t cleaned = std::min(source->size, size) - span.dirty;
    retained_ = std::min(retained_ + 2 * cleaned, kMostRetained);
    if (source->size > size) {
      source->base += size;
      source->size -= size;
      source->dirty -= span.dirty;
      putFree(*source);
    } else {
      deleteSpan(*source);
    }
  }
  span.size += size;
  top_ = std::max(top_, span.end());
  for (uint64_t page = from; page < span.end(); page += kPage)
    entry(page) = &span;
  return true;
}

void Pages::give(Span &span) {
  Span *whole = &span;
  span.use = Use::Free;
  span.dirty = span.size;
  if (Span *right = freeSpanAt(span.end())) {
    listFor(right->size).remove(*right);
    join(span, *right);
    deleteSpan(*right);
  }
  if (Span *left = freeSpanAt(span.base - kPage)) {
    listFor(left->size).remove(*left);
    join(*left, span);
    deleteSpan(span);
    whole = left;
  }
  if (whole->dirty > retained_)
    clean(*whole);
  putFree(*whole);
}

void Pages::trim() {
  for (size_t index = listIndex(kLeastRetained); index < free_.size(); ++index)
    for (Span *span = free_[index].first(); span != nullptr; span = span->next)
      clean(*span);
}

Span *Pages::find(uint64_t address) const {
  if (address < start_ || address >= top_)
    return nullptr;
  Span *span = entry(address);
  return span->use != Use::Free && address - span->base < span->size ? span : nullptr;
}

/// `address` is the first or last page of a span, or is outside them all.
Span *Pages::freeSpanAt(uint64_t address) const {
  if (address < start_ || address >= top_)
    return nullptr;
  Span *span = entry(address);
  return span->use == Use::Free ? span : nullptr;
}

Span *Pages::bestFree(uint64_t size) const {
  // Spans in the first list may be too small; those in any later one are big enough. Looking at
  // only a few keeps this quick, until the region has no other room.
  const bool roomAbove = size <= limit_ - top_;
  unsigned looks = 8;
  for (size_t index = listIndex(size); index < free_.size(); ++index)
    for (Span *span = free_[index].first(); span != nullptr; span = span->next) {
      if (span->size >= size)
        return span;
      if (roomAbove && --looks == 0)
        break;
    }
  return nullptr;
}

SpanList &Pages::listFor(uint64_t size) { return free_[listIndex(size)]; }

void Pages::putFree(Span &span) {
  entry(span.base) = entry(span.end() - kPage) = &span;
  listFor(span.size).push(span);
}

void Pages::clean(Span &span) const {
  shadow_.release(span.base, span.dirty);
  discard(span.base, std::exchange(span.dirty, 0));
}

Span *Pages::newSpan() {
  if (Span *span = spareSpans_.first()) {
    spareSpans_.remove(*span);
    return span;
  }
  if (recordsLimit_ - recordsTop_ < sizeof(Span))
    return nullptr;
  return at<Span>(std::exchange(recordsTop_, recordsTop_ + sizeof(Span)));
}

void Pages::deleteSpan(Span &span) {
  span.use = Use::Free;
  spareSpans_.push(span);
}

void *Pages::newRecord(uint64_t size) {
  const unsigned index = recordIndex(size);
  if (void *record = spareRecords_[index]) {
    spareRecords_[index] = *static_cast<void **>(record);
    return record;
  }
  const uint64_t rounded = uint64_t{1} << index;
  if (recordsLimit_ - recordsTop_ < rounded)
    return nullptr;
  return at(std::exchange(recordsTop_, recordsTop_ + rounded));
}

void Pages::deleteRecord(void *record, uint64_t size) {
  *static_cast<void **>(record) = std::exchange(spareRecords_[recordIndex(size)], record);
}

} // namespace cheri
