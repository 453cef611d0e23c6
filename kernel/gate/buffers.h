// Parameters that carry bytes, and how those bytes reach the host's calls.
#pragma once

#include <sys/uio.h>

#include <functional>
#include <span>
#include <vector>

#include "gate/interface.h"

namespace cheri::kernel {

enum class Direction : bool { In, Out };

struct Range {
  Pointer start;
  uint64_t size;
};

/// Faults unless the guest may read the range, or for `Direction::Out` write it.
inline iovec check(const Thread &thread, Direction direction, Range range) {
  const std::span<const std::byte> bytes = direction == Direction::In
                                               ? thread.readable(range.start, range.size)
                                               : thread.writable(range.start, range.size);
  return {.iov_base = const_cast<std::byte *>(bytes.data()), .iov_len = bytes.size()};
}

std::vector<iovec> checkAll(const Thread &thread, Direction direction,
                            std::span<const Range> ranges);

uint64_t sizeOf(std::span<const Range> ranges);

/// Loads a pointer from a structure. Java may have filled that in, as Netty does its `iovec`s, so a
/// bare address gets what a cast in the sandbox would give it.
Pointer loadBufferPointer(Thread &thread, Pointer from);

/// A pointer, then a count of bytes.
template <Direction kDirection, typename Count = uint64_t>
class Bytes : public Takes<uint64_t, Count> {
public:
  Bytes(Caller &caller, const Word *words)
      : thread_(&caller.thread),
        range_{Pointer(words[0]), static_cast<uint64_t>(static_cast<Count>(words[1].value))} {
    check(*thread_, kDirection, range_);
  }

  [[nodiscard]] uint64_t size() const { return range_.size; }
  [[nodiscard]] std::span<const Range> ranges() const { return {&range_, 1}; }
  /// The guest's own memory, for a host call that does not wait.
  [[nodiscard]] void *data() const { return check(*thread_, kDirection, range_).iov_base; }

private:
  Thread *thread_;
  Range range_;
};

using InBytes = Bytes<Direction::In>;
using OutBytes = Bytes<Direction::Out>;

/// Copies an array of `iovec`, and checks each of its ranges.
std::vector<Range> loadVectors(Thread &thread, Direction direction, Pointer array, uint64_t count);

/// A pointer to an array of `iovec`, then their count.
template <Direction kDirection> class Vectors : public Takes<uint64_t, int> {
public:
  Vectors(Caller &caller, const Word *words)
      : ranges_(loadVectors(caller.thread, kDirection, Pointer(words[0]),
                            static_cast<int>(words[1].value))) {}

  [[nodiscard]] std::span<const Range> ranges() const { return ranges_; }

private:
  std::vector<Range> ranges_;
};

/// Whether a transfer goes on after a piece has been moved whole.
enum class Pieces : bool { One, All };

/// Moves bytes with a call on `host` that may wait. They pass through a buffer of the host's, in
/// pieces larger than any datagram, so that no sweep is held up meanwhile.
Result transferBlocking(const Caller &caller, int host, Direction direction,
                        std::span<const Range> ranges, Pieces pieces,
                        const std::function<Result(iovec piece)> &call);

} // namespace cheri::kernel
