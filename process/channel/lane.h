// The JVM's end of one mailbox.
#pragma once

#include <atomic>
#include <memory>

#include "cheri/process/child.h"
#include "cheri/process/wire.h"
#include "cheri/sandbox.h"

namespace cheri::process {

/// A copy of what a helper has asked for.
struct Message {
  uint16_t subject;
  wire::Words words;
};

/// Only its thread uses it, but for `helperThread`, `offer`, `rouse` and `isInCall`.
class Lane {
public:
  Lane(uint32_t number, wire::Mailbox &mailbox, bool isOfJavaThread)
      : isOfJavaThread(isOfJavaThread), number_(number), mailbox_(mailbox) {}
  ~Lane() { std::ignore = stopListening(); }
  Lane(const Lane &) = delete;
  Lane &operator=(const Lane &) = delete;

  [[nodiscard]] uint32_t number() const { return number_; }
  /// To write to. Reading it is for this class.
  [[nodiscard]] wire::Mailbox &mailbox() const { return mailbox_; }
  /// What the helper claims.
  [[nodiscard]] int helperThread() const { return mailbox_.thread.load(std::memory_order_relaxed); }

  /// The words are in the mailbox already.
  void send(wire::Order order, bool hasException);

  /// Returns when a letter has come, a system call has been offered, the lane has been roused or
  /// `patience` has run out. It uses no capability.
  void wait(std::chrono::nanoseconds patience);
  [[nodiscard]] bool hasLetter() const { return mailbox_.up.bell.hasRungSince(received_); }
  /// Copies the letter, and says how many riders it has.
  [[nodiscard]] Message takeLetter(unsigned &riders);
  [[nodiscard]] Message rider(unsigned index) const;

  /// From now on a system call of the helper's thread can be offered.
  void listen() { offered_.store(&kListening, std::memory_order_release); }
  /// Gives what was offered, or null.
  [[nodiscard]] std::unique_ptr<const Notification> stopListening();
  /// False unless the thread is listening.
  [[nodiscard]] bool offer(const Notification &notification);
  /// Ends this `wait` and all later ones.
  void rouse();

  [[nodiscard]] bool isInCall() const { return depth_.load(std::memory_order_relaxed) != 0; }
  void countCall(int change) { depth_.store(depth_ + change, std::memory_order_relaxed); }

  /// Otherwise one of the library's own threads asked for it.
  const bool isOfJavaThread;
  /// Set once the helper's thread cannot be trusted to be where the JVM's calls think it is.
  bool isBroken = false;

private:
  static constexpr Notification kListening{};
  /// A call that takes longer loses less than 5% by waiting for its core to wake.
  static constexpr std::chrono::microseconds kLongestSpin{1200};

  const uint32_t number_;
  wire::Mailbox &mailbox_;
  uint32_t sent_ = 0;
  uint32_t received_ = 0;
  bool sharesCore_ = false;
  wire::Spinner spinner_{kLongestSpin};
  std::atomic<const Notification *> offered_ = nullptr;
  std::atomic<bool> isRoused_ = false;
  std::atomic<int> depth_ = 0;
};

/// The thread's lane in the proxy that it is visiting. It may be null.
std::shared_ptr<Lane> &laneOf(Thread &thread);

} // namespace cheri::process
