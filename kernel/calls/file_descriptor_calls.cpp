// Reading, writing, copying and closing file descriptors.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/statfs.h>

#include "gate/broken_pipe.h"
#include "gate/messages.h"
#include "gate/shrinking.h"

namespace cheri::kernel {
namespace {

/// The offset that means the file's own position.
constexpr off_t kHere = -1;

template <Direction kDirection> Result moveOne(int host, iovec bytes, off_t offset) {
  constexpr bool kReads = kDirection == Direction::Out;
  if (offset == kHere)
    return hostCall(kReads ? SYS_read : SYS_write, host, bytes.iov_base, bytes.iov_len);
  return hostCall(kReads ? SYS_pread64 : SYS_pwrite64, host, bytes.iov_base, bytes.iov_len, offset);
}

template <Direction kDirection>
[[gnu::noinline]] Result moveIndirectly(Caller &caller, const OpenFile &file,
                                        std::span<const Range> ranges, off_t offset) {
  constexpr bool kReads = kDirection == Direction::Out;
  // Unlike `read`, an empty `recv` would take a datagram.
  if (file.isNonBlockingSocket && offset == kHere && sizeOf(ranges) != 0)
    return exchangeImmediately(caller, file, kDirection, ranges,
                               kReads || caller.isProgram() ? 0 : MSG_NOSIGNAL);
  if (file.mayBlock) {
    const Pieces pieces = kReads || offset != kHere ? Pieces::One : Pieces::All;
    return transferBlocking(caller, file.host, kDirection, ranges, pieces, [&](iovec piece) {
      const auto call = [&] { return moveOne<kDirection>(file.host, piece, offset); };
      return kReads ? call() : withoutBrokenPipeSignal(caller, file, piece.iov_len, call);
    });
  }
  const std::vector<iovec> vectors = checkAll(caller.thread, kDirection, ranges);
  return caller.retry([&] {
    return hostCall(kReads ? SYS_preadv2 : SYS_pwritev2, file.host, vectors.data(), vectors.size(),
                    offset, 0L, 0);
  });
}

template <Direction kDirection>
[[gnu::always_inline]] inline Result moveBytes(Caller &caller, const OpenFile &file,
                                               std::span<const Range> ranges, off_t offset) {
  if (file.mayBlock || ranges.size() != 1)
    return moveIndirectly<kDirection>(caller, file, ranges, offset);
  const iovec bytes = check(caller.thread, kDirection, ranges.front());
  return caller.retry([&] { return moveOne<kDirection>(file.host, bytes, offset); });
}

template <template <Direction> typename Data>
Result read(Caller &caller, const OwnFile &file, const Data<Direction::Out> &into) {
  return moveBytes<Direction::Out>(caller, *file.open, into.ranges(), kHere);
}

template <template <Direction> typename Data>
Result write(Caller &caller, const AnyFile &file, const Data<Direction::In> &from) {
  return moveBytes<Direction::In>(caller, *file.open, from.ranges(), kHere);
}

template <template <Direction> typename Data, Direction kDirection>
Result moveAt(Caller &caller, const OwnFile &file, const Data<kDirection> &data, off_t offset) {
  return offset < 0 ? -EINVAL : moveBytes<kDirection>(caller, *file.open, data.ranges(), offset);
}

Result readFolder(Caller & /*caller*/, const OwnFile &folder, const OutBytes &into) {
  return hostCall(SYS_getdents64, folder.host(), into.data(), into.size());
}

/// A call on a file descriptor whose other arguments are numbers.
template <long kNumber, typename... Numbers>
Result onFile(Caller &caller, const OwnFile &file, Numbers... numbers) {
  return caller.retry([&] { return hostCall(kNumber, file.host(), numbers...); });
}

Result resize(Caller &caller, const OwnFile &file, off_t size) {
  prepareToShrink(caller, file.host(), size);
  return onFile<SYS_ftruncate>(caller, file, size);
}

Result allocate(Caller &caller, const OwnFile &file, int mode, off_t offset, off_t size) {
  if ((mode & FALLOC_FL_COLLAPSE_RANGE) != 0)
    prepareToShrink(caller, file.host(), offset);
  return onFile<SYS_fallocate>(caller, file, mode, offset, size);
}

template <long kNumber, typename Status>
Result statusOf(Caller & /*caller*/, const AnyFile &file, Out<Status> status) {
  return status.fill([&](Status *into) { return hostCall(kNumber, file.host(), into); });
}

Result synchroniseAll(Caller &caller) { return caller.blockingCall(SYS_sync); }

Result close(Caller &caller, int number) {
  caller.fileDescriptors().close(number);
  return 0;
}

Result duplicate(Caller &caller, const AnyFile &file) { return caller.install(file.open, false); }

Result duplicateWithFlags(Caller &caller, const AnyFile &file, int number, int flags) {
  if (number == file.number || (flags & ~O_CLOEXEC) != 0)
    return -EINVAL;
  caller.fileDescriptors().put(number, file.open, flags != 0);
  return number;
}

Result duplicateTo(Caller &caller, const AnyFile &file, int number) {
  return number == file.number ? number : duplicateWithFlags(caller, file, number, 0);
}

Result pipeWithFlags(Caller &caller, Out<std::array<int, 2>> ends, int flags) {
  if ((flags & ~(O_CLOEXEC | O_NONBLOCK)) != 0)
    return -EINVAL;
  std::array<int, 2> hosts{};
  orThrow(hostCall(SYS_pipe2, hosts.data(), flags | O_CLOEXEC));
  ends.store(caller.installPair(hosts, (flags & O_CLOEXEC) != 0));
  return 0;
}

Result pipe(Caller &caller, Out<std::array<int, 2>> ends) { return pipeWithFlags(caller, ends, 0); }

Result eventCounter(Caller &caller, unsigned count, int flags) {
  return caller.install(HostFile(hostCall(SYS_eventfd2, count, flags | EFD_CLOEXEC)), Right::Use,
                        (flags & EFD_CLOEXEC) != 0);
}

template <Direction kDirection> using Buffer = Bytes<kDirection>;

using enum Admission;
constexpr std::array kRows{
    row<read<Buffer>>(SYS_read, ReadFileDescriptor),
    row<read<Vectors>>(SYS_readv, ReadFileDescriptor),
    row<moveAt<Buffer, Direction::Out>>(SYS_pread64, ReadFileDescriptor),
    row<moveAt<Vectors, Direction::Out>>(SYS_preadv, ReadFileDescriptor),
    row<readFolder>(SYS_getdents64, ReadFileDescriptor),
    row<write<Buffer>>(SYS_write, WriteFileDescriptor),
    row<write<Vectors>>(SYS_writev, WriteFileDescriptor),
    row<moveAt<Buffer, Direction::In>>(SYS_pwrite64, WriteFileDescriptor),
    row<moveAt<Vectors, Direction::In>>(SYS_pwritev, WriteFileDescriptor),
    row<resize>(SYS_ftruncate, WriteFileDescriptor),
    row<allocate>(SYS_fallocate, WriteFileDescriptor),
    row<onFile<SYS_lseek, off_t, int>>(SYS_lseek, Syscall),
    row<onFile<SYS_fsync>>(SYS_fsync, Syscall),
    row<onFile<SYS_fdatasync>>(SYS_fdatasync, Syscall),
    row<onFile<SYS_syncfs>>(SYS_syncfs, Syscall),
    row<synchroniseAll>(SYS_sync, Syscall),
    row<onFile<SYS_fadvise64, off_t, off_t, int>>(SYS_fadvise64, Syscall),
    row<onFile<SYS_fchdir>>(SYS_fchdir, ProgramOnly),
    row<statusOf<SYS_fstat, struct stat>>(SYS_fstat, Syscall),
    row<statusOf<SYS_fstatfs, struct statfs>>(SYS_fstatfs, Syscall),
    row<close>(SYS_close, Free),
    row<duplicate>(SYS_dup, Syscall),
    row<duplicateTo>(SYS_dup2, Syscall),
    row<duplicateWithFlags>(SYS_dup3, Syscall),
    row<pipe>(SYS_pipe, Syscall),
    row<pipeWithFlags>(SYS_pipe2, Syscall),
    row<eventCounter>(SYS_eventfd2, Syscall),
};

} // namespace

std::span<const Row> fileDescriptorCalls() { return kRows; }

} // namespace cheri::kernel
