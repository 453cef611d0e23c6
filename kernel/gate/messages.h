// What a socket sends or receives besides bytes: the peer's address, control messages and flags.
#pragma once

#include "gate/addresses.h"
#include "gate/buffers.h"

namespace cheri::kernel {

/// The host's copy of those.
struct Envelope {
  /// Points into this object and at `vectors`. A receive gets room for any address.
  [[nodiscard]] msghdr header(Direction direction, std::span<iovec> vectors);
  /// Notes what Linux wrote into that header.
  void noteReceived(const msghdr &header);

  /// Copies control messages to send. Throws `EOPNOTSUPP` for any but `UDP_SEGMENT`: others can
  /// carry the host's file descriptors, or choose a route.
  void attach(std::span<const std::byte> messages);

  Address peer;
  /// Those to send, or room for those to receive.
  std::vector<std::byte> control;
  size_t controlReceived = 0;
  int flags = 0;
};

/// A guest's `msghdr`, copied once. Making it checks every range that it points to.
class Message {
public:
  Message(Thread &thread, Direction direction, Pointer start);

  [[nodiscard]] std::span<const Range> ranges() const { return ranges_; }

  /// Throws as `Envelope::attach` does.
  [[nodiscard]] Envelope toSend(const Thread &thread) const;
  /// Only an IP socket gets room for control messages, since a local one can be sent files.
  [[nodiscard]] Envelope toReceive(const OpenFile &socket) const;
  void store(const Thread &thread, const Envelope &received) const;

private:
  Pointer start_;
  Range name_;
  Range control_;
  std::vector<Range> ranges_;
};

/// Throws `EOPNOTSUPP` for a flag that the gate does not know.
void checkFlags(Direction direction, int flags);

/// Whether the call cannot wait, and so can work on the guest's own memory.
inline bool isImmediate(const OpenFile &socket, int flags) {
  return (flags & MSG_DONTWAIT) != 0 || socket.isNonBlockingSocket;
}

/// Sends or receives one message. The caller has checked the flags and the peer.
Result exchange(const Caller &caller, const OpenFile &socket, Direction direction,
                std::span<const Range> ranges, int flags, Envelope &envelope);

/// Checks the flags and the peer, and sends one message.
Result send(const Caller &caller, const OwnFile &socket, std::span<const Range> ranges, int flags,
            Envelope envelope);

/// As `exchange` without waiting, for a call that has no envelope. It adds no `MSG_NOSIGNAL`.
Result exchangeImmediately(const Caller &caller, const OpenFile &socket, Direction direction,
                           std::span<const Range> ranges, int flags);

} // namespace cheri::kernel
