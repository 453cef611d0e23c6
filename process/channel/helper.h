// One helper process, as the JVM sees it.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cheri/process/child.h"
#include "cheri/process/library.h"
#include "lane.h"
#include "open_buffers.h"
#include "report.h"
#include "shared_memory.h"

namespace cheri::process {

/// It is attached to its proxy. Thread-safe. The proxy's `kernel::Process` kills it when the
/// sandbox ends; until then its keeper keeps the proxy alive.
class Helper final : public Attachment {
public:
  using Clock = std::chrono::steady_clock;
  /// In the processor time of the helper, or while the JVM serves it.
  static constexpr std::chrono::milliseconds kMemoryCheckPeriod{20};

  Helper(Library &library, Sandbox &proxy, std::shared_ptr<const policy::ClassPolicy> policy,
         std::vector<std::string> environment, OffHeap offHeap);

  static Helper &of(const Sandbox &proxy) {
    return static_cast<Helper &>(*proxy.attachment(Layer::Helper));
  }
  /// Past this it is killed. Its `malloc` stops at the policy's `memory`; the rest is for stacks,
  /// variables and copies.
  static uint64_t mostMemory(const policy::ClassPolicy &policy);

  /// Returns once it is confined. Throws `LoadError`. Until then it has no `child` and no
  /// `memory`.
  void start(Thread &thread);
  [[nodiscard]] bool isRunning() const { return state_ == State::Running; }

  [[nodiscard]] Library &library() const { return library_; }
  [[nodiscard]] Host &host() const { return library_.host(); }
  [[nodiscard]] Sandbox &proxy() const { return proxy_; }
  [[nodiscard]] const policy::ClassPolicy &policy() const { return *policy_; }
  [[nodiscard]] Child &child() const { return *child_; }
  [[nodiscard]] SharedMemory &memory() { return *memory_; }
  [[nodiscard]] const OffHeap &offHeap() const { return offHeap_; }
  [[nodiscard]] OpenBuffers &buffers() { return buffers_; }

  /// Has the helper start a thread for a new lane. Throws `Exhausted` or `Fault`.
  [[nodiscard]] std::shared_ptr<Lane> startLane();
  /// The lane's thread in the helper has ended.
  void closeLane(const Lane &lane);

  /// Ends the process and restarts the sandbox. The calls inside end with `fault`.
  void kill(const Fault &fault);
  /// For when a stopped thread may hold a lock. The calls inside get some time to finish.
  void condemn();
  /// Throws the fault that ends a call on `lane`, if the process has ended or its time is up.
  void checkAlive(const Lane &lane);
  /// Kills it if it has too much, or too many `epoll` watches.
  void checkMemory();
  /// The same, if that is due. A request can fill the helper's pages on the JVM's time.
  void checkMemoryNowAndThen();

  /// Runs `body` on a new thread of the JVM's process, which acts as one that the sandbox started.
  /// False if there can be no more threads.
  bool startThread(std::function<void()> body) const;

private:
  friend class Keeper;
  enum class State : uint8_t { New, Running, Ended };

  /// Null if there are too many.
  [[nodiscard]] std::shared_ptr<Lane> addLane(bool isOfJavaThread);
  /// False if the socket is full.
  [[nodiscard]] bool tryToPost(const wire::Notice &notice);
  /// Kills the helper if it does not read its socket.
  void post(const wire::Notice &notice);
  /// False unless the thread that made the call has a lane whose thread will serve it.
  [[nodiscard]] bool offerToLane(const Notification &notification);
  /// Says that the process has gone. Gives the fault to report if no call is there to throw it.
  [[nodiscard]] std::optional<Fault> noteEnd();
  [[nodiscard]] Fault faultFor(const Lane *lane) const;

  Library &library_;
  Sandbox &proxy_;
  const std::shared_ptr<const policy::ClassPolicy> policy_;
  const std::vector<std::string> environment_;
  const OffHeap offHeap_;
  OpenBuffers buffers_;

  // `start` sets these.
  std::optional<SharedMemory> memory_;
  OwnedFile control_;
  std::unique_ptr<Child> child_;
  /// The threads own it, as it owns the proxy.
  std::weak_ptr<const kernel::Supervisor::ThreadWrapper> wrapper_;

  std::atomic<State> state_ = State::New;
  std::atomic<Clock::time_point> condemnedUntil_ = Clock::time_point::max();
  /// Whether the end of the process superseded the proxy, and no fault has said so yet.
  std::atomic<bool> hasUntoldRestart_ = false;
  /// On the coarse clock.
  std::atomic<std::chrono::nanoseconds> nextMemoryCheck_{};

  std::mutex mutex_;
  /// What the proxy has been charged for it.
  uint64_t charged_ = 0;
  std::map<uint32_t, std::shared_ptr<Lane>> lanes_;
  std::vector<uint32_t> freeLanes_;
  /// The helper's first thread, and one for each lane of a Java thread.
  unsigned runtimeThreads_ = 1;
  /// Why the JVM killed it.
  std::optional<Fault> verdict_;
  // These are set before the state is `Ended`.
  std::string ending_;
  std::optional<Report> crash_;
  /// The lane whose call crashed, if one did. Its fault is the one that tells of the restart.
  const Lane *culprit_ = nullptr;
};

} // namespace cheri::process
