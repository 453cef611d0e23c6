// What the gate needs from the program that hosts the sandboxes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "cheri/fault.h"

namespace cheri::kernel {

/// A permission, in the terms of `java.security.Permission`.
struct Permission {
  enum class Kind : uint8_t {
    Runtime, ///< `name` is `syscall`, `readFileDescriptor` or `writeFileDescriptor`.
    File,    ///< `name` is an absolute path with no links; `action` is `read`, `write` or `delete`.
    Socket,  ///< `name` is `address:port`; `action` is `connect`, `listen` or `accept`.
  };
  Kind kind;
  std::string name;
  const char *action;
};

/// Hooks, called on the thread that made the system call, with none of the gate's locks held. None
/// may throw or raise a fault. The gate keeps no span of guest memory across `log`, `permits` or
/// `wrapThread`, so they may revoke capabilities. The defaults suit a host with no security
/// manager.
class Supervisor {
public:
  Supervisor() = default;
  Supervisor(const Supervisor &) = delete;
  Supervisor &operator=(const Supervisor &) = delete;
  virtual ~Supervisor() = default;

  /// Reports a denial, once for each sandbox class. `message` is one line of printable UTF-8.
  virtual void log(const std::string &message) = 0;
  /// Called on every denial, logged or not.
  virtual void countDenial() {}

  /// Asked on every system call, so it must be quick.
  virtual bool hasSecurityManager() { return false; }
  /// Asked only after `hasSecurityManager` has said yes.
  virtual bool permits(const Permission & /*permission*/) { return false; }

  /// Runs on a new thread, and calls the thread's body, which it is given, once.
  using ThreadWrapper = std::function<void(const std::function<void()> &body)>;
  /// Called on the thread that creates another, to capture what the new thread inherits. The
  /// wrapper may be destroyed without being called. A running thread keeps its sandbox alive.
  virtual ThreadWrapper wrapThread() {
    return [](const std::function<void()> &body) { body(); };
  }
  /// Called on a thread that the sandbox started, when a fault has ended it. By then the sandbox is
  /// superseded, and the host must retire it. Threads that end with `Reset` are not reported.
  virtual void threadFaulted(const Fault & /*fault*/) {}
};

} // namespace cheri::kernel
