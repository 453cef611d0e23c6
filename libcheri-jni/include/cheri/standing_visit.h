// The quickest way into a sandbox, for a thread that keeps coming back to the same one.
#pragma once

#include <cstdint>

#include "cheri/sandbox.h"

namespace cheri {

struct HostThread;

/// Names the one sandbox, at a time, that the host sends certain calls to. The host may give it to
/// another sandbox only after superseding the first. It is never zero.
enum class Ticket : uint64_t {};

/// A usual `Visit` that a thread can repeat with one test in place of all its conditions: whether
/// it still holds the ticket that `begin` left it. A thread holds at most one. Whatever could
/// change those conditions voids it: the recall of the seat, the sandbox being superseded or held
/// still, and any other visit by the thread. It is not for a sandbox that has a snapshot.
///
/// A stay is `begin` or `resume`, then `seal` and `call`, then `rest` or `end`.
class StandingVisit {
public:
  static constexpr uint32_t kMostSeals = 8;

  /// False, with no stay begun, unless the visit is usual and the thread has made so many that its
  /// seat is reserved.
  [[nodiscard]] bool begin(Sandbox &entered, Ticket ticket) noexcept;
  /// As for `Visit::call`. It lasts until the next `begin`.
  void setNote(void *note) const;

  /// Whether the calling thread seems to hold `ticket`, and has the stack to enter. It does not
  /// touch the sandbox, which may be gone.
  [[nodiscard]] bool find(Ticket ticket) noexcept;
  [[nodiscard]] void *note() const;
  /// As `Thread::hostNote`.
  [[nodiscard]] void *hostNote() const;
  [[nodiscard]] Sandbox *sandbox() const;
  /// Comes after `find`, on a thread that is in no stay. The host must by now have published that
  /// it uses the sandbox. False if the ticket has just become void.
  [[nodiscard]] bool resume(Ticket ticket) noexcept;

  [[nodiscard]] Thread &thread() const { return *thread_; }
  /// As `sealPrivate`, for the seals that come before the call, which `index` counts from zero.
  [[nodiscard]] Pointer seal(uint32_t index, SealType type, Payload payload) const;
  /// As `Visit::call`, but it throws nothing.
  [[nodiscard]] Word call(const abi::Function &function, const Word *arguments) noexcept;

  /// Whether that call has returned, holds no pin or lock, and used no service of the host's but
  /// short cuts. Only then is its result final, and may the stay end with `rest`.
  [[nodiscard]] bool wasUneventful() const;
  void rest() const noexcept;
  /// Gives any call's result, or throws its fault.
  [[nodiscard]] Word settle(Word result) const;
  void end() const noexcept;
  /// After either, while the host still keeps the sandbox.
  [[nodiscard]] bool anyRevoked() const;
  void collectRevoked() const noexcept;

  [[nodiscard]] bool holdsTicket() const;
  void giveUpTicket() const;

private:
  HostThread *host_ = nullptr;
  Thread *thread_ = nullptr;
};

} // namespace cheri
