// What passes on the socket between a `Child` and `confine`. It starts as the helper's standard
// input. The host sends `Terms` and gets `Progress`; after that the porter answers `Errand`s.
#pragma once

#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cheri/system_call.h"

namespace cheri::process {

inline constexpr int kFirstFile = 3;
inline constexpr int kMostFiles = 16;
inline constexpr size_t kMostStaleRuns = 8;

struct Terms {
  int32_t parent;
  /// How many file descriptors from `kFirstFile` on move to just after `socket`.
  int32_t files;
  /// Where this socket goes. No other file can ever have that number, as it is past the limit, so
  /// the filter can allow `sendmsg` on it alone.
  int32_t socket;
  /// Runs of numbers, each from its first to before its second, that no file may get.
  std::array<std::array<int32_t, 2>, kMostStaleRuns> stale;
  uint64_t stackSize;
  uint32_t length;
  /// Only `length` are sent.
  std::array<sock_filter, BPF_MAXINSNS> filter;
};

enum class Step : int32_t {
  Done,
  Terms,
  Files,
  Privileges,
  Limits,
  Landlock,
  Porter,
  Filter,
  Close
};

/// A step that failed, or else `Step::Close` with the filter's listener, and then `Step::Done`.
struct Progress {
  Step step;
  int32_t error;
  /// Only a fatal signal can withdraw a notification that has been received.
  int32_t waitsKillably;
};

/// The answer is an `int32_t`: a file descriptor's number, zero or -errno.
struct Errand {
  enum class Kind : int32_t {
    Take,  ///< The file that comes with it. `number` is whether to close that on exec.
    Close, ///< `number`.
    Show,  ///< Send `number` back with the answer.
  };
  Kind kind;
  int32_t number;
};

/// A message with room for exactly one file descriptor. It leaves `errno` alone.
class Envelope {
public:
  Envelope(void *bytes, size_t size) : body_{.iov_base = bytes, .iov_len = size} {
    header_.msg_iov = &body_;
    header_.msg_iovlen = 1;
  }
  Envelope(const Envelope &) = delete;
  Envelope &operator=(const Envelope &) = delete;

  /// A negative `file` is none.
  long send(int socket, int file, int flags = 0) {
    control_ = {.length = kControlLength, .level = SOL_SOCKET, .type = SCM_RIGHTS, .file = file};
    return transfer(SYS_sendmsg, socket, file >= 0, flags | MSG_NOSIGNAL);
  }

  /// Linux discards a file that is not wanted.
  long receive(int socket, bool wantsFile, int flags = 0) {
    control_ = {.length = 0, .level = 0, .type = 0, .file = -1};
    return transfer(SYS_recvmsg, socket, wantsFile, flags);
  }

  /// What `receive` has got, which the caller now owns, or -1.
  [[nodiscard]] int file() const {
    return control_.level == SOL_SOCKET && control_.type == SCM_RIGHTS ? control_.file : -1;
  }

private:
  /// A `cmsghdr` and its data.
  struct Control {
    size_t length;
    int level;
    int type;
    int file;
  };
  static constexpr size_t kControlLength = CMSG_LEN(sizeof(int));

  long transfer(long call, int socket, bool hasControl, int flags) {
    header_.msg_control = hasControl ? &control_ : nullptr;
    header_.msg_controllen = hasControl ? kControlLength : 0;
    return systemCall(call, {socket, reinterpret_cast<long>(&header_), flags});
  }

  iovec body_;
  msghdr header_{};
  Control control_{};
};

} // namespace cheri::process
