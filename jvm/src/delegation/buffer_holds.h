// The memory of Java's direct buffers that sandboxes use, and when it may be freed.
#pragma once

#include <optional>

#include "cheri/sandbox.h"
#include "host/kept_resources.h"

namespace cheri::jvm {

/// While it exists, a hooked cleaner does not free its memory. Any thread may destroy it.
class BufferHold {
public:
  /// `owner` is the buffer that the cleaner belongs to.
  static std::unique_ptr<BufferHold> ofOwner(JNIEnv *env, jobject owner);
  /// For a buffer with no cleaner. Null unless it is over memory that is held already. Faults if
  /// Java has freed that.
  static std::unique_ptr<BufferHold> within(std::span<std::byte> memory);

  /// Needs the lock of the holds.
  explicit BufferHold(const std::byte *start);
  ~BufferHold();
  BufferHold(const BufferHold &) = delete;
  BufferHold &operator=(const BufferHold &) = delete;

  /// Names the shared capability whose end also ends this hold.
  void setDelegation(Sandbox &sandbox, Pointer memory) const;
  [[nodiscard]] Keeper lend() const;

private:
  const std::byte *start_;
};

[[noreturn]] void refuseFreedBuffer();

/// For the cleaner of the memory at `start`, which asks until the answer is true: whether it may be
/// freed. A buffer that is still reachable is revoked. One that is not stays while C points to it.
[[nodiscard]] bool releaseBuffer(JNIEnv *env, const std::byte *start);

} // namespace cheri::jvm
