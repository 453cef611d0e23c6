// A seat is what one thread needs to run in a sandbox. A sandbox has as many as it has had threads
// inside at once.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "cheri/sandbox.h"
#include "delegation/presence.h"
#include "delegation/private_memory.h"
#include "delegation/private_seals.h"
#include "heap/heap.h"
#include "heap/recent_blocks.h"
#include "platform/pause.h"
#include "sandbox/held_locks.h"

namespace cheri {

class SandboxState;

/// The part of a thread's data that follows the operating-system thread from call to call.
struct Resident {
  using Attachments = std::array<std::unique_ptr<Attachment>, kLayers>;

  uint64_t hostId = 0;
  uint64_t threadLocals = 0;
  Tag firstTag = 0;
  /// Whether `__cheri_entry_thread` has run on these thread-locals.
  bool started = false;
  /// Whether `CHERI_HOOK_THREAD_EXIT` is due when the thread ends.
  bool awaitsExit = false;
  HeldLocks locks;
  Attachments attachments;
};

/// A sandbox stack, with one descriptor for each place where a local can start.
struct Stack {
  uint64_t limit;
  uint64_t top;
  Tag firstTag;

  [[nodiscard]] bool contains(uint64_t address) const { return address - limit < top - limit; }
  [[nodiscard]] Tag tagAt(uint64_t address) const { return firstTag + (address - limit); }
  [[nodiscard]] TagRange tags() const { return {firstTag, tagAt(top)}; }
};

/// A view, a sandbox stack and a heap cache, which operating-system threads take turns to use. It
/// lives in the view's first page, after the context. Whoever makes it `Busy` owns it.
class Seat : public Thread, public Presence {
public:
  static constexpr size_t kOffset = kOffsetFromContext;

  Seat(SandboxState &owner, abi::Context &context, const Stack &stack, uint32_t number);
  ~Seat() { delete tripwires.load(); }

  static Seat &of(abi::Context *context) {
    return *std::launder(at<Seat>(addressOf(context) + kOffset));
  }
  [[nodiscard]] abi::Context &context() const {
    return *at<abi::Context>(addressOf(this) - kOffset);
  }
  [[nodiscard]] Table table() const { return Table(at(addressOf(&context()) + abi::kTableOffset)); }

  /// Makes this the seat of `user` in the sandbox.
  void bind(HostThread &user, Resident &ofUser);
  /// From `Idle` to `Busy`, if this is still the seat of `user`.
  [[nodiscard, gnu::noinline]] bool takeIfBoundTo(HostThread &user) noexcept;
  /// Notes that the thread holds no bounds, span or delegation, unless an outer service does.
  inline void noteEpoch();
  /// From `Parked` to `Busy`, after any sweep that is under way.
  inline void resume();
  /// Comes after pins have been revoked or suspended, and before the host lets go of their memory.
  inline void settlePins();
  /// Revokes the pins that were made since `PrivateMemory::mark` gave this.
  inline void endPins(uint64_t mark);
  /// For scans. A paused function may not yet have stored its stack pointer.
  [[nodiscard]] uint64_t lowestLocal() const {
    return pause.isInForce() ? stack.limit
                             : std::clamp(peek(context().stackPointer), stack.limit, stack.top);
  }
  /// At a standstill: where its native frames start, or zero if it has none.
  [[nodiscard]] uint64_t stoppedAt() const {
    if (pause.isInForce())
      return pause.stackPointer();
    return parking != nullptr ? parking->stackPointer : 0;
  }
  void emptyLocals(uint64_t from, uint64_t to);
  [[gnu::noinline]] void takeParked();

  /// Its thread has run here, and the sandbox has no timeout.
  bool suitsUsualVisits = false;
  /// Set while the locks of an abandoned call are being released.
  bool releasesLocks = false;
  /// The address that raised SIGBUS, until it is reported.
  uint64_t busError = 0;
  /// The native stack's address at the outermost call, or zero.
  uint64_t nativeTop = 0;
  /// The host's note for the innermost run's short cuts. It is null if a service has more to do
  /// than they would: put back the host's floating-point environment, or keep an outer service's
  /// epoch.
  void *shortCutNote = nullptr;
  /// The innermost `outside` in progress.
  const Parking *parking = nullptr;

  alignas(64) SandboxState &owner;
  const Stack stack;
  Seat *next = nullptr;
  /// Counts the sandbox's seats from zero.
  const uint32_t number;
  Pause pause;
  uint64_t hostId = 0;
  Resident *resident = nullptr;

  alignas(64) PrivateSeals privateSeals;
  PrivateMemory privateMemory;
  /// The record of each usual `Visit`.
  const VisitRecord usualVisit{this, nullptr, kNoDeadline, false};
  RecentBlocks recentBlocks;
  HeapCache cache;
  /// Recent results of `lookUp`, by address.
  std::array<Tag, 16> lookedUp{};
};

static_assert(Seat::kOffset + sizeof(Seat) <= abi::kTagContextOffset);

inline Seat &seatOf(Capabilities &thread) { return static_cast<Seat &>(thread); }
inline const Seat &seatOf(const Capabilities &thread) { return static_cast<const Seat &>(thread); }

} // namespace cheri
