// What the JVM layer keeps for one sandbox.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "cheri/kernel/gate.h"
#include "cheri/sandbox.h"
#include "library.h"
#include "renamed_handles.h"

namespace cheri::jvm {

class Slot;

/// What a field ID or method ID is sealed around. It lasts as long as its sandbox.
struct MemberGrant final : Grant {
  MemberGrant(const Member &member, SealType type) : member(member), type(type) {}

  const Member &member;
  const SealType type;
  /// Set before `Instance::recall` can find it.
  Word id{};
};

/// The sandbox owns its instance, and a `shared_ptr<Instance>` shares ownership of the sandbox.
class Instance final : public Attachment {
public:
  /// Where the sandbox stands with the background revoker.
  enum class Activity : uint8_t { Unlisted, Listed, Called };

  /// Runs no sandboxed code. `slot` is null for a Method sandbox, and `owner` for all but an Object
  /// one. The sandbox ends with the last copy of the result; `share` only keeps its memory. Throws
  /// `Exhausted`.
  static std::shared_ptr<Instance> create(JNIEnv *env, std::shared_ptr<Library> library,
                                          const Slot *slot, jobject owner);
  ~Instance() override;

  static Instance &of(const Sandbox &sandbox) {
    return static_cast<Instance &>(*sandbox.attachment(Layer::Jvm));
  }

  [[nodiscard]] std::shared_ptr<Instance> share() { return {sandbox.shared_from_this(), this}; }
  [[nodiscard]] const kernel::ClassPolicy &policy() const { return *settings->policy; }
  [[nodiscard]] kernel::Process &process() const { return kernel::Process::of(sandbox); }
  /// Ends the calls and threads inside, flushes the streams, and drops the file locks.
  void end(std::string_view reason);
  /// Notes that an initialiser which gave Java `earlier` has now given `now`, if that is a handle.
  void renameHandle(uint64_t earlier, uint64_t now);

  /// The sandbox's field ID or method ID for a member, which is always the same.
  Pointer seal(Thread &thread, const Member &member);
  /// Faults unless `id` is one of those.
  const Member &unseal(Thread &thread, Pointer id, SealType type);
  /// The member of an ID that `unseal` has been given before, or null. It may have forgotten.
  [[nodiscard]] const Member *recall(Pointer id, SealType type) const {
    const MemberGrant *grant = usedIds_[placeOf(id)].load(std::memory_order_acquire);
    if (grant != nullptr && id.isExactly(Pointer(grant->id)) && grant->type == type) [[likely]]
      return &grant->member;
    return nullptr;
  }
  /// Comes before `JNI_OnUnload`. No other thread can be attached by then, since it would have kept
  /// the loader.
  void beginUnloading();

  /// Sweeps at once if what is held for the sandbox has doubled since it last did so. The
  /// background revoker alone could not keep up with a busy sandbox.
  void relievePressure(Thread &thread);
  /// Sweeps, waiting up to `patience` for other threads to leave or call out.
  bool sweep(std::chrono::milliseconds patience = std::chrono::milliseconds(10));
  /// The same from inside. No span or grant of the thread's survives it.
  void sweep(Thread &thread);
  [[nodiscard]] bool holdsAnything() const { return weight.load(std::memory_order_relaxed) != 0; }

  // Every call reads the first three.

  Sandbox &sandbox;
  /// Of its `Holding`s.
  std::atomic<uint64_t> weight = 0;
  /// The sandbox's own `JNIEnv` and `JavaVM`, once it has started.
  Word env{};
  Word vm{};

  const std::shared_ptr<Library> library;
  const std::shared_ptr<const Settings> settings;
  /// Only for comparing: an object's slot goes with the object.
  const Slot *const slot;
  const kernel::Scope scope;
  /// Weak.
  const Global owner;
  /// How many of the class initialisers' calls it has repeated, and whether it is doing so.
  size_t callsReplayed = 0;
  std::atomic<bool> isReplaying = false;
  RenamedHandles renamedHandles;
  /// Whether a Method sandbox has a snapshot to go back to.
  bool reusable = false;
  bool isUnloading = false;
  /// Whether even critical arrays are copies.
  const bool copiesArrays;

  std::atomic<uint32_t> globalReferences = 0;
  /// A measure of the unmapped memory that buffers still kept after the last collection.
  std::atomic<uint64_t> unreturnedWeight = 0;
  /// Whether it has made a direct buffer over a copy, which only a collection then frees.
  std::atomic<bool> hasLentCopies = false;
  std::atomic<Activity> activity = Activity::Unlisted;
  /// The revoker thread's own.
  std::chrono::steady_clock::time_point nextSweep;

  /// Held while looking for what abandoned calls have left. The counts are since the last look.
  std::recursive_mutex searchMutex;
  std::atomic<uint32_t> faultsSinceSearch = 0;
  std::atomic<uint32_t> newOrphanDescriptors = 0;

  /// Weak. The monitors that abandoned calls held, once the sandbox has been superseded.
  std::mutex abandonedMonitorsMutex;
  std::vector<Global> abandonedMonitors;

  /// The latest delegation of a direct buffer at each address.
  struct DelegatedBuffer {
    jobject buffer;
    Pointer memory;
    const Grant *grant;
  };
  std::mutex buffersMutex;
  std::unordered_map<const void *, DelegatedBuffer> buffers;

private:
  static constexpr uint64_t kLeastPressure = uint64_t{128} << 20;
  static constexpr size_t kUsedIds = 64;

  Instance(JNIEnv *env, Sandbox &sandbox, std::shared_ptr<Library> library,
           std::shared_ptr<const Settings> settings, const Slot *slot, jobject owner);

  static size_t placeOf(Pointer id) { return (id.address() >> 3) % kUsedIds; }

  std::atomic<uint64_t> weightLimit_ = kLeastPressure;
  /// The first ID to be used keeps its place, so that threads do not take turns to write one.
  std::array<std::atomic<const MemberGrant *>, kUsedIds> usedIds_{};
  std::once_flag ended_;
  std::mutex idsMutex_;
  std::unordered_map<const Member *, Pointer> ids_;
};

/// A grant that keeps something of the JVM's for the sandbox, and that the revoker can take back.
class Holding : public Grant {
public:
  ~Holding() override { instance_.weight.fetch_sub(weight_, std::memory_order_relaxed); }

protected:
  Holding(Instance &instance, uint64_t bytes) : instance_(instance), weight_(kLeastWeight + bytes) {
    instance.weight.fetch_add(weight_, std::memory_order_relaxed);
  }
  [[nodiscard]] Instance &instance() const { return instance_; }

private:
  /// Stands for the unknown size of whatever an object keeps alive.
  static constexpr uint64_t kLeastWeight = 32 << 10;

  Instance &instance_;
  uint64_t weight_;
};

} // namespace cheri::jvm
