// Sending and receiving on sockets. Control messages never pass: they can carry file descriptors.

#include <cstring>

#include "gate/addresses.h"
#include "gate/buffers.h"

namespace cheri::kernel {
namespace {

constexpr int kSendFlags = MSG_CONFIRM | MSG_DONTWAIT | MSG_EOR | MSG_MORE | MSG_NOSIGNAL | MSG_OOB;
constexpr int kReceiveFlags =
    MSG_CMSG_CLOEXEC | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_OOB | MSG_PEEK | MSG_TRUNC | MSG_WAITALL;

/// A `msghdr`, with the ranges that it points to.
template <Direction kDirection> struct Message : Takes<uint64_t> {
  Message(Caller &caller, const Word *words)
      : start(*words), header(caller.thread.load<msghdr>(start)),
        name(caller.thread.loadCapability(start + offsetof(msghdr, msg_name))),
        ranges(loadVectors(caller.thread, kDirection,
                           caller.thread.loadCapability(start + offsetof(msghdr, msg_iov)),
                           header.msg_iovlen)) {
    check(caller.thread, kDirection, {.start = start, .size = sizeof(msghdr)});
    check(caller.thread, kDirection,
          {.start = name, .size = name.isNull() ? 0 : header.msg_namelen});
  }

  Pointer start;
  /// Only its sizes are used.
  msghdr header;
  Pointer name;
  std::vector<Range> ranges;
};

Result send(Caller &caller, const OwnFile &socket, std::span<const Range> ranges, int flags,
            const Address &peer) {
  if ((flags & ~kSendFlags) != 0)
    return -EOPNOTSUPP;
  if (peer.size != 0)
    demandConnect(caller, peer);
  return transferBlocking(
      caller, socket.host(), Direction::In, ranges, Pieces::All, [&](iovec piece) {
        return hostCall(SYS_sendto, socket.host(), piece.iov_base, piece.iov_len,
                        flags | MSG_NOSIGNAL, peer.size != 0 ? peer.data() : nullptr, peer.size);
      });
}

Result sendTo(Caller &caller, const OwnFile &socket, const InBytes &from, int flags,
              const Nullable<InAddress> &peer) {
  return send(caller, socket, from.ranges(), flags, peer ? Address(*peer) : Address());
}

Result sendMessage(Caller &caller, const OwnFile &socket, const Message<Direction::In> &message,
                   int flags) {
  if (message.header.msg_controllen != 0)
    return -EOPNOTSUPP;
  const socklen_t size = message.name.isNull() ? 0 : message.header.msg_namelen;
  return send(caller, socket, message.ranges, flags,
              loadAddress(caller.thread, message.name, size));
}

struct Received {
  Result size = 0;
  Address peer;
  int flags = 0;
};

Received receive(Caller &caller, const OwnFile &socket, std::span<const Range> ranges, int flags) {
  if ((flags & ~kReceiveFlags) != 0)
    throw Errno{EOPNOTSUPP};
  Received received;
  const Pieces pieces =
      (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL ? Pieces::All : Pieces::One;
  received.size = orThrow(
      transferBlocking(caller, socket.host(), Direction::Out, ranges, pieces, [&](iovec piece) {
        // TCP then counts bytes that it does not write, and the guest must not see what was there.
        if ((flags & MSG_TRUNC) != 0)
          std::memset(piece.iov_base, 0, piece.iov_len);
        msghdr header{};
        header.msg_name = received.peer.data();
        header.msg_namelen = sizeof received.peer.storage;
        header.msg_iov = &piece;
        header.msg_iovlen = 1;
        const Result size = hostCall(SYS_recvmsg, socket.host(), &header, flags);
        received.peer.size = header.msg_namelen;
        received.flags = header.msg_flags;
        return size;
      }));
  return received;
}

Result receiveFrom(Caller &caller, const OwnFile &socket, const OutBytes &into, int flags,
                   const Nullable<OutAddress> &peer) {
  const Received received = receive(caller, socket, into.ranges(), flags);
  if (peer)
    peer->store(received.peer);
  return received.size;
}

Result receiveMessage(Caller &caller, const OwnFile &socket, const Message<Direction::Out> &message,
                      int flags) {
  const Received received = receive(caller, socket, message.ranges, flags);
  const Thread &thread = caller.thread;
  if (!message.name.isNull()) {
    storeAddress(thread, message.name, message.header.msg_namelen, received.peer);
    thread.store(message.start + offsetof(msghdr, msg_namelen), received.peer.size);
  }
  thread.store(message.start + offsetof(msghdr, msg_controllen), size_t{0});
  thread.store(message.start + offsetof(msghdr, msg_flags), received.flags);
  return received.size;
}

using enum Admission;
constexpr std::array kRows{
    row<sendTo>(SYS_sendto, WriteFileDescriptor),
    row<sendMessage>(SYS_sendmsg, WriteFileDescriptor),
    row<receiveFrom>(SYS_recvfrom, ReadFileDescriptor),
    row<receiveMessage>(SYS_recvmsg, ReadFileDescriptor),
};

} // namespace

std::span<const Row> messageCalls() { return kRows; }

} // namespace cheri::kernel
