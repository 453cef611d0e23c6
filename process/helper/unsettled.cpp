#include "unsettled.h"

#include <algorithm>
#include <chrono>

namespace cheri::helper {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the pages of a call that is running costs it a signal and two requests. So in a library
/// that has never used a kept address, each function does that so many times at once, and then once
/// in each period.
constexpr int kFreeTakings = 64;
constexpr std::chrono::milliseconds kTakingPeriod{50};

constinit Mutex unsettledMutex;
constinit std::atomic<size_t> unsettledCount = 0;
constinit std::atomic<bool> keepsAddresses = false;

struct Unsettled {
  std::vector<std::shared_ptr<Window>> windows;
  /// When each function will have all its takings again.
  std::unordered_map<uint32_t, Clock::time_point> restedAt;
};

Unsettled &unsettled() {
  static Unsettled &made = *new Unsettled;
  return made;
}

bool mayTakePages(uint32_t function) {
  const Clock::time_point now = Clock::now();
  Clock::time_point &restedAt = unsettled().restedAt[function];
  if (restedAt > now + kFreeTakings * kTakingPeriod)
    return false;
  restedAt = std::max(restedAt, now) + kTakingPeriod;
  return true;
}

} // namespace

void noteUnsettled(Window &window) {
  if (!window.isOfBuffer() || window.isUnsettled.exchange(true))
    return;
  const std::scoped_lock lock(unsettledMutex);
  unsettled().windows.push_back(window.shared_from_this());
  ++unsettledCount;
}

void noteSettled(Window &window) {
  if (!window.isUnsettled.exchange(false))
    return;
  const std::scoped_lock lock(unsettledMutex);
  std::erase_if(unsettled().windows, [&](const auto &each) { return each.get() == &window; });
  --unsettledCount;
}

void noteKeptAddress() { keepsAddresses = true; }

bool isAnyUnsettled() { return unsettledCount != 0; }

std::vector<std::shared_ptr<Window>> unsettledFor(const Lane &lane) {
  const std::scoped_lock lock(unsettledMutex);
  const std::vector<std::shared_ptr<Window>> &all = unsettled().windows;
  const auto isStray = [](const std::shared_ptr<Window> &window) {
    return window->isKept || window->lister == nullptr;
  };
  if (keepsAddresses || std::ranges::all_of(all, isStray) ||
      mayTakePages(lane.call != nullptr ? lane.call->function : CallFrame::kNoFunction))
    return all;
  std::vector<std::shared_ptr<Window>> strays;
  std::ranges::copy_if(all, std::back_inserter(strays), isStray);
  return strays;
}

} // namespace cheri::helper
