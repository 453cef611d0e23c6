// The host's own system calls and file descriptors.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "cheri/system_call.h"

namespace cheri::kernel {

/// A result, or -errno.
using Result = int64_t;

/// Thrown to fail the current system call.
struct Errno {
  int number;
};

template <typename T> long toRegister(T argument) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>)
    return reinterpret_cast<long>(argument);
  else
    return static_cast<long>(argument);
}

/// It leaves `errno` alone.
template <typename... Arguments> Result hostCall(long number, Arguments... arguments) {
  return systemCall(number, {toRegister(arguments)...});
}

inline Result orThrow(Result result) {
  if (result < 0)
    throw Errno{static_cast<int>(-result)};
  return result;
}

/// Owns one of the host's file descriptors, or none.
class HostFile {
public:
  HostFile() = default;
  /// Takes the result of a call that opens something. Throws `Errno` if that failed.
  explicit HostFile(Result opened) : number_(static_cast<int>(orThrow(opened))) {}
  HostFile(HostFile &&other) noexcept : number_(std::exchange(other.number_, -1)) {}
  HostFile &operator=(HostFile &&other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~HostFile() {
    if (number_ >= 0)
      close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  /// The caller now owns the file descriptor.
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

private:
  int number_ = -1;
};

/// A path that leads to exactly the file that a host file descriptor has open.
inline std::string magicLink(int fileDescriptor) {
  return "/proc/self/fd/" + std::to_string(fileDescriptor);
}

} // namespace cheri::kernel
