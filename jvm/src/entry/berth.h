// The place of a Global or Object sandbox.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "cheri/standing_visit.h"
#include "sandboxes/instance.h"

namespace cheri::jvm {

class Scopes;

/// A berth is filled again after each restart. It hands out
/// what `create` gave it, so a superseded sandbox ends when its last call has left.
/// Thread-safe.
class Berth {
public:
  /// The sandbox, started on this thread if there was none. `owner` is null for a Global one.
  std::shared_ptr<Instance> acquire(JNIEnv *env, Scopes &scopes, jobject owner);
  /// The started sandbox, which may be superseded; or null.
  std::shared_ptr<Instance> peek();
  /// Empties the berth if its sandbox is superseded.
  void dropSuperseded();
  /// The first half of that, for a caller that holds a lock. Null if it is not.
  std::shared_ptr<Instance> takeIfSuperseded();
  /// Empties the berth, unless its sandbox is still starting.
  std::shared_ptr<Instance> take();
  /// Ends the sandbox, and the earlier ones in which calls are still running.
  void endAll(std::string_view reason);

  /// The sandbox that `peek` would give, with no lock. Publish it as a hazard, then check that it
  /// still is. Always null where Linux lacks the fence that hazard pointers need.
  [[nodiscard]] Sandbox *ready() const { return ready_.load(std::memory_order_acquire); }
  /// No other berth has ever had it.
  [[nodiscard]] Ticket ticket() const { return ticket_; }
  [[nodiscard]] const auto &succession() const { return succession_; }

private:
  static Ticket newTicket();
  void dropSuperseded(std::unique_lock<std::mutex> &lock);
  std::shared_ptr<Instance> takeIfSuperseded(const std::unique_lock<std::mutex> &held);

  std::atomic<Sandbox *> ready_ = nullptr;
  const Ticket ticket_ = newTicket();
  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<Instance> instance_;
  std::vector<std::weak_ptr<Instance>> superseded_;
  const std::shared_ptr<kernel::Succession> succession_ = std::make_shared<kernel::Succession>();
  bool isStarting_ = false;
  bool hasStarted_ = false;
};

/// Takes a sandbox that has left its berth. It ends once no call is in it, or now if they must
/// stop.
void letGo(std::shared_ptr<Instance> instance);

} // namespace cheri::jvm
