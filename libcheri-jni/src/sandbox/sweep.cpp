#include "sandbox/sweep.h"

#include <algorithm>

#include "arch/x86_64/processor.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/standstill.h"

namespace cheri {
namespace {

/// Each free pays for scanning this much: bytes of memory, lines of tags found there, and
/// descriptors. The bytes after the first few million are slower, having left the processor's
/// cache.
constexpr uint64_t kCachedBytes = 16 << 20;
constexpr uint64_t kCachedBytesPerFree = 512;
constexpr uint64_t kUncachedBytesPerFree = 128;
constexpr uint64_t kLinesPerFree = 2;
constexpr uint64_t kDescriptorsPerFree = 16;
constexpr uint64_t kSharedPerFree = 4;
/// The processor's own prefetching stops at the end of each page.
constexpr size_t kTagsFetchedAhead = 2048;
constexpr uint64_t kLeastDeadEntries = 128;
constexpr uint32_t kLeastDerivedLimit = 4096;

/// One pass, which holds the locks of the shared capabilities and the heap.
class Sweep {
public:
  explicit Sweep(SandboxState &sandbox)
      : sandbox_(sandbox), sharedLock_(sandbox.shared.lock()), heapLock_(sandbox.heap.lock()),
        pool_(sandbox.heap.state().descriptors), poolTags_(pool_.used()),
        quarantine_(pool_.quarantined()) {
    for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
      anyPaused_ |= each->pause.isInForce();
  }

  [[nodiscard]] uint64_t quarantined() const { return quarantine_.count; }

  void scanMemory() {
    scan(sandbox_.data, sandbox_.dataEnd);
    const Pages &pages = sandbox_.heap.state().pages;
    for (uint64_t address = pages.start(); address < pages.top();) {
      const Span &span = pages.spanOf(address);
      const bool oneObject = span.use == Use::Block || span.use == Use::Mapping;
      if (oneObject ? mayHoldTags(sandbox_.space.table()[span.tag])
                    : span.use == Use::Slots || span.use == Use::ThreadLocals)
        scan(span.base, span.end(), span.use != Use::Mapping);
      address = span.end();
    }
    for (const Seat *each = sandbox_.seats; each != nullptr; each = each->next)
      scan(each->lowestLocal(), each->stack.top);
  }

  /// Tags in registers and spills cannot be told from numbers, so what they might name is kept.
  /// Comes after `scanMemory`.
  void scanNative(const Seat &seat, uint64_t stackPointer) {
    for (const auto *each = seat.parking; each != nullptr; each = each->outer)
      scanWords(seat, each->registers);
    if (seat.nativeTop != 0)
      scanWords(seat, {at<uint64_t>(stackPointer), at<uint64_t>(seat.nativeTop)});
    for (const Word &argument : seat.context().arguments)
      if (const SharedCapabilities::Entry *entry = sandbox_.shared.live(argument.tag);
          entry && (entry->derived() || seat.pause.isInForce()))
        sandbox_.shared.mark(argument.tag);
  }

  void finish() {
    pool_.release(std::move(quarantine_.tags));
    sandbox_.shared.finishSweep();
    const uint64_t cached = std::min(bytesScanned_, kCachedBytes);
    sandbox_.lastSweepCost = cached / kCachedBytesPerFree +
                             (bytesScanned_ - cached) / kUncachedBytesPerFree +
                             linesRead_ / kLinesPerFree;
    ++sandbox_.code.sweeps;
  }

private:
  /// Reading a mapping could raise SIGBUS, so there only the tags are read.
  void scan(uint64_t start, uint64_t end, bool readable = true) {
    Tag *tags = &sandbox_.shadow[start];
    const size_t count = (end - start) / sizeof(uint64_t);
    const Tag poolEnd = poolTags_.end;
    const Tag firstShared = sharedTags_.first;
    const Tag highestOld = quarantine_.lowest - 1;
    uint64_t linesRead = 0;
    for (size_t line = 0; line < count; line += kTagsPerLine) {
      __builtin_prefetch(tags + line + kTagsFetchedAhead, /*write=*/0, /*locality=*/2);
      if (lineIsClear(tags + line))
        continue;
      ++linesRead;
      // Long-lived blocks tend to have the low descriptors, and those in quarantine the high ones.
      for (unsigned rest = tagsAbove(tags + line, highestOld); rest != 0; rest &= rest - 1) {
        const size_t index = line + std::countr_zero(rest);
        const Tag tag = peek(tags[index]);
        if (quarantine_.tags.contains(std::min(tag, poolEnd)) || tag >= firstShared) [[unlikely]]
          if (index < count)
            visit(tags[index], readable ? at<uint64_t>(start) + index : nullptr);
      }
    }
    bytesScanned_ += end - start;
    linesRead_ += linesRead;
  }

  /// Replaces by exchange, because a running thread may have stored a good tag since.
  void visit(Tag &place, const uint64_t *word) {
    Tag tag = peek(place);
    if (poolTags_.contains(tag)) {
      if (quarantine_.tags.contains(tag))
        std::atomic_ref(place).compare_exchange_strong(tag, kFreedMarker);
    } else if (sharedTags_.contains(tag)) {
      if (sandbox_.shared.live(tag) == nullptr)
        std::atomic_ref(place).compare_exchange_strong(tag, kRevokedMarker);
      else if (word == nullptr || anyPaused_ || !isZero(*word))
        sandbox_.shared.mark(tag);
    }
  }

  /// `memset` leaves a pointer's tag behind, but what it has zeroed holds nothing.
  [[gnu::no_sanitize("thread")]] static bool isZero(const uint64_t &word) { return word == 0; }

  [[gnu::no_sanitize("address", "thread")]] void scanWords(const Seat &seat,
                                                           std::span<const uint64_t> words) {
    const uint64_t table = addressOf(&seat.table()[0]);
    for (const uint64_t word : words) {
      keep(word);
      keep(word >> 32);
      // Compiled code may keep the descriptor's address instead of its tag.
      if (word - table <= UINT32_MAX)
        keep(alignDown(word - table, kTagStride));
    }
    linesRead_ += words.size_bytes() / (kTagsPerLine * sizeof(Tag));
  }

  void keep(Tag tag) {
    if (tag % kTagStride != 0)
      return;
    if (poolTags_.contains(tag))
      quarantine_.tags.erase(tag);
    else
      sandbox_.shared.mark(tag);
  }

  SandboxState &sandbox_;
  std::unique_lock<SpinLock> sharedLock_;
  std::unique_lock<SpinLock> heapLock_;
  DescriptorPool &pool_;
  const TagRange poolTags_;
  const TagRange sharedTags_ = sandbox_.shared.tags();
  DescriptorPool::Quarantine quarantine_;
  /// A paused thread may have stored a tag, and not yet its address.
  bool anyPaused_ = false;
  uint64_t bytesScanned_ = 0;
  uint64_t linesRead_ = 0;
};

uint64_t progressOf(const SandboxState &sandbox) {
  uint64_t progress = 0;
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    progress += peek(each->visitsEnded) + peek(each->resumptions);
  return progress;
}

bool sweepAtStandstill(SandboxState &sandbox, std::chrono::nanoseconds patience, bool derivedOnly) {
  const Standstill standstill(sandbox, patience);
  if (!standstill.reached())
    return false;
  Sweep sweep(sandbox);
  sweep.scanMemory();
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    if (const uint64_t stackPointer = each->stoppedAt())
      sweep.scanNative(*each, stackPointer);
  sandbox.code.leaksReleased += sandbox.shared.revokeUnmarked(derivedOnly);
  sweep.finish();
  if (!derivedOnly) {
    sandbox.heap.state().pages.trim();
    sandbox.progressAtSweep = progressOf(sandbox);
  }
  return true;
}

[[gnu::noinline]] void sweepBelow(Seat &seat, uint64_t worthwhile, uint64_t stackPointer) {
  Sweep sweep(seat.owner);
  if (sweep.quarantined() < worthwhile)
    return;
  sweep.scanMemory();
  sweep.scanNative(seat, stackPointer);
  sweep.finish();
}

} // namespace

uint64_t sweepCost(SandboxState &sandbox) {
  return sandbox.lastSweepCost +
         sandbox.heap.state().descriptors.used().size() / kDescriptorsPerFree;
}

[[gnu::noinline, clang::disable_tail_calls]] void sweepWhileRunning(Seat &seat,
                                                                    uint64_t worthwhile) {
  // This puts every callee-saved register in this frame, where the scan finds it.
  __builtin_unwind_init();
  sweepBelow(seat, worthwhile, arch::stackPointer());
}

void makeRoomToShare(Seat &seat) {
  SandboxState &sandbox = seat.owner;
  if (sandbox.shared.anyRevoked())
    sandbox.shared.collect();
  const uint64_t dead = sandbox.shared.awaitingSweep();
  if (sandbox.shared.isFull())
    return sweepWhileRunning(seat, 0);
  if (dead < kLeastDeadEntries)
    return;
  auto guard = sandbox.heap.lock();
  const uint64_t budget = sweepCost(sandbox) + sandbox.shared.size() / kSharedPerFree;
  guard.unlock();
  if (dead >= std::min<uint64_t>(budget, AddressSpace::kSharedCapabilities / 8))
    sweepWhileRunning(seat, 0);
}

void collectDerived(Seat &seat) {
  SandboxState &sandbox = seat.owner;
  if (sandbox.shared.derivedCount() < std::max(kLeastDerivedLimit, sandbox.derivedLimit.load()))
    return;
  seat.outside([&] { sweepAtStandstill(sandbox, std::chrono::milliseconds(1), true); });
  const auto guard = sandbox.heap.lock();
  const uint64_t count = sandbox.shared.derivedCount();
  sandbox.derivedLimit =
      count + std::clamp<uint64_t>(count + sweepCost(sandbox), kLeastDerivedLimit,
                                   AddressSpace::kSharedCapabilities / 8);
}

bool Sandbox::wantsSweep() const {
  const SandboxState &self = stateOf(*this);
  if (self.shared.anyRevoked())
    return true;
  if (!self.shared.anyCollectable())
    return false;
  for (const Seat *each = self.seats; each != nullptr; each = each->next)
    if (each->occupancy.glance() == Activity::Busy)
      return true;
  return progressOf(self) != self.progressAtSweep;
}

bool Sandbox::sweep(std::chrono::nanoseconds patience) {
  const bool complete = sweepAtStandstill(stateOf(*this), patience, false);
  stateOf(*this).shared.collect(SharedCapabilities::Haste::Thorough);
  return complete;
}

} // namespace cheri
