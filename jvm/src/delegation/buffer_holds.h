// The memory of Java's direct buffers that sandboxes use, and when it may be freed.
#pragma once

#include <atomic>

#include "cheri/sandbox.h"
#include "host/kept_resources.h"

namespace cheri::jvm {

/// While it exists, neither a hooked cleaner nor `Unsafe` frees its memory. Any thread may destroy
/// it.
class BufferHold {
public:
  /// `owner` is the buffer that the cleaner belongs to.
  static std::unique_ptr<BufferHold> ofOwner(JNIEnv *env, jobject owner);
  /// `block` is all that one call of `Unsafe.allocateMemory` gave.
  static std::unique_ptr<BufferHold> ofBlock(std::span<const std::byte> block);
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
  /// From now on it needs only the memory's addresses. Takes no lock.
  void hollow() { isHollow_ = true; }
  [[nodiscard]] bool isHollow() const { return isHollow_; }

private:
  const std::byte *start_;
  std::atomic<bool> isHollow_ = false;
};

[[noreturn]] void refuseFreedBuffer();

/// As the constants of `NativeMemory`.
enum class Release : uint8_t {
  Free,
  Wait,
  Hollow, ///< Its contents can go now, but its addresses must wait.
};

/// For whatever frees the memory at `start`, which asks until the answer is `Free`. The memory is
/// revoked if it is freed `byHand`, as is that of a buffer which is still reachable. That of a
/// collected buffer stays while C points to it.
[[nodiscard]] Release releaseBuffer(JNIEnv *env, const std::byte *start, bool byHand);

} // namespace cheri::jvm
