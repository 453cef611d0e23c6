// Sending and receiving on sockets, one message or several at a time.

#include <fcntl.h>

#include "gate/deadline.h"
#include "gate/messages.h"
#include "gate/socket_wait.h"

namespace cheri::kernel {
namespace {

constexpr Direction kSend = Direction::In;
constexpr Direction kReceive = Direction::Out;

Result sendTo(Caller &caller, const OwnFile &socket, const InBytes &from, int flags,
              const Nullable<InAddress> &peer) {
  checkFlags(kSend, flags);
  if (!peer && isImmediate(*socket.open, flags))
    return exchangeImmediately(caller, *socket.open, kSend, from.ranges(), flags | MSG_NOSIGNAL);
  Envelope envelope;
  envelope.peer = peer ? Address(*peer) : Address();
  return send(caller, socket, from.ranges(), flags, std::move(envelope));
}

Result sendMessage(Caller &caller, const OwnFile &socket, Opaque header, int flags) {
  const Message message(caller.thread, kSend, header.pointer);
  return send(caller, socket, message.ranges(), flags, message.toSend(caller.thread));
}

Result receiveFrom(Caller &caller, const OwnFile &socket, const OutBytes &into, int flags,
                   const Nullable<OutAddress> &peer) {
  checkFlags(kReceive, flags);
  if (!peer && isImmediate(*socket.open, flags))
    return exchangeImmediately(caller, *socket.open, kReceive, into.ranges(), flags);
  Envelope envelope;
  const Result size =
      orThrow(exchange(caller, *socket.open, kReceive, into.ranges(), flags, envelope));
  if (peer)
    peer->store(envelope.peer);
  return size;
}

Result receiveMessage(Caller &caller, const OwnFile &socket, Opaque header, int flags) {
  checkFlags(kReceive, flags);
  const Message message(caller.thread, kReceive, header.pointer);
  Envelope envelope = message.toReceive(*socket.open);
  const Result size =
      orThrow(exchange(caller, *socket.open, kReceive, message.ranges(), flags, envelope));
  message.store(caller.thread, envelope);
  return size;
}

/// A pointer to an array of `mmsghdr`, then their count.
class Batch : public Takes<uint64_t, unsigned> {
public:
  Batch(Caller &caller, const Word *words)
      : start_(words[0]), count_(std::min<unsigned>(words[1].value, UIO_MAXIOV)) {
    std::ignore = caller.thread.writable(start_, count_ * sizeof(mmsghdr));
  }

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] Pointer at(size_t index) const { return start_ + (index * sizeof(mmsghdr)); }
  void storeLength(const Thread &thread, size_t index, Result length) const {
    thread.store(at(index) + offsetof(mmsghdr, msg_len), static_cast<unsigned>(length));
  }

private:
  Pointer start_;
  size_t count_;
};

struct Entry {
  Message message;
  Envelope envelope;
  std::vector<iovec> vectors;
};

/// Copies the messages from `first` on. As on Linux, an error only ends the batch early, unless it
/// comes first. So does a limit on the host's memory for the copies.
std::vector<Entry> load(Caller &caller, const OpenFile &socket, Direction direction,
                        const Batch &batch, size_t first) {
  constexpr size_t kMostRanges = size_t{16} * IOV_MAX;
  std::vector<Entry> entries;
  try {
    for (size_t index = first, ranges = 0; index < batch.size() && ranges < kMostRanges; ++index) {
      Message message(caller.thread, direction, batch.at(index));
      Envelope envelope =
          direction == kSend ? message.toSend(caller.thread) : message.toReceive(socket);
      if (envelope.peer.size != 0)
        demandConnect(caller, envelope.peer);
      ranges += message.ranges().size();
      entries.push_back({std::move(message), std::move(envelope), {}});
    }
  } catch (const Errno &) {
    if (entries.empty())
      throw;
  }
  return entries;
}

/// Moves the messages from `first` on, with one call of the host's that does not wait.
Result exchangeBatch(Caller &caller, const OpenFile &socket, Direction direction,
                     const Batch &batch, size_t first, int flags) {
  // Checking a peer may wait, so no span is taken until all are checked.
  std::vector<Entry> entries = load(caller, socket, direction, batch, first);
  std::vector<mmsghdr> headers;
  headers.reserve(entries.size());
  for (Entry &entry : entries) {
    entry.vectors = checkAll(caller.thread, direction, entry.message.ranges());
    headers.push_back({.msg_hdr = entry.envelope.header(direction, entry.vectors), .msg_len = 0});
  }
  const Result count = caller.retry([&] {
    return hostCall(direction == kSend ? SYS_sendmmsg : SYS_recvmmsg, socket.host, headers.data(),
                    headers.size(), flags | MSG_DONTWAIT, nullptr);
  });
  for (Result index = 0; index < count; ++index) {
    if (direction == kReceive) {
      entries[index].envelope.noteReceived(headers[index].msg_hdr);
      entries[index].message.store(caller.thread, entries[index].envelope);
    }
    batch.storeLength(caller.thread, first + index, headers[index].msg_len);
  }
  return count;
}

/// Java can change the flags of a socket that it has delegated, so this asks Linux.
bool waits(const OpenFile &socket, int flags) {
  return !isImmediate(socket, flags) &&
         (orThrow(hostCall(SYS_fcntl, socket.host, F_GETFL)) & O_NONBLOCK) == 0;
}

Result sendBatch(Caller &caller, const OwnFile &socket, Batch batch, int flags) {
  checkFlags(kSend, flags);
  if (batch.size() == 0 || !waits(*socket.open, flags))
    return exchangeBatch(caller, *socket.open, kSend, batch, 0, flags | MSG_NOSIGNAL);
  size_t done = 0;
  try {
    for (bool isWhole = true; isWhole && done < batch.size(); ++done) {
      const Message message(caller.thread, kSend, batch.at(done));
      const Result sent =
          orThrow(send(caller, socket, message.ranges(), flags, message.toSend(caller.thread)));
      batch.storeLength(caller.thread, done, sent);
      isWhole = static_cast<uint64_t>(sent) == sizeOf(message.ranges());
    }
  } catch (const Errno &) {
    if (done == 0)
      throw;
  }
  return static_cast<Result>(done);
}

/// As on Linux, the timeout is only looked at after a message has arrived.
Result receiveBatch(Caller &caller, const OwnFile &socket, Batch batch, int allFlags,
                    const Nullable<InOut<timespec>> &time) {
  const int flags = allFlags & ~MSG_WAITFORONE;
  checkFlags(kReceive, flags);
  const Nanoseconds deadline = time ? now() + toDuration(time->value) : Nanoseconds::max();
  size_t done = 0;
  if (batch.size() == 0 || !waits(*socket.open, flags)) {
    done = orThrow(exchangeBatch(caller, *socket.open, kReceive, batch, 0, flags));
  } else {
    const Word first = batch.at(0).word();
    batch.storeLength(caller.thread, done++,
                      receiveMessage(caller, socket, Opaque(caller, &first), flags));
    // Polling leaves an error on the socket, where the next call will find it.
    while (done < batch.size() && now() < deadline &&
           awaitInput(caller, socket.host(), (allFlags & MSG_WAITFORONE) == 0)) {
      const Result more = exchangeBatch(caller, *socket.open, kReceive, batch, done, flags);
      if (more < 0)
        break;
      done += more;
    }
  }
  if (time && done != 0)
    time->store(toTimespec(timeUntil(deadline)));
  return static_cast<Result>(done);
}

using enum Admission;
constexpr std::array kRows{
    row<sendTo>(SYS_sendto, WriteFileDescriptor),
    row<sendMessage>(SYS_sendmsg, WriteFileDescriptor),
    row<sendBatch>(SYS_sendmmsg, WriteFileDescriptor),
    row<receiveFrom>(SYS_recvfrom, ReadFileDescriptor),
    row<receiveMessage>(SYS_recvmsg, ReadFileDescriptor),
    row<receiveBatch>(SYS_recvmmsg, ReadFileDescriptor),
};

} // namespace

std::span<const Row> messageCalls() { return kRows; }

} // namespace cheri::kernel
