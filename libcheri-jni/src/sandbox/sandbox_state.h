// What the machine keeps for a sandbox.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "delegation/shared_capabilities.h"
#include "heap/block_loans.h"
#include "heap/heap.h"
#include "heap/mappings.h"
#include "sandbox/class_state.h"
#include "sandbox/orphans.h"
#include "sandbox/pin_readers.h"
#include "sandbox/seat.h"
#include "sandbox/tag_scan.h"

namespace cheri {

class Snapshot;

/// The memory that a `Loan` keeps: the region, and the class's constants.
struct Ground {
  Ground(std::shared_ptr<SandboxClass> sandboxClass, uint64_t bytes, uint64_t firstStack)
      : sandboxClass(std::move(sandboxClass)), space(bytes, firstStack) {}

  std::shared_ptr<SandboxClass> sandboxClass;
  AddressSpace space;
};

/// The region holds the first thread's stack, the data, the first thread's thread-locals, and then
/// the heap, from which further threads take theirs.
///
/// Locks are taken in the order `revokerMutex`, `entryMutex`, mappings, delegations, heap.
class SandboxState : public Sandbox {
public:
  SandboxState(std::shared_ptr<SandboxClass> sandboxClass, const SandboxOptions &options);
  ~SandboxState();

  /// Finds or makes a seat for `host`, and makes it `Busy`. Every thread first enters this way.
  /// Throws as `Visit` does.
  Seat &admit(HostThread &host);
  [[nodiscard]] std::atomic<Seat *> &hintFor(const HostThread &host) {
    return hints[host.index % hints.size()];
  }

  /// True a little before `isSuperseded`, and before the tickets are voided.
  [[nodiscard]] bool isBeingSuperseded() const { return reason_ != nullptr; }
  /// Makes the threads that use its seats begin their next visits afresh.
  void voidTickets() const {
    for (Seat *each = seats; each != nullptr; each = each->next)
      if (HostThread *host = std::atomic_ref(each->host).load())
        host->voidTicket();
  }

  [[nodiscard]] uint64_t calls() const;
  /// Whether `address` is in the part of the region that is this sandbox's, and no earlier one's.
  [[nodiscard]] bool uses(uint64_t address) const {
    return space.contains(address) && address >= space.firstUsable();
  }
  /// Gives a block back to the heap, and revokes what was derived from it.
  void free(HeapCache &cache, const ClaimedBlock &block) {
    if ((block.label & label::kHasDerived) != 0)
      shared.revokeDerived({block.tag, block.tag + kTagStride});
    if ((block.label & label::kExposed) == 0 || !blockLoans.free(block))
      heap.free(cache, block);
  }
  /// Comes after a block or mapping has been labelled as exposed.
  void noteExposed(const Descriptor &block);
  /// Notes locks that nobody will ever release.
  void abandonLocks(std::span<const HeldLocks::Lock> locks);

  const SandboxOptions options;
  ClassState &code;
  const std::shared_ptr<Ground> ground;
  AddressSpace &space;
  const Shadow shadow;
  const uint64_t data;
  const uint64_t firstThreadLocals;
  /// The first thread-locals end here, on a multiple of 16.
  const uint64_t dataEnd;

  std::atomic<bool> isSuperseded = false;
  std::atomic<bool> isRetired = false;
  std::atomic<bool> hasExposedBlocks = false;
  /// Cleared by whatever a reset could not undo.
  std::atomic<bool> resettable = true;
  /// Zero unless a thread may have read the descriptor of another's pin.
  std::atomic<uint32_t> pinReaders = 0;
  /// Newest first. Seats are only ever added.
  std::atomic<Seat *> seats = nullptr;
  /// The seat that an operating-system thread used last, which it can take without the lock.
  std::array<std::atomic<Seat *>, 16> hints{};

  Quota quota;
  alignas(64) Heap heap;
  alignas(64) SharedCapabilities shared;
  Mappings mappings;
  BlockLoans blockLoans{heap};
  Orphans orphans;
  /// Read and written with `peek` and `poke`.
  std::array<const abi::Function *, CHERI_HOOK_COUNT> hooks{};
  std::atomic<uint32_t> lastCallNumber = 0;
  std::atomic<uint64_t> lastObjectType = CHERI_OTYPE_FIRST_USER - 1;

  /// What the last sweep cost, in the number of frees that should pay for the next.
  std::atomic<uint64_t> lastSweepCost = 0;
  /// When there are this many derived capabilities, those that are out of use are looked for.
  std::atomic<uint32_t> derivedLimit = 0;
  /// How far the threads had got at the last sweep that saw every root.
  std::atomic<uint64_t> progressAtSweep = 0;
  /// Held for the whole of such a sweep.
  std::mutex revokerMutex;
  /// The gradual sweep that is under way, and whether it waits for a standstill. These four change
  /// only under the locks of the shared capabilities and the heap.
  std::unique_ptr<TagScan> gradualScan;
  bool isRevokersScan = false;
  bool isShadowWatched = false;
  /// The descriptors that were in use when the shadow was last protected. A tag of any other can be
  /// only on a page that has been written since. Absent unless that was at the end of a sweep.
  std::optional<TagSet> elders;

  /// Held to add or rebind a seat, and to keep threads out. Guards what follows.
  std::mutex entryMutex;
  Resident firstResident;
  std::unordered_map<const HostThread *, Resident *> residents;
  std::list<Resident> laterResidents;
  std::unique_ptr<Snapshot> saved;

private:
  Seat &addSeat();
  Resident &residentFor(const HostThread &host, Resident::Attachments &stale);
  void addResident();
  void load(const abi::Image &image, uint64_t address) const;
  void loadThreadLocals(const Resident &resident) const;
  /// Hands the addresses that it has used to `stale`.
  void markStale();

  std::atomic<const std::string *> reason_ = nullptr;
  mutable std::mutex abandonedMutex_;
  std::vector<uint64_t> abandonedLocks_;

  friend class Sandbox;
};

inline SandboxState &stateOf(Sandbox &sandbox) { return static_cast<SandboxState &>(sandbox); }
inline const SandboxState &stateOf(const Sandbox &sandbox) {
  return static_cast<const SandboxState &>(sandbox);
}

inline void Seat::noteEpoch() {
  if (borrowers == 0) [[likely]]
    poke(epoch, owner.shared.epoch());
}

inline void Seat::settlePins() {
  // A thread that starts to read another's pins turns this into a real fence.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (owner.pinReaders.load(std::memory_order_relaxed) != 0) [[unlikely]]
    awaitPinReaders(*this);
}

inline void Seat::endPins(uint64_t mark) {
  if (privateMemory.liveCount() != 0) [[unlikely]] {
    privateMemory.revokeFrom(mark);
    settlePins();
  }
}

inline void Seat::resume() {
  if (!occupancy.retake(Activity::Parked, *host)) [[unlikely]]
    takeParked();
  poke(resumptions, resumptions + 1);
  noteEpoch();
}

} // namespace cheri
