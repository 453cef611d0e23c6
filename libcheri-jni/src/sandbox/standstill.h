// Holds a sandbox's threads still, so that a scan can see every root.
#pragma once

#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "sandbox/sandbox_state.h"

namespace cheri {

/// Keeps threads from running in a sandbox for as long as it exists. A thread that
/// neither leaves nor calls out soon is paused where it is.
class Standstill {
public:
  Standstill(SandboxState &sandbox, std::chrono::nanoseconds patience)
      : guard_(sandbox.entryMutex), sandbox_(sandbox) {
    size_t count = 0;
    bool busy = false;
    for (Seat *each = sandbox.seats; each != nullptr; each = each->next, ++count)
      busy |= each->occupancy.glance() == Activity::Busy;
    if (busy && patience.count() <= 0)
      return;
    claims_.reserve(count);
    // Without its hint or ticket, a thread that leaves has to wait for the lock to come back.
    for (std::atomic<Seat *> &hint : sandbox.hints)
      hint = nullptr;
    const int64_t start = now();
    for (int64_t nextSignal = start + kTimeBetweenSignals / 2;;) {
      const int64_t time = now();
      const bool signals = time >= nextSignal;
      if (signals)
        nextSignal = time + kTimeBetweenSignals;
      size_t paused = 0;
      for (Seat *each = sandbox.seats; each != nullptr; each = each->next) {
        claim(*each);
        if (each->pause.isInForce())
          ++paused;
        else if (signals)
          requestPause(*each);
      }
      reached_ = claims_.size() + paused == count;
      if (reached_ || time - start >= patience.count())
        return;
      sandbox.voidTickets();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  ~Standstill() {
    for (Seat *each = sandbox_.seats; each != nullptr; each = each->next)
      each->pause.end();
    for (const auto &[seat, activity] : claims_)
      seat->occupancy.restore(activity);
  }
  Standstill(const Standstill &) = delete;
  Standstill &operator=(const Standstill &) = delete;

  [[nodiscard]] bool reached() const { return reached_; }

private:
  static constexpr int64_t kTimeBetweenSignals = 1'000'000;

  static void requestPause(Seat &seat) {
    const HostThread *host = peek(seat.host);
    if (host == nullptr || seat.occupancy.glance() != Activity::Busy ||
        host->place != Place::Sandbox)
      return;
    seat.pause.request();
    host->interrupt();
  }

  void claim(Seat &seat) {
    const Activity before = seat.occupancy.glance();
    if ((before == Activity::Idle || before == Activity::Parked) && seat.occupancy.claim(before))
      claims_.emplace_back(&seat, before);
  }

  std::lock_guard<std::mutex> guard_;
  SandboxState &sandbox_;
  std::vector<std::pair<Seat *, Activity>> claims_;
  bool reached_ = false;
};

} // namespace cheri
