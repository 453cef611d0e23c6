// The thread that watches one helper.
#pragma once

#include <condition_variable>
#include <ctime>
#include <deque>
#include <memory>
#include <mutex>

#include "helper.h"

namespace cheri::process {

/// It passes on the helper's system calls, gives lanes to the library's own threads, holds the
/// helper to its memory, and notices its end. It sleeps while the helper does, and never waits for
/// it.
class Keeper {
public:
  /// On the thread that will run it. Throws `LoadError`.
  explicit Keeper(Helper &helper);
  ~Keeper();
  Keeper(const Keeper &) = delete;
  Keeper &operator=(const Keeper &) = delete;

  /// Returns when the helper has ended.
  void run();

private:
  /// What the threads that the keeper starts share with it. They may outlive it.
  struct Crew {
    std::mutex mutex;
    std::condition_variable changed;
    /// System calls that no lane's thread is waiting for.
    std::deque<Notification> queue;
    unsigned workers = 0;
    unsigned idleWorkers = 0;
    std::atomic<unsigned> attendants = 0;
    bool isDismissed = false;
  };

  void watch();
  void passOn(const Notification &notification);
  /// False if the socket has been closed.
  bool readNotice();
  void grantLane(uint64_t cookie);

  static void work(Helper &helper, Crew &crew);

  Helper &helper_;
  const std::shared_ptr<Crew> crew_ = std::make_shared<Crew>();
  /// Readable each time that the helper has used a little more processor time.
  OwnedFile ticks_;
  timer_t timer_{};
  /// It reads no further notice until this has gone.
  std::optional<wire::Notice> unsent_;
};

} // namespace cheri::process
