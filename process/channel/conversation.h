// One call into a helper: the letters that go back and forth until it returns or faults.
#pragma once

#include <chrono>
#include <memory>

#include "helper.h"
#include "requests.h"
#include "target.h"

namespace cheri::process {

/// It lives on the stack of a service of the proxy. Every member may throw `Fault`.
class Conversation {
public:
  /// Gives the thread a lane if it has none.
  Conversation(Thread &thread, Pointer taggedScratch);
  ~Conversation() { lane_->countCall(-1); }
  Conversation(const Conversation &) = delete;
  Conversation &operator=(const Conversation &) = delete;

  /// `arguments` start with the `JNIEnv`.
  Word call(const Target &target, const Word *arguments);
  /// One of the calls that have no arguments.
  void order(wire::Order order);
  /// Ends the lane's thread.
  void quit();
  /// Serves one of the library's own threads until it ends.
  void attend();

private:
  using Clock = std::chrono::steady_clock;

  void send(wire::Order order);
  /// Serves requests until one has this subject, and gives its first word.
  uint64_t serveUntil(wire::Request last, Clock::time_point deadline = Clock::time_point::max());
  /// Serves the thread's system calls meanwhile.
  Message receive(unsigned &riders, Clock::time_point deadline);
  /// As `serveUntil`, and recovers from a fault.
  uint64_t finish();
  void preview(wire::Preview &into, Pointer array, uint64_t name, uint64_t crossings);
  void closeLane();

  /// Has the helper's thread, which waits for a reply, leave its call.
  void abandon(Fault &fault);
  /// Stops the helper's thread wherever it is, which loses the helper.
  void halt(Fault &fault);
  void restart(Fault &fault);

  Thread &thread_;
  Helper &helper_;
  const std::shared_ptr<Lane> lane_;
  Requests requests_;
  /// How long it sleeps at a time.
  std::chrono::nanoseconds slice_;
  /// What the helper's thread is doing, if it is honest.
  enum class Turn : uint8_t { Running, Asking, Returned } turn_ = Turn::Running;
};

} // namespace cheri::process
