#include "sandbox/snapshot.h"

#include <algorithm>
#include <cstring>

#include "sandbox/sandbox_state.h"
#include "sandbox/sweep.h"

namespace cheri {
namespace {

/// Below this, writing zeroes is quicker than faulting the pages in again.
constexpr uint64_t kWipeBelow = 1 << 20;
constexpr uint64_t kChunk = 1024;

void wipe(uint64_t start, uint64_t end) {
  if (end - start > kWipeBelow)
    discard(start, end - start);
  else if (end != start)
    std::memset(at(start), 0, end - start);
}

/// `std::ranges::copy` would be a loop of narrow moves.
template <typename T> void copyBack(const std::vector<T> &saved, T *to) {
  if (!saved.empty())
    std::memcpy(to, saved.data(), saved.size() * sizeof(T));
}

uint64_t memoryEnd(const SandboxState &sandbox, const Pages &pages) {
  return pages.top() != pages.start() ? pages.top() : sandbox.dataEnd;
}

std::vector<Descriptor> copyOf(Table table, TagRange tags) {
  return {&table[tags.first], &table[tags.end]};
}

} // namespace

SavedBytes::SavedBytes(uint64_t start, uint64_t end) : start_(start) {
  for (uint64_t address = start; address < end; address += kChunk) {
    const std::span<const std::byte> chunk(at(address), std::min(kChunk, end - address));
    if (std::ranges::all_of(chunk, [](std::byte byte) { return byte == std::byte{}; }))
      continue;
    if (stretches_.empty() || stretches_.back().start + stretches_.back().bytes.size() != address)
      stretches_.push_back({address, {}});
    stretches_.back().bytes.insert(stretches_.back().bytes.end(), chunk.begin(), chunk.end());
  }
}

void SavedBytes::restore(uint64_t end) const {
  uint64_t done = start_;
  for (const Stretch &stretch : stretches_) {
    wipe(done, stretch.start);
    copyBack(stretch.bytes, at(stretch.start));
    done = stretch.start + stretch.bytes.size();
  }
  wipe(done, end);
}

Snapshot::Snapshot(SandboxState &sandbox, Seat &seat)
    : resident(seat.resident != nullptr ? seat.resident : &sandbox.firstResident),
      started_(resident->started), hooks_(sandbox.hooks), heap_(sandbox.heap.state()),
      cache_(seat.cache), memory_(sandbox.data, memoryEnd(sandbox, heap_.pages)),
      shadow_(addressOf(&sandbox.shadow[sandbox.data]),
              addressOf(&sandbox.shadow[memoryEnd(sandbox, heap_.pages)])),
      records_(at(heap_.pages.recordsStart()), at(heap_.pages.recordsEnd())),
      descriptors_(copyOf(seat.table(), heap_.descriptors.used())) {}

void Snapshot::restore(SandboxState &sandbox, Seat &seat) const {
  Heap::State &heap = sandbox.heap.state();
  const uint64_t end = memoryEnd(sandbox, heap.pages);
  memory_.restore(end);
  shadow_.restore(addressOf(&sandbox.shadow[end]));
  copyBack(records_, at(heap_.pages.recordsStart()));

  const Table table = seat.table();
  const TagRange kept = heap_.descriptors.used();
  copyBack(descriptors_, &table[kept.first]);
  for (Tag tag = kept.end; tag != heap.descriptors.used().end; tag += kTagStride)
    table[tag] = {table[tag].base, 0, 0, 0};

  sandbox.quota.refund(heap.charged - heap_.charged);
  heap.descriptors.forgetQuarantine();
  heap = heap_;
  seat.cache = cache_;
  seat.context().arguments = {};
  seat.context().callee = {};
  resident->started = started_;
  seat.suitsUsualVisits &= started_;
  resident->locks.clear();
  sandbox.hooks = hooks_;
}

void Sandbox::snapshot() {
  SandboxState &self = stateOf(*this);
  const std::lock_guard guard(self.entryMutex);
  if (!self.resettable)
    return;
  abandonSweep(self);
  self.shared.snapshot();
  const auto heapGuard = self.heap.lock();
  self.saved = std::make_unique<Snapshot>(self, *self.seats);
  self.residents.clear();
}

bool Sandbox::reset() {
  SandboxState &self = stateOf(*this);
  {
    const std::lock_guard guard(self.entryMutex);
    Seat &seat = *self.seats;
    if (self.saved == nullptr || !self.resettable || self.isSuperseded ||
        seat.occupancy.observe() != Activity::Idle)
      return false;
    const auto heapGuard = self.heap.lock();
    self.saved->restore(self, seat);
  }
  return self.shared.reset();
}

} // namespace cheri
