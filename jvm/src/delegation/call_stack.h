// The calls of one operating-system thread, and what they hold.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "cheri/per_thread.h"
#include "delegation/buffer_holds.h"
#include "delegation/monitors.h"
#include "delegation/pins.h"
#include "delegation/small_copies.h"
#include "sandboxes/instance.h"
#include "types/facts.h"

namespace cheri::jvm {

class Call;

/// Keeps memory in place for a call, and lets go of it in its destructor.
struct CallResource : Attachment {
  /// Private to the call's thread.
  Pointer memory;
};

/// The object of a global or weak reference. It is shared with each use in progress, which a racing
/// delete therefore cannot harm.
struct GlobalTarget {
  Anchor::Kept handle;
  std::atomic<Facts> facts;
  /// The last method for whose virtual calls the object was accepted as the receiver.
  std::atomic<const Member *> acceptedFor = nullptr;
};

/// One use of a global or weak reference, by the JNI function in progress.
struct GlobalUse {
  std::shared_ptr<GlobalTarget> target;
  /// The target's own, or else a local one that keeps its object alive.
  jobject handle;
};

/// What `PopLocalFrame` goes back to.
struct LocalFrame {
  SealMark seals;
  uint32_t references;
};

/// The global reference that stands for one of a sandbox's local references, on a lax JVM.
struct LaxLocal {
  jobject handle;
  const Call *call;
  /// How many local frames that call had pushed.
  uint32_t frames;
};

/// The vectors are stacks: the innermost call's entries come last. They keep their capacity, so a
/// warm call allocates nothing.
class CallStack {
public:
  static CallStack &current() {
    if (CallStack *known = find()) [[likely]]
      return *known;
    return create();
  }
  /// Null if this thread has never been in a sandbox.
  static CallStack *find() { return PerThread<CallStack>::find(); }
  /// As `PerThread::findInTable`.
  static CallStack *findQuickly() { return PerThread<CallStack>::findInTable(); }
  /// For code that can run only in a call.
  static Call &currentCall() { return *find()->innermost; }
  /// The same, but quicker.
  static Call &currentCall(Thread &thread) {
    if (thread.hostNote() == nullptr) [[unlikely]]
      thread.hostNote() = find();
    return *notedIn(thread)->innermost;
  }
  /// Null until that has been asked on this thread.
  static CallStack *notedIn(Thread &thread) { return static_cast<CallStack *>(thread.hostNote()); }

  /// Takes a sandbox that `inUse` can no longer newly name, and frees it once no thread has
  /// it there.
  static void freeWhenUnused(std::shared_ptr<Instance> instance);
  /// Frees those that have become unused since.
  [[gnu::cold, gnu::noinline]] static void freeUnused() noexcept { freeWhenUnused(nullptr); }

  /// Sets `inUse`, ordered before the loads that follow.
  void publish(Sandbox *sandbox) {
    inUse.store(sandbox, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  ~CallStack();

  /// Whether the thread is in no call, and keeps no sandbox for one.
  [[nodiscard]] bool isEmpty() const {
    return innermost == nullptr && inUse.load(std::memory_order_relaxed) == nullptr;
  }
  /// Whether one of this thread's calls is in that sandbox.
  [[nodiscard]] bool isInside(const Instance &instance) const;

  Call *innermost = nullptr;
  /// A hazard pointer, which keeps a Global or Object sandbox alive without a shared count.
  std::atomic<Sandbox *> inUse = nullptr;
  /// Whether the thread runs sandboxes' last words, when the JVM has stopped and must not be
  /// called.
  bool isExitThread = false;

  /// One for each `Lease` that does not use `inUse`. Null if a call further out keeps the sandbox.
  std::vector<std::shared_ptr<Instance>> shares;
  std::vector<Monitor> monitors;
  PinStack pins;
  std::vector<std::unique_ptr<CallResource>> resources;
  std::vector<LocalFrame> frames;
  std::vector<GlobalUse> globalUses;
  std::vector<LaxLocal> laxLocals;
  SmallCopies smallCopies;
  /// The direct buffers that Java is hashing, comparing or printing inside a call.
  std::array<std::unique_ptr<BufferHold>, 2> buffersBeingRead;
  /// What `StandingCall` keeps between calls.
  std::unique_ptr<Attachment> standing;

private:
  CallStack();
  [[gnu::cold, gnu::noinline]] static CallStack &create();
  static void destroy(CallStack *stack);
};

} // namespace cheri::jvm
