#include "gate/messages.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

namespace cheri::kernel {
namespace {

constexpr int kSendFlags =
    MSG_CONFIRM | MSG_DONTWAIT | MSG_EOR | MSG_FASTOPEN | MSG_MORE | MSG_NOSIGNAL | MSG_OOB;
constexpr int kReceiveFlags =
    MSG_CMSG_CLOEXEC | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_OOB | MSG_PEEK | MSG_TRUNC | MSG_WAITALL;

/// More than the options that a sandbox can set will ever fill.
constexpr uint64_t kMostControl = 512;

bool isIp(const OpenFile &socket) {
  int family = 0;
  socklen_t size = sizeof family;
  hostCall(SYS_getsockopt, socket.host, SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_INET || family == AF_INET6;
}

/// Linux touches no more than `limit` bytes, whatever size is claimed.
Range loadRange(Thread &thread, Direction direction, Pointer field, uint64_t size, uint64_t limit) {
  const Pointer start = loadBufferPointer(thread, field);
  const Range range{.start = start, .size = start.isNull() ? 0 : std::min(size, limit)};
  check(thread, direction, range);
  return range;
}

Result exchangeVectors(const OpenFile &socket, Direction direction, std::span<iovec> vectors,
                       int flags, Envelope &envelope) {
  msghdr header = envelope.header(direction, vectors);
  if (direction == Direction::In)
    return hostCall(SYS_sendmsg, socket.host, &header, flags);
  const Result size = hostCall(SYS_recvmsg, socket.host, &header, flags);
  if (size >= 0)
    envelope.noteReceived(header);
  return size;
}

} // namespace

msghdr Envelope::header(Direction direction, std::span<iovec> vectors) {
  msghdr header{};
  header.msg_namelen = direction == Direction::In ? peer.size : sizeof peer.storage;
  header.msg_name = header.msg_namelen != 0 ? peer.data() : nullptr;
  header.msg_iov = vectors.data();
  header.msg_iovlen = vectors.size();
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  return header;
}

void Envelope::noteReceived(const msghdr &header) {
  peer.size = header.msg_namelen;
  controlReceived = std::min(header.msg_controllen, control.size());
  flags = header.msg_flags;
}

Message::Message(Thread &thread, Direction direction, Pointer start) : start_(start) {
  check(thread, direction, {.start = start, .size = sizeof(msghdr)});
  const auto header = thread.load<msghdr>(start);
  name_ = loadRange(thread, direction, start + offsetof(msghdr, msg_name), header.msg_namelen,
                    sizeof(sockaddr_storage));
  control_ = header.msg_controllen == 0
                 ? Range{}
                 : loadRange(thread, direction, start + offsetof(msghdr, msg_control),
                             header.msg_controllen, kMostControl);
  ranges_ =
      loadVectors(thread, direction, loadBufferPointer(thread, start + offsetof(msghdr, msg_iov)),
                  header.msg_iovlen);
}

void Envelope::attach(std::span<const std::byte> messages) {
  if (messages.empty())
    return;
  constexpr size_t kLength = CMSG_LEN(sizeof(uint16_t));
  if (messages.size() < kLength || messages.size() > CMSG_SPACE(sizeof(uint16_t)))
    throw Errno{EOPNOTSUPP};
  control.assign(messages.begin(), messages.end());
  cmsghdr first{};
  std::memcpy(&first, control.data(), sizeof first);
  if (first.cmsg_len != kLength || first.cmsg_level != SOL_UDP || first.cmsg_type != UDP_SEGMENT)
    throw Errno{EOPNOTSUPP};
}

Envelope Message::toSend(const Thread &thread) const {
  Envelope envelope;
  envelope.peer = loadAddress(thread, name_.start, name_.size);
  envelope.attach(thread.readable(control_.start, control_.size));
  return envelope;
}

Envelope Message::toReceive(const OpenFile &socket) const {
  Envelope envelope;
  if (control_.size != 0 && isIp(socket))
    envelope.control.resize(control_.size);
  return envelope;
}

void Message::store(const Thread &thread, const Envelope &received) const {
  if (!name_.start.isNull()) {
    storeAddress(thread, name_.start, name_.size, received.peer);
    thread.store(start_ + offsetof(msghdr, msg_namelen), received.peer.size);
  }
  std::copy_n(received.control.begin(), received.controlReceived,
              thread.writable(control_.start, received.controlReceived).begin());
  thread.store(start_ + offsetof(msghdr, msg_controllen), received.controlReceived);
  thread.store(start_ + offsetof(msghdr, msg_flags), received.flags);
}

void checkFlags(Direction direction, int flags) {
  if ((flags & ~(direction == Direction::In ? kSendFlags : kReceiveFlags)) != 0)
    throw Errno{EOPNOTSUPP};
}

Result send(const Caller &caller, const OwnFile &socket, std::span<const Range> ranges, int flags,
            Envelope envelope) {
  checkFlags(Direction::In, flags);
  if (envelope.peer.size != 0)
    demandConnect(caller, envelope.peer);
  return exchange(caller, *socket.open, Direction::In, ranges, flags, envelope);
}

Result exchange(const Caller &caller, const OpenFile &socket, Direction direction,
                std::span<const Range> ranges, int flags, Envelope &envelope) {
  const bool sends = direction == Direction::In;
  flags |= sends ? MSG_NOSIGNAL : 0;
  if (isImmediate(socket, flags)) {
    std::vector<iovec> vectors = checkAll(caller.thread, direction, ranges);
    return caller.retry([&] {
      return exchangeVectors(socket, direction, vectors, flags | MSG_DONTWAIT, envelope);
    });
  }
  const bool wantsAll = sends || (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  return transferBlocking(caller, socket.host, direction, ranges,
                          wantsAll ? Pieces::All : Pieces::One, [&](iovec piece) {
                            // TCP then counts bytes that it does not write, and the guest must not
                            // see what was there.
                            if ((flags & MSG_TRUNC) != 0)
                              std::memset(piece.iov_base, 0, piece.iov_len);
                            const Result moved =
                                exchangeVectors(socket, direction, {&piece, 1}, flags, envelope);
                            // Only the first piece opens the connection.
                            flags &= moved > 0 ? ~MSG_FASTOPEN : ~0;
                            return moved;
                          });
}

Result exchangeImmediately(const Caller &caller, const OpenFile &socket, Direction direction,
                           std::span<const Range> ranges, int flags) {
  // Another thread may make the socket blocking at any time.
  flags |= MSG_DONTWAIT;
  const bool sends = direction == Direction::In;
  if (ranges.size() == 1) {
    const iovec bytes = check(caller.thread, direction, ranges.front());
    return caller.retry([&] {
      return hostCall(sends ? SYS_sendto : SYS_recvfrom, socket.host, bytes.iov_base, bytes.iov_len,
                      flags, nullptr, nullptr);
    });
  }
  std::vector<iovec> vectors = checkAll(caller.thread, direction, ranges);
  msghdr header{};
  header.msg_iov = vectors.data();
  header.msg_iovlen = vectors.size();
  return caller.retry(
      [&] { return hostCall(sends ? SYS_sendmsg : SYS_recvmsg, socket.host, &header, flags); });
}

} // namespace cheri::kernel
