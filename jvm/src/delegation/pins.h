// JVM memory that one thread holds until its call returns: above all, critical arrays.
#pragma once

#include <memory>
#include <vector>

#include "delegation/array_copy.h"
#include "sandboxes/instance.h"

namespace cheri::jvm {

class Call;
class Reference;

struct Pin {
  /// Whether it is the array itself, with nothing to write back or let go of but the pin.
  [[nodiscard]] bool isPlain() const {
    return isPinned && !isElements && !isCommitted && mirror == nullptr && !owned &&
           shape.kind != Kind::Long;
  }

  jobject array = nullptr;
  ArrayShape shape{};
  /// Where the sandbox believes the elements to be.
  std::byte *elements = nullptr;
  Pointer capability;
  /// Stands in for the array where that cannot be pinned. Gets of one array share it.
  std::shared_ptr<StandIn> copy;
  /// What the direct buffers over it use, since the array can move while they live. It is `copy` if
  /// there is one, and is brought into step with the array on each way to and from Java.
  std::shared_ptr<StandIn> mirror;
  /// Of elements: what they held when another copy of the array was written back over them.
  std::unique_ptr<ChargedMemory> displaced;
  /// Owns `array`, once the handle that the sandbox gave has gone or might go.
  Global owned;
  bool isPinned = false;
  /// It serves `Get<T>ArrayElements`, for code that cannot tell it from a copy.
  bool isElements = false;
  /// It was released with `JNI_COMMIT`, after which HotSpot needs no other release.
  bool isCommitted = false;
  /// The array moved while it was not pinned, so the capability is revoked.
  bool isLost = false;
};

/// A thread's pins. The places above the top stay constructed, so that a plain pin writes little.
class PinStack {
public:
  [[nodiscard]] Pin &top() { return next_[-1]; }
  [[nodiscard]] std::span<Pin> last(size_t count) { return {next_ - count, count}; }

  Pin &push(jobject array, ArrayShape shape) {
    if (next_ == std::to_address(places_.end())) [[unlikely]]
      grow();
    next_->array = array;
    next_->shape = shape;
    return *next_++;
  }
  void pop() { *--next_ = {}; }
  void popPlain() {
    --next_;
    next_->capability = {};
    next_->isPinned = false;
  }

private:
  [[gnu::cold, gnu::noinline]] void grow();

  std::vector<Pin> places_;
  Pin *next_ = nullptr;
};

/// One call's pins, which are the last entries of its thread's stack of them. It is a base of
/// `Call`.
class Pins {
public:
  [[nodiscard]] uint32_t count() const { return count_; }

  /// Whether a critical array of this kind is a copy.
  [[nodiscard, gnu::noinline]] bool copies(Kind kind);
  /// Serves `GetPrimitiveArrayCritical`. The result is valid until the next change.
  [[gnu::always_inline]] Pin &acquire(Reference &array, ArrayShape shape);
  /// Serves `Get<T>ArrayElements` with the array itself. Null if it is held already.
  [[nodiscard]] Pointer acquireElements(Reference &array, ArrayShape shape);
  [[nodiscard]] bool holdsElements(Pointer elements);
  /// Comes before a copy of `array` is written back.
  void displaceElements(jobject array);
  /// The memory for a direct buffer over the whole of the pin that has `capability`, or null.
  [[nodiscard]] const StandIn *mirror(Pointer capability);
  /// The pointer into a pin for which an address in a mirror stands, or null.
  [[nodiscard]] Pointer mirrored(const void *address);
  enum class Match : uint8_t { None, Exact, ArrayOnly };
  /// Ends the pin of `array` that `elements` points to, or failing that its latest.
  [[gnu::always_inline]] Match release(jobject array, Pointer elements, jint mode);
  /// With `commit`, copies are written back. Without it the call's thread is not used.
  void releaseAll(bool commit);
  void revokeAll();
  /// Comes before a local handle of this call is deleted. Null stands for any number of them.
  void outlive(jobject handle) {
    if (count_ != 0) [[unlikely]]
      ownArrays(handle);
  }

  /// Lets the collector run, before Java is called. The capabilities are empty
  /// until `resume`, which revokes those whose arrays have moved.
  void suspend() {
    if (count_ != 0 && suspensions_++ == 0)
      unpinAll();
  }
  void resume() {
    if (suspensions_ == 0)
      return;
    if (--suspensions_ == 0)
      repinAll();
  }

private:
  Pins() = default;

  [[nodiscard]] Call &call();
  [[nodiscard]] PinStack &all();
  [[nodiscard]] std::span<Pin> own() { return all().last(count_); }
  [[gnu::noinline]] void ownArrays(jobject handle);
  [[gnu::noinline]] void ownArray(Pin &pin);
  [[gnu::always_inline]] void pinInPlace(Pin &pin);
  [[gnu::always_inline]] void delegate(Pin &pin);
  [[gnu::cold, gnu::noinline]] void makeRoom();
  [[gnu::noinline]] void fillCopy(Pin &pin);
  [[gnu::noinline]] Match findAndRelease(jobject array, Pointer elements, jint mode);
  [[gnu::noinline]] void remove(Pin &pin);
  void commit(const Pin &pin);
  void synchronise(const Pin &pin);
  void end(Pin &pin);
  void unpin(Pin &pin);
  [[gnu::noinline]] void unpinAll();
  [[gnu::noinline]] void repinAll();

  uint16_t count_ = 0;
  uint16_t suspensions_ = 0;

  friend Call;
};

} // namespace cheri::jvm
