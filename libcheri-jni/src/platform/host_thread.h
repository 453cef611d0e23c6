// What the machine keeps for an operating-system thread, whichever sandboxes it is in.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "cheri/per_thread.h"
#include "cheri/stop_signal.h"

namespace cheri {

struct VisitRecord;
struct Run;
class Sandbox;
class Seat;

/// What a thread is running, which decides how it can be stopped.
enum class Place : uint8_t {
  Host,    ///< Anything that must not be disturbed, such as Java.
  Machine, ///< The machine's own code, which soon returns to the sandbox.
  Gate,    ///< A system call may be blocked: a signal interrupts it.
  Sandbox, ///< A signal may unwind from here.
};

inline constexpr int64_t kNoDeadline = INT64_MAX;

/// The monotonic clock in nanoseconds.
int64_t now();
/// `kNoDeadline` if that is beyond the clock.
int64_t deadlineAfter(std::chrono::nanoseconds timeout);

/// Records are never freed, so other threads can always read one. When its thread ends, a record
/// passes to a later thread under a new `id`.
struct alignas(64) HostThread {
  /// Null if this thread has never entered a sandbox. Safe in a signal handler.
  static HostThread *find() { return PerThread<HostThread>::find(); }
  static HostThread &get() {
    HostThread *known = find();
    return known != nullptr ? *known : enrol();
  }
  static void forEach(const std::function<void(HostThread &)> &visit);

  std::atomic<Place> place = Place::Host;
  /// Set by whoever thinks that one of this thread's calls should stop; the thread itself decides.
  std::atomic<bool> alert = false;
  /// Set while the thread is retaking a reserved seat.
  bool retaking = false;
  /// The top of the trusted stack, and the innermost run of sandboxed code. These two are for the
  /// thread itself and its signal handlers.
  const VisitRecord *visit = nullptr;
  Run *run = nullptr;
  /// See `StandingVisit`. Other threads only void it.
  std::atomic<uint64_t> ticket = 0;
  /// The earliest of its visits'.
  std::atomic<int64_t> deadline = kNoDeadline;
  std::atomic<pid_t> systemId = 0;

  // The rest is for the thread itself and its signal handlers.

  /// See `Thread::hostNote`.
  void *note = nullptr;
  uint64_t id = 0;
  /// Small, and distinct among live threads.
  uint32_t index = 0;
  /// Below this, the native stack is for services, signal handlers and the JVM's guard pages.
  uint64_t nativeStackFloor = 0;
  bool forbidsStoreBypass = false;
  std::vector<std::weak_ptr<Sandbox>> awaitingExit;

  /// What goes with the ticket. Each is one load away, since a call's stores wait for them.
  struct Standing {
    /// These may be gone unless the ticket holds.
    Sandbox *sandbox = nullptr;
    Seat *seat = nullptr;
    void *note = nullptr;
    uint64_t stackLimit = 0;
    /// Room for a `Run`, which owns nothing between stays.
    alignas(32) std::array<std::byte, 512> run;
  } standing;

  [[nodiscard]] bool holds(uint64_t wanted) const {
    return ticket.load(std::memory_order_acquire) == wanted;
  }
  void voidTicket() { ticket.store(0, std::memory_order_release); }

  /// Sends it `stopSignal`. Any thread may call this.
  void interrupt() const;
  /// Has the sandbox's `SandboxOptions::threadEnding` called when this thread ends.
  void awaitExit(std::weak_ptr<Sandbox> sandbox);

  /// A signal handler on this thread sees the change in program order.
  void moveTo(Place next) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    place.store(next, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

private:
  [[gnu::cold, gnu::noinline]] static HostThread &enrol();
  static void exit(HostThread *record);
};

} // namespace cheri
