// Moving bytes from one file descriptor to another. They never pass through the guest's memory.

#include "gate/broken_pipe.h"
#include "gate/socket_wait.h"

namespace cheri::kernel {
namespace {

/// A pointer to a position in a file, or null for the file's own.
class Offset : public Takes<uint64_t> {
public:
  Offset(Caller &caller, const Word *words) : guest_(caller, words) {}

  [[nodiscard]] std::optional<off_t> load() const {
    return guest_ ? std::optional(guest_->value) : std::nullopt;
  }
  void store(std::optional<off_t> position) const {
    if (guest_ && position)
      guest_->store(*position);
  }

private:
  Nullable<InOut<off_t>> guest_;
};

off_t *pointerTo(std::optional<off_t> &position) { return position ? &*position : nullptr; }

template <typename Attempt>
Result transfer(Caller &caller, const OpenFile &to, const OpenFile &from, uint64_t count,
                const Attempt &call) {
  caller.demand(Admission::ReadFileDescriptor);
  if (!to.mayBlock && !from.mayBlock)
    return caller.retry(call);
  const auto quietly = [&] { return withoutBrokenPipeSignal(caller, to, count, call); };
  return S_ISSOCK(from.type) ? blockOn(caller, from.host, Direction::Out, quietly)
                             : blockOn(caller, to.host, Direction::In, quietly);
}

Result sendFile(Caller &caller, const AnyFile &to, const OwnFile &from, const Offset &offset,
                uint64_t count) {
  std::optional<off_t> position = offset.load();
  const Result sent = transfer(caller, *to.open, *from.open, count, [&] {
    return hostCall(SYS_sendfile, to.host(), from.host(), pointerTo(position), count);
  });
  offset.store(position);
  return sent;
}

Result splice(Caller &caller, const OwnFile &from, const Offset &fromOffset, const OwnFile &to,
              const Offset &toOffset, uint64_t count, unsigned flags) {
  std::optional<off_t> source = fromOffset.load();
  std::optional<off_t> target = toOffset.load();
  const Result moved = transfer(caller, *to.open, *from.open, count, [&] {
    return hostCall(SYS_splice, from.host(), pointerTo(source), to.host(), pointerTo(target), count,
                    flags);
  });
  fromOffset.store(source);
  toOffset.store(target);
  return moved;
}

using enum Admission;
constexpr std::array kRows{
    row<sendFile>(SYS_sendfile, WriteFileDescriptor),
    row<splice>(SYS_splice, WriteFileDescriptor),
};

} // namespace

std::span<const Row> transferCalls() { return kRows; }

} // namespace cheri::kernel
