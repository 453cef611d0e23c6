#include "platform/watchdog.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include "cheri/sandbox.h"

namespace cheri::watchdog {
namespace {

constexpr auto kTick = std::chrono::milliseconds(4);
constexpr unsigned kQuietTicks = 250;

constinit std::atomic<bool> awake = false;

/// A signal can land where it cannot unwind, or just before a system call blocks: hence repeats.
bool nudge(const HostThread &thread) {
  if (!thread.alert || thread.place == Place::Host)
    return false;
  thread.interrupt();
  return true;
}

/// Whether there was anything to watch.
bool patrol() {
  bool watching = false;
  const int64_t time = now();
  HostThread::forEach([&](HostThread &thread) {
    const int64_t deadline = thread.deadline;
    if (deadline <= time)
      thread.alert = true;
    watching |= nudge(thread) || deadline != kNoDeadline;
  });
  return watching;
}

[[noreturn]] void run() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  pthread_setname_np(pthread_self(), "cheri-watchdog");
  while (true) {
    for (unsigned quiet = 0; quiet < kQuietTicks; quiet = patrol() ? 0 : quiet + 1)
      std::this_thread::sleep_for(kTick);
    awake = false;
    // Whoever saw it awake has by now published what there is to watch.
    if (patrol())
      awake = true;
    awake.wait(false);
  }
}

} // namespace

void wake() {
  if (awake)
    return;
  static std::once_flag started;
  try {
    std::call_once(started, [] { std::thread(run).detach(); });
  } catch (const std::system_error &error) {
    throw Exhausted(std::string("cannot start the thread that enforces timeouts: ") + error.what());
  }
  awake = true;
  awake.notify_one();
}

void alert(HostThread &thread) {
  thread.alert = true;
  if (&thread == HostThread::find())
    return;
  nudge(thread);
  try {
    wake();
  } catch (const Exhausted &) { // NOLINT(bugprone-empty-catch)
    // The one signal above, and the check after each service, are then all that there is.
  }
}

} // namespace cheri::watchdog
