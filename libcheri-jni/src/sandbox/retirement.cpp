// How a sandbox goes out of use: first it is superseded, and then it is retired.
#include <algorithm>
#include <thread>

#include "capability/stale_addresses.h"
#include "platform/watchdog.h"
#include "sandbox/sandbox_state.h"

namespace cheri {

bool Sandbox::supersede(std::string_view reason) {
  SandboxState &self = stateOf(*this);
  const std::string *none = nullptr;
  const auto *copy = new std::string(reason);
  const bool isFirst = self.reason_.compare_exchange_strong(none, copy);
  // A block that is exposed from now on is marked then.
  if (isFirst)
    self.markStale();
  else
    delete copy;
  // First, since the host may let go of a superseded sandbox.
  self.voidTickets();
  self.isSuperseded = true;
  return isFirst;
}

void Sandbox::retire(std::string_view reason) {
  SandboxState &self = stateOf(*this);
  supersede(reason);
  self.isRetired = true;
  for (Seat *seat = self.seats; seat != nullptr; seat = seat->next)
    if (HostThread *host = std::atomic_ref(seat->host).load();
        host != nullptr && seat->occupancy.observe() != Activity::Idle)
      watchdog::alert(*host);
}

[[gnu::always_inline]] bool Sandbox::superseded() const { return stateOf(*this).isSuperseded; }
bool Sandbox::retired() const { return stateOf(*this).isRetired; }

std::string Sandbox::reason() const {
  const std::string *reason = stateOf(*this).reason_;
  return reason != nullptr ? *reason : std::string();
}

size_t Sandbox::threadsInside() const {
  size_t count = 0;
  for (const Seat *each = stateOf(*this).seats; each != nullptr; each = each->next)
    count += each->occupancy.glance() != Activity::Idle ? 1 : 0;
  return count;
}

void Sandbox::awaitStops(std::chrono::nanoseconds patience) {
  const auto isAtWork = [](const Seat &seat) {
    const HostThread *host = peek(seat.host);
    const Activity activity = seat.occupancy.glance();
    return host != nullptr && host != HostThread::find() && activity != Activity::Idle &&
           (activity == Activity::Busy || host->place == Place::Gate);
  };
  const int64_t deadline = now() + patience.count();
  for (const Seat *each = stateOf(*this).seats; each != nullptr; each = each->next)
    while (isAtWork(*each) && now() < deadline)
      std::this_thread::sleep_for(std::chrono::microseconds(100));
}

bool Sandbox::isAbandonedLock(uint64_t address) const {
  const SandboxState &self = stateOf(*this);
  const std::lock_guard guard(self.abandonedMutex_);
  return std::ranges::find(self.abandonedLocks_, address) != self.abandonedLocks_.end();
}

void SandboxState::abandonLocks(std::span<const HeldLocks::Lock> locks) {
  const std::lock_guard guard(abandonedMutex_);
  for (const HeldLocks::Lock &lock : locks)
    if (std::ranges::find(abandonedLocks_, lock.address) == abandonedLocks_.end())
      abandonedLocks_.push_back(lock.address);
}

void SandboxState::noteExposed(const Descriptor &block) {
  hasExposedBlocks = true;
  // Another thread may be freeing the block.
  const uint64_t end = peek(block.loadEnd);
  const uint64_t base = peek(block.base);
  const Annex *annex = space.annexes().find(base);
  const bool isWhole =
      annex != nullptr ? annex == space.annexes().find(end) : uses(base) && uses(end);
  if (reason_ != nullptr && base <= end && isWhole)
    stale::addHandle(base, end);
}

void SandboxState::markStale() {
  auto guard = heap.lock();
  stale::add(data, heap.state().pages.top());
  const TagRange tags = heap.state().descriptors.used();
  guard.unlock();
  if (!hasExposedBlocks)
    return;
  for (size_t index = 0; index < tags.size(); ++index) {
    const Descriptor &block = space.table()[tags[index]];
    if ((labelOf(block) & (label::kFreed | label::kExposed)) == label::kExposed)
      noteExposed(block);
  }
}

} // namespace cheri
