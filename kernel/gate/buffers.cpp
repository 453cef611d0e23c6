#include "gate/buffers.h"

#include <algorithm>
#include <cstring>

#include "gate/socket_wait.h"

namespace cheri::kernel {
namespace {

constexpr uint64_t kPieceSize = uint64_t{1} << 20;

/// Copies `piece` from or to the ranges, starting `offset` bytes into them.
void copyPiece(const Thread &thread, Direction direction, std::span<const Range> ranges,
               uint64_t offset, std::span<std::byte> piece) {
  for (const Range &range : ranges) {
    const uint64_t skipped = std::min(offset, range.size);
    const uint64_t size = std::min(range.size - skipped, piece.size());
    offset -= skipped;
    if (size == 0)
      continue;
    void *guest = check(thread, direction, {.start = range.start + skipped, .size = size}).iov_base;
    if (direction == Direction::In)
      std::memcpy(piece.data(), guest, size);
    else
      std::memcpy(guest, piece.data(), size);
    piece = piece.subspan(size);
  }
}

} // namespace

std::vector<iovec> checkAll(const Thread &thread, Direction direction,
                            std::span<const Range> ranges) {
  std::vector<iovec> vectors;
  vectors.reserve(ranges.size());
  for (const Range &range : ranges)
    vectors.push_back(check(thread, direction, range));
  return vectors;
}

uint64_t sizeOf(std::span<const Range> ranges) {
  uint64_t total = 0;
  for (const Range &range : ranges)
    total += range.size;
  return total;
}

Pointer loadBufferPointer(Thread &thread, Pointer from) {
  const Pointer loaded = thread.loadCapability(from);
  const bool isBare = loaded.isExactly(Pointer(integer(loaded.address())));
  return isBare ? thread.castHandle(loaded.address()) : loaded;
}

std::vector<Range> loadVectors(Thread &thread, Direction direction, Pointer array, uint64_t count) {
  if (count > IOV_MAX)
    throw Errno{EINVAL};
  std::vector<Range> ranges(count);
  for (Range &range : ranges) {
    range = {.start = loadBufferPointer(thread, array + offsetof(iovec, iov_base)),
             .size = thread.load<uint64_t>(array + offsetof(iovec, iov_len))};
    check(thread, direction, range);
    array = array + sizeof(iovec);
  }
  return ranges;
}

Result transferBlocking(const Caller &caller, int host, Direction direction,
                        std::span<const Range> ranges, Pieces pieces,
                        const std::function<Result(iovec piece)> &call) {
  const uint64_t total = sizeOf(ranges);
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(std::min(total, kPieceSize));

  for (uint64_t done = 0;;) {
    const std::span<std::byte> piece(buffer.get(), std::min(total - done, kPieceSize));
    if (direction == Direction::In)
      copyPiece(caller.thread, direction, ranges, done, piece);
    const Result moved = blockOn(caller, host, direction, [&] {
      return call({.iov_base = piece.data(), .iov_len = piece.size()});
    });
    if (moved < 0)
      return done > 0 ? static_cast<Result>(done) : moved;
    // With MSG_TRUNC, the count can be more than there was room for.
    if (direction == Direction::Out)
      copyPiece(caller.thread, direction, ranges, done,
                piece.first(std::min<uint64_t>(moved, piece.size())));
    done += moved;
    if (pieces == Pieces::One || static_cast<uint64_t>(moved) < piece.size() || done >= total)
      return static_cast<Result>(done);
    // A file that never waits is never interrupted.
    caller.thread.checkStop();
  }
}

} // namespace cheri::kernel
