#include "platform/host_thread.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <deque>
#include <mutex>
#include <vector>

#include "cheri/sandbox.h"
#include "platform/addresses.h"

namespace cheri {
namespace {

struct Registry {
  std::mutex mutex;
  std::deque<HostThread> records;
  std::vector<HostThread *> spare;
  uint64_t lastId = 0;
};

/// Never destroyed: threads run on while the process exits.
Registry &registry() {
  static auto *const instance = new Registry;
  return *instance;
}

uint64_t findNativeStackFloor() {
  // HotSpot guards the lowest 16 KiB, and promises a native method only 80 KiB above them.
  constexpr size_t kLeastReserve = 64 << 10;
  constexpr size_t kMostReserve = 256 << 10;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    throw Exhausted("cannot find the bounds of this thread's stack");
  void *lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  // Linux keeps a gap between the first thread's stack and whatever is mapped below it.
  constexpr size_t kStackGap = 1 << 20;
  const size_t gap = gettid() == getpid() && size > 4 * kStackGap ? kStackGap : 0;
  return addressOf(lowest) + gap + std::clamp(size / 8, kLeastReserve, kMostReserve);
}

} // namespace

int64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

int64_t deadlineAfter(std::chrono::nanoseconds timeout) {
  const int64_t time = now();
  return time + std::min<int64_t>(timeout.count(), kNoDeadline - time);
}

int stopSignal() { return SIGRTMAX - 4; }

void HostThread::interrupt() const { tgkill(getpid(), systemId, stopSignal()); }

HostThread &HostThread::enrol() {
  const uint64_t floor = findNativeStackFloor();

  Registry &all = registry();
  const std::lock_guard guard(all.mutex);
  if (all.spare.empty()) {
    all.spare.push_back(&all.records.emplace_back());
    all.records.back().index = all.records.size() - 1;
  }
  HostThread &record = *all.spare.back();
  all.spare.pop_back();
  record.id = ++all.lastId;
  record.systemId = gettid();
  record.nativeStackFloor = floor;
  record.forbidsStoreBypass = false;
  record.note = nullptr;
  PerThread<HostThread>::set<exit>(&record);
  return record;
}

void HostThread::awaitExit(std::weak_ptr<Sandbox> sandbox) {
  if (awaitingExit.size() == awaitingExit.capacity()) {
    std::erase_if(awaitingExit, [](const auto &each) { return each.expired(); });
    awaitingExit.reserve(2 * awaitingExit.size());
  }
  awaitingExit.push_back(std::move(sandbox));
}

void HostThread::exit(HostThread *record) {
  for (const std::weak_ptr<Sandbox> &each : std::exchange(record->awaitingExit, {}))
    if (const std::shared_ptr<Sandbox> sandbox = each.lock())
      if (const auto threadEnding = sandbox->options().threadEnding)
        threadEnding(*sandbox);
  record->awaitingExit.clear();
  record->voidTicket();
  PerThread<HostThread>::clear();
  const std::lock_guard guard(registry().mutex);
  registry().spare.push_back(record);
}

void HostThread::forEach(const std::function<void(HostThread &)> &visit) {
  const std::lock_guard guard(registry().mutex);
  for (HostThread &record : registry().records)
    visit(record);
}

} // namespace cheri
