// What the JVM layer keeps for one sandbox.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cheri/kernel/gate.h"
#include "cheri/sandbox.h"
#include "sandboxes/loaded_class.h"
#include "sandboxes/member_ids.h"
#include "sandboxes/pressure.h"
#include "sandboxes/renamed_handles.h"

namespace cheri::jvm {

class Berth;

/// The sandbox owns its instance, and a `shared_ptr<Instance>` shares ownership of the sandbox.
/// entry/lifecycle.h makes and ends them.
struct Instance final : Attachment {
  /// `berth` is null for a Method sandbox, and `owner` for all but an Object one.
  Instance(JNIEnv *env, Sandbox &sandbox, std::shared_ptr<LoadedClass> loaded,
           std::shared_ptr<const Settings> settings, const Berth *berth, jobject owner);
  ~Instance() override;

  static Instance &of(const Sandbox &sandbox) {
    return static_cast<Instance &>(*sandbox.attachment(Layer::Host));
  }
  [[nodiscard]] std::shared_ptr<Instance> share() { return {sandbox.shared_from_this(), this}; }
  [[nodiscard]] const policy::ClassPolicy &policy() const { return *settings->policy; }
  [[nodiscard]] kernel::Process &process() const { return kernel::Process::of(sandbox); }

  [[nodiscard]] bool isReplayingOn(const void *stack) const {
    const void *current = replayer;
    return current == stack || current == this;
  }
  /// Notes that an initialiser which gave Java `earlier` has now given `now`, if that is a handle.
  void renameHandle(uint64_t earlier, uint64_t now);

  // Every call reads the first three.
  Sandbox &sandbox;
  Pressure pressure;
  /// The sandbox's own `JNIEnv` and `JavaVM`, once it has started.
  Word env{};
  Word vm{};

  const std::shared_ptr<LoadedClass> loaded;
  const std::shared_ptr<const Settings> settings;
  /// Only for comparing: an object's berth goes with the object.
  const Berth *const berth;
  const policy::Scope scope;
  /// Weak.
  const Global owner;
  /// Whether even critical arrays are copies.
  const bool copiesArrays;

  // Its life, which entry/ sees to.
  /// How many of the class initialisers' calls it has had. The lock is held while it catches up.
  std::atomic<size_t> callsReplayed = 0;
  std::mutex replayMutex;
  /// The `CallStack` that is repeating them, or null. While the sandbox starts it is the instance
  /// itself, since the threads that it starts are then part of the repetition too.
  std::atomic<const void *> replayer = nullptr;
  /// Those that Java made in this very sandbox, by number. The lock of `Initialisers` guards it.
  std::unordered_set<size_t> callsMade;
  RenamedHandles renamedHandles;
  /// Whether a Method sandbox has a snapshot to go back to.
  bool reusable = false;
  /// Set before `JNI_OnUnload`. No other thread can be attached by then, since it would have kept
  /// the loader.
  bool isUnloading = false;
  std::once_flag ended;

  // What it has been given.
  MemberIds ids;
  std::atomic<uint32_t> globalReferences = 0;
  /// A measure of the freed memory that buffers still kept after the last collection.
  std::atomic<uint64_t> unreturnedWeight = 0;
  /// Whether it has made a direct buffer over a copy, which only a collection then frees.
  std::atomic<bool> hasLentCopies = false;
  /// The size of its hollow copies, which no longer count towards its memory.
  std::atomic<uint64_t> hollowBytes = 0;
  /// The latest delegation of a direct buffer at each address.
  struct KnownBuffer {
    jobject buffer;
    Pointer memory;
    const Delegation *delegation;
  };
  std::mutex buffersMutex;
  std::unordered_map<const void *, KnownBuffer> buffers;
  /// The same for the off-heap blocks that it has cast, which have no buffer.
  std::unordered_map<const void *, KnownBuffer> offHeapBlocks;

  // Where it stands with the background revoker.
  enum class Listing : uint8_t { Unlisted, Listed, Called };
  std::atomic<Listing> listing = Listing::Unlisted;
  /// The revoker thread's own.
  std::chrono::steady_clock::time_point nextSweep;

  // What abandoned calls have left.
  /// Held while looking for it. The counts are since the last look.
  std::recursive_mutex searchMutex;
  std::atomic<uint32_t> faultsSinceSearch = 0;
  std::atomic<uint32_t> newOrphanFiles = 0;
  /// Weak. The monitors that they held, once the sandbox has been superseded.
  std::mutex abandonedMonitorsMutex;
  std::vector<Global> abandonedMonitors;
};

} // namespace cheri::jvm
