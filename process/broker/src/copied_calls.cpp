// Calls with a path or an address. Each argument is copied once, and the gate's own row decides on
// the copies and makes the call. Linux never sees the helper's pointers.

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/time.h>
#include <utime.h>

#include <climits>

#include "src/handlers.h"

namespace cheri::process {
namespace {

using Arguments = kernel::RemoteCall::Arguments;

/// Linux 6.6 added it, so older headers lack its number.
constexpr uint32_t kFchmodat2 = 452;

/// One letter for each argument:
///
///   n  a number
///   s  a string, or S if it may be null
///   I  `size` bytes that are read, or null
///   o  `size` bytes that are written
///   b  bytes that are written: the next argument is the room, and the result their count
///   a  an address or an option, whose size is the next argument
///   A  room for an address, or null; the next argument, written -, points to its size
struct Shape {
  uint32_t call;
  std::string_view letters;
  size_t size = 0;
};

constexpr auto kShapes = std::to_array<Shape>({
    {SYS_open, "snn"},
    {SYS_openat, "nsnn"},
    {SYS_creat, "sn"},
    {SYS_stat, "so", sizeof(struct stat)},
    {SYS_lstat, "so", sizeof(struct stat)},
    {SYS_newfstatat, "nson", sizeof(struct stat)},
    {SYS_statx, "nsnno", sizeof(struct statx)},
    {SYS_statfs, "so", sizeof(struct statfs)},
    {SYS_access, "sn"},
    {SYS_faccessat, "nsn"},
    {SYS_faccessat2, "nsnn"},
    {SYS_readlink, "sbn"},
    {SYS_readlinkat, "nsbn"},
    {SYS_truncate, "sn"},
    {SYS_chmod, "sn"},
    {SYS_fchmodat, "nsn"},
    {kFchmodat2, "nsnn"},
    {SYS_chown, "snn"},
    {SYS_lchown, "snn"},
    {SYS_fchownat, "nsnnn"},
    {SYS_utimensat, "nSIn", 2 * sizeof(timespec)},
    {SYS_mkdir, "sn"},
    {SYS_mkdirat, "nsn"},
    {SYS_mknod, "sn"},
    {SYS_mknodat, "nsn"},
    {SYS_symlink, "ss"},
    {SYS_symlinkat, "sns"},
    {SYS_unlink, "s"},
    {SYS_unlinkat, "nsn"},
    {SYS_rmdir, "s"},
    {SYS_rename, "ss"},
    {SYS_renameat, "nsns"},
    {SYS_renameat2, "nsnsn"},
    {SYS_link, "ss"},
    {SYS_linkat, "nsnsn"},
    {SYS_umask, "n"},
    {SYS_socket, "nnn"},
    {SYS_connect, "nan"},
    {SYS_bind, "nan"},
    {SYS_listen, "nn"},
    {SYS_accept, "nA-"},
    {SYS_accept4, "nA-n"},
    {SYS_setsockopt, "nnnan"},
});

kernel::RemoteCall::Argument withEnd(std::string &text) {
  return {.memory = std::as_writable_bytes(std::span(text.data(), text.size() + 1))};
}

class Copies {
public:
  Copies(BrokerCall &call, const Shape &shape) : call_(call), shape_(shape) {
    // What the row takes for a pointer must be a copy, or null.
    for (size_t index = 0; index < shape.letters.size(); ++index)
      if (shape.letters[index] == 'n')
        arguments_[index].number = call.word(index);
    for (size_t index = 0; index < shape.letters.size(); ++index)
      copyIn(index, call.word(index));
  }

  [[nodiscard]] const Arguments &arguments() const { return arguments_; }
  [[nodiscard]] const std::string &text(size_t index) const { return bytes_[index]; }

  void copyOut(Result result) const {
    for (size_t index = 0; index < shape_.letters.size(); ++index) {
      const std::span<std::byte> memory = arguments_[index].memory;
      const char letter = shape_.letters[index];
      if (letter == 'o') {
        call_.write(call_.word(index), memory);
      } else if (letter == 'b') {
        call_.write(call_.word(index), memory.first(std::min<size_t>(result, memory.size())));
      } else if (letter == 'A' && !memory.empty()) {
        call_.write(call_.word(index), memory.first(std::min(room_, addressSize_)));
        call_.write(call_.word(index + 1), arguments_[index + 1].memory);
      }
    }
  }

private:
  std::span<std::byte> makeRoom(size_t index, size_t size) {
    bytes_[index].resize(size);
    return arguments_[index].memory = std::as_writable_bytes(std::span(bytes_[index]));
  }

  /// Linux takes a size as an `int`.
  static size_t sizeFrom(int given, int least) {
    if (given < least)
      throw Errno{EINVAL};
    return given;
  }

  void copyIn(size_t index, uint64_t address) {
    const char letter = shape_.letters[index];
    if (address == 0 && letter >= 'A' && letter <= 'Z')
      return;
    if (letter == 's' || letter == 'S') {
      bytes_[index] = call_.readString(address);
      arguments_[index] = withEnd(bytes_[index]);
    } else if (letter == 'I') {
      call_.read(address, makeRoom(index, shape_.size));
    } else if (letter == 'o') {
      makeRoom(index, shape_.size);
    } else if (letter == 'b' || letter == 'a') {
      // No link, address or option that the gate knows is longer.
      const size_t size =
          std::min<size_t>(sizeFrom(call_.number(index + 1), letter == 'b' ? 1 : 0), PATH_MAX);
      arguments_[index + 1].number = size;
      makeRoom(index, size);
      if (letter == 'a')
        call_.read(address, arguments_[index].memory);
    } else if (letter == 'A') {
      room_ = addressSize_ = std::min(sizeFrom(call_.read<int>(call_.word(index + 1)), 0),
                                      makeRoom(index, sizeof(sockaddr_storage)).size());
      arguments_[index + 1].memory = std::as_writable_bytes(std::span(&addressSize_, 1));
    }
  }

  BrokerCall &call_;
  const Shape &shape_;
  std::array<std::string, 6> bytes_;
  Arguments arguments_{};
  socklen_t room_ = 0;
  socklen_t addressSize_ = 0;
};

/// The library may have been deleted or changed since the host checked it.
std::optional<Result> openLibrary(BrokerCall &call, const Copies &copies) {
  const uint32_t number = call.notification.number;
  if (number != SYS_open && number != SYS_openat)
    return std::nullopt;
  const size_t path = number == SYS_open ? 0 : 1;
  const int flags = call.number(path + 1);
  const auto library = call.helper.libraries.find(copies.text(path));
  if (library == call.helper.libraries.end() ||
      (flags & ~(O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) != O_RDONLY)
    return std::nullopt;
  const std::string link = kernel::magicLink(library->second.number());
  return call.install(HostFile(hostCall(SYS_open, link.c_str(), O_RDONLY | O_CLOEXEC)),
                      (flags & O_CLOEXEC) != 0);
}

} // namespace

std::vector<uint32_t> copiedCalls() {
  std::vector<uint32_t> calls(kShapes.size());
  std::ranges::transform(kShapes, calls.begin(), &Shape::call);
  return calls;
}

Result runOnCopies(BrokerCall &call) {
  const auto *shape = std::ranges::find(kShapes, call.notification.number, &Shape::call);
  if (shape == kShapes.end())
    return -ENOSYS;
  // The row writes into it.
  Copies copies(call, *shape);
  if (const std::optional<Result> opened = openLibrary(call, copies))
    return *opened;
  const Result result = call.run(shape->call, copies.arguments());
  if (result >= 0)
    copies.copyOut(result);
  return result;
}

Result changeFile(BrokerCall &call) {
  // With `AT_FDCWD`, the general forms would change the working directory.
  if (call.number(0) < 0)
    return -EBADF;
  std::string none;
  if (call.notification.number == SYS_fchmod)
    return call.run(kFchmodat2, {{{call.word(0)}, withEnd(none), {call.word(1)}, {AT_EMPTY_PATH}}});
  return call.run(
      SYS_fchownat,
      {{{call.word(0)}, withEnd(none), {call.word(1)}, {call.word(2)}, {AT_EMPTY_PATH}}});
}

Result changeTimes(BrokerCall &call) {
  constexpr long kMillion = 1'000'000;
  const size_t first = call.notification.number == SYS_futimesat ? 1 : 0;
  Arguments arguments{{{first == 1 ? call.word(0) : static_cast<uint64_t>(AT_FDCWD)}}};
  std::string path;
  if (first == 0 || call.word(first) != 0) {
    path = call.readString(call.word(first));
    arguments[1] = withEnd(path);
  }

  std::array<timespec, 2> times{};
  if (const uint64_t given = call.word(first + 1); given != 0) {
    arguments[2].memory = std::as_writable_bytes(std::span(times));
    if (call.notification.number == SYS_utime) {
      const auto seconds = call.read<utimbuf>(given);
      times = {
          {{.tv_sec = seconds.actime, .tv_nsec = 0}, {.tv_sec = seconds.modtime, .tv_nsec = 0}}};
    } else {
      std::ranges::transform(
          call.read<std::array<timeval, 2>>(given), times.begin(), [](timeval time) {
            if (time.tv_usec < 0 || time.tv_usec >= kMillion)
              throw Errno{EINVAL};
            return timespec{.tv_sec = time.tv_sec, .tv_nsec = time.tv_usec * 1000};
          });
    }
  }
  return call.run(SYS_utimensat, arguments);
}

} // namespace cheri::process
