// What the machine keeps for each thread that is in a sandbox at the same time.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "cheri/sandbox.h"
#include "heap.h"
#include "held_locks.h"
#include "host_thread.h"
#include "occupancy.h"
#include "pause.h"
#include "private_memory.h"
#include "private_seals.h"
#include "recent_blocks.h"
#include "tripwires.h"

namespace cheri {

class SandboxState;

/// The part of a thread's state that follows the operating-system thread from call to call.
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
class ThreadState : public Thread {
public:
  static constexpr size_t kOffset = kOffsetFromContext;

  ThreadState(SandboxState &owner, abi::Context &context, const Stack &stack, uint32_t number);
  ~ThreadState() { delete tripwires.load(); }

  static ThreadState &of(abi::Context *context) {
    return *std::launder(at<ThreadState>(addressOf(context) + kOffset));
  }
  [[nodiscard]] abi::Context &context() const {
    return *at<abi::Context>(addressOf(this) - kOffset);
  }
  [[nodiscard]] Table table() const { return Table(at(addressOf(&context()) + abi::kTableOffset)); }

  /// Makes this the state of `user` in the sandbox.
  void bind(HostThread &user, Resident &ofUser);
  /// From `Idle` to `Busy`, if this is still the state of `user`.
  [[nodiscard, gnu::noinline]] bool takeIfBoundTo(HostThread &user) noexcept;
  /// Notes that the thread holds no bounds, span or grant, unless an outer service does.
  inline void noteEpoch();
  /// From `Parked` to `Busy`, after any sweep that is under way.
  inline void resume();
  /// Comes after pins have been revoked or suspended, and before the host lets go of their memory.
  inline void settlePins();
  /// Revokes the pins that were made at `depth` or deeper.
  inline void endPins(uint32_t fromDepth);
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

  // Other threads read these. They have a cache line apart from those that only change rarely.

  Occupancy occupancy;
  uint64_t epoch = 0;
  uint64_t visitsEnded = 0;
  uint64_t resumptions = 0;

  /// The number of `Visit`s, and how many of them were made from a service that is not parked.
  uint32_t depth = 0;
  uint32_t borrowers = 0;
  /// Set while the locks of an abandoned call are being released.
  bool releasesLocks = false;
  /// The address that raised SIGBUS, until it is reported.
  uint64_t busError = 0;
  /// The native stack's address at the outermost call, or zero.
  uint64_t nativeTop = 0;
  /// The innermost `outside` in progress.
  const Parking *parking = nullptr;

  alignas(64) SandboxState &owner;
  const Stack stack;
  ThreadState *next = nullptr;
  /// Counts the sandbox's states from zero.
  const uint32_t number;
  /// Owned. Null while the sandbox has had only one thread.
  std::atomic<Tripwires *> tripwires = nullptr;
  Pause pause;
  HostThread *host = nullptr;
  uint64_t hostId = 0;
  Resident *resident = nullptr;

  alignas(64) PrivateSeals privateSeals;
  PrivateMemory privateMemory;
  /// The record of each `PlainVisit`.
  const VisitRecord plainVisit{this, nullptr, kNoDeadline};
  RecentBlocks recentBlocks;
  HeapCache cache;
  /// Recent results of `lookUp`, by address.
  std::array<Tag, 16> lookedUp{};
};

static_assert(ThreadState::kOffset + sizeof(ThreadState) <= abi::kTableOffset);

inline ThreadState &stateOf(Capabilities &thread) { return static_cast<ThreadState &>(thread); }
inline const ThreadState &stateOf(const Capabilities &thread) {
  return static_cast<const ThreadState &>(thread);
}

} // namespace cheri
