// The native calls that a library's class initialisers made, which every fresh sandbox repeats.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "sandboxes/instance.h"

namespace cheri::jvm {

class BoundMethod;

/// One call, as Java made it.
struct RecordedCall {
  const BoundMethod *method;
  /// One for each parameter. Those of references mean nothing.
  std::vector<uint64_t> numbers;
  /// An `Object[]` with one for each parameter, where arrays are copies. Null past the limit.
  Anchor::Kept objects;
  uint64_t result = 0;
  bool threw = false;
};

/// The call's arguments, if a class initialiser of the library is making it.
std::optional<RecordedCall> recordIfInitialising(JNIEnv *env, LoadedClass &loaded,
                                                 const BoundMethod &method, const uint64_t *words);

/// Thread-safe.
class Initialisers {
public:
  /// `madeIn` is the sandbox that Java made the call in.
  void add(RecordedCall call, Instance &madeIn);
  [[nodiscard]] size_t count() const { return count_.load(std::memory_order_acquire); }
  /// Whether the sandbox has yet to run some of them.
  [[nodiscard]] bool areAheadOf(const Instance &instance) const {
    return instance.callsReplayed < count();
  }
  /// Runs those in the sandbox, which is starting.
  /// Throws `Thrown` if one fails.
  void replay(JNIEnv *env, Instance &instance);
  /// The same for a sandbox that is in use. A call that fails is not tried again, so that the
  /// sandbox's objects can still be closed. Other threads that ask wait for this one.
  void catchUp(JNIEnv *env, Instance &instance);

private:
  void repeatOutstanding(JNIEnv *env, Instance &instance, const void *replayer);

  std::mutex mutex_;
  /// Only ever added to, and its elements never move.
  std::deque<RecordedCall> calls_;
  std::atomic<size_t> count_ = 0;
};

} // namespace cheri::jvm
