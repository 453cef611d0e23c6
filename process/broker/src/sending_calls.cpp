// Calls that send bytes, and whose destination the filter cannot see or must not allow.

#include <sys/socket.h>
#include <sys/uio.h>

#include <climits>

#include "src/handlers.h"

namespace cheri::process {
namespace {

/// Larger than any datagram.
constexpr size_t kPieceSize = size_t{1} << 20;

std::vector<iovec> readVectors(const BrokerCall &call, uint64_t address, uint64_t count,
                               int error) {
  if (count > IOV_MAX)
    throw Errno{error};
  std::vector<iovec> vectors(count);
  call.read(address, std::as_writable_bytes(std::span(vectors)));
  return vectors;
}

/// Copies the helper's bytes piece by piece, and has `send` send each until it takes less.
Result sendInPieces(const BrokerCall &call, std::vector<iovec> vectors,
                    const std::function<Result(std::span<std::byte>)> &send) {
  uint64_t total = 0;
  for (const iovec &vector : vectors) {
    if (vector.iov_len > SSIZE_MAX)
      throw Errno{EINVAL};
    total = std::min<uint64_t>(total + vector.iov_len, INT_MAX);
  }
  std::vector<std::byte> buffer(std::min(total, kPieceSize));
  auto next = vectors.begin();
  for (uint64_t done = 0;;) {
    const std::span piece = std::span(buffer).first(std::min(total - done, kPieceSize));
    Result sent = 0;
    try {
      for (std::span room = piece; !room.empty(); next += next->iov_len == 0 ? 1 : 0) {
        const size_t size = std::min(next->iov_len, room.size());
        const auto address = reinterpret_cast<uint64_t>(next->iov_base);
        call.read(address, room.first(size));
        *next = {.iov_base = reinterpret_cast<void *>(address + size),
                 .iov_len = next->iov_len - size};
        room = room.subspan(size);
      }
      sent = orThrow(send(piece));
    } catch (const Errno &) {
      if (done == 0)
        throw;
    }
    done += sent;
    if (sent < std::ssize(piece) || done == total)
      return static_cast<Result>(done);
  }
}

Result sendWithAddress(BrokerCall &call, std::vector<iovec> vectors, uint64_t flags,
                       uint64_t address, socklen_t size, std::span<const std::byte> control = {}) {
  sockaddr_storage storage{};
  if (address != 0 && size > sizeof storage)
    return -EINVAL;
  const std::span peer =
      std::as_writable_bytes(std::span(&storage, 1)).first(address != 0 ? size : 0);
  call.read(address, peer);
  return sendInPieces(call, std::move(vectors), [&](std::span<std::byte> piece) {
    return call.send(call.number(0), piece, static_cast<int>(flags), peer, control);
  });
}

struct Sent {
  Result size;
  bool isWhole;
};

Sent sendHeader(BrokerCall &call, uint64_t address, uint64_t flags) {
  const auto header = call.read<msghdr>(address);
  // The gate refuses what is this long, so the rest need not be read.
  constexpr size_t kMostControl = 256;
  std::vector<std::byte> control(std::min(header.msg_controllen, kMostControl));
  call.read(reinterpret_cast<uint64_t>(header.msg_control), control);
  const std::vector<iovec> vectors =
      readVectors(call, reinterpret_cast<uint64_t>(header.msg_iov), header.msg_iovlen, EMSGSIZE);
  const Result size =
      orThrow(sendWithAddress(call, vectors, flags, reinterpret_cast<uint64_t>(header.msg_name),
                              header.msg_namelen, control));
  uint64_t total = 0;
  for (const iovec &vector : vectors)
    total += vector.iov_len;
  return {.size = size, .isWhole = static_cast<uint64_t>(size) == total};
}

std::vector<iovec> oneVector(const BrokerCall &call) {
  return {{.iov_base = reinterpret_cast<void *>(call.word(1)), .iov_len = call.word(2)}};
}

} // namespace

Result sendTo(BrokerCall &call) {
  return sendWithAddress(call, oneVector(call), call.word(3), call.word(4), call.word(5));
}

Result sendMessage(BrokerCall &call) { return sendHeader(call, call.word(1), call.word(2)).size; }

Result sendMessages(BrokerCall &call) {
  const uint32_t count = std::min<uint32_t>(call.word(2), IOV_MAX);
  for (uint32_t done = 0; done < count; ++done) {
    const uint64_t entry = call.word(1) + done * sizeof(mmsghdr);
    try {
      const Sent sent = sendHeader(call, entry, call.word(3));
      const auto size = static_cast<unsigned>(sent.size);
      call.write(entry + offsetof(mmsghdr, msg_len), std::as_bytes(std::span(&size, 1)));
      if (!sent.isWhole)
        return done + 1;
    } catch (const Errno &) {
      if (done == 0)
        throw;
      return done;
    }
  }
  return count;
}

Answer writeStandardStream(BrokerCall &call) {
  const std::optional<struct stat> status = call.helper.proc.statusOf(call.number(0));
  const std::optional<int> stream = status ? call.helper.relay.streamOf(*status) : std::nullopt;
  // The helper has put a file of its own there, and may write to any of those.
  if (!stream)
    return kLetThrough;
  return sendInPieces(
      call,
      call.notification.number == SYS_write ? oneVector(call)
                                            : readVectors(call, call.word(1), call.word(2), EINVAL),
      [&](std::span<std::byte> piece) {
        return call.runOnStandardStreams(
            SYS_write, {{{static_cast<uint64_t>(*stream)}, {.memory = piece}, {piece.size()}}});
      });
}

} // namespace cheri::process
