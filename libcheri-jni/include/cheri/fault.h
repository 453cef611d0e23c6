// What a sandbox did wrong, and where.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cheri {

/// In the order of Java's `SandboxFault.Kind`.
enum class FaultKind : uint8_t {
  Bounds,
  Tag,
  Permission,
  Seal,
  Revoked,
  JniMisuse,
  StackOverflow,
  Arithmetic,
  Timeout,
  Abort,
  Reset,
  Crash,
};

inline constexpr size_t kFaultKinds = static_cast<size_t>(FaultKind::Crash) + 1;

/// "BOUNDS", "JNI_MISUSE" and so on.
std::string_view name(FaultKind kind);

/// Escapes control characters, so that a sandbox's text stays one line of a report or a log.
std::string printable(std::string_view text);

/// A sandboxed function that was running. `file` is empty and `line` zero where unknown.
struct SourceFrame {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

/// What a fault says about the state that its call left, which decides how to recover.
struct Aftermath {
  /// The call used a handle from an earlier sandbox. Its locks have been released.
  bool usedStaleHandle = false;
  /// Too little of the thread's stack was left, so no sandboxed code ran.
  bool neverEntered = false;
  /// The machine could not trust the sandbox any more, and this fault superseded it.
  bool supersededSandbox = false;
  /// The abandoned call's `Thread::callNumber`, or zero if nobody asked for one.
  uint32_t callNumber = 0;
};

/// A service faults by throwing this. The machine adds the frames, abandons the sandboxed code and
/// throws it again from `Thread::call`.
class Fault : public std::exception {
public:
  Fault(FaultKind kind, std::string message, Aftermath aftermath = {})
      : aftermath(aftermath), kind_(kind), message_(std::move(message)) {}

  /// Puts `context` and a colon before the message.
  void addContext(std::string_view context) { message_.insert(0, std::string(context) + ": "); }

  [[nodiscard]] FaultKind kind() const { return kind_; }
  /// The access and the capability, without the kind.
  [[nodiscard]] const std::string &message() const { return message_; }
  [[nodiscard]] const char *what() const noexcept override { return message_.c_str(); }
  /// Innermost first, up to the entry of the call that faulted.
  [[nodiscard]] const std::vector<SourceFrame> &frames() const { return frames_; }
  void setFrames(std::vector<SourceFrame> frames) { frames_ = std::move(frames); }

  /// The kind, the message and the frames, as lines for a terminal.
  [[nodiscard]] std::string report() const;

  Aftermath aftermath;

private:
  FaultKind kind_;
  std::string message_;
  std::vector<SourceFrame> frames_;
};

} // namespace cheri
