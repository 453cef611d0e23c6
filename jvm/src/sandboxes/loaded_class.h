// One sandbox class in one class loader: what all of its sandboxes share.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "cheri/format.h"
#include "cheri/kernel/gate.h"
#include "cheri/process/library.h"
#include "cheri/sandbox.h"
#include "host/anchor.h"
#include "host/java_vm.h"
#include "host/off_heap_arena.h"
#include "types/catalog.h"

namespace cheri::jvm {

/// The policy that a sandbox starts under, and keeps.
struct Settings {
  std::shared_ptr<const policy::ClassPolicy> policy;
  kernel::Gate gate;
};

/// Thread-safe.
class LoadedClass {
public:
  /// `javaHalf` is the `NativeRuntime.Callbacks`. If `code` is a proxy class, it keeps `prebuilt`.
  LoadedClass(JNIEnv *env, std::shared_ptr<SandboxClass> code, jobject javaHalf,
              jobjectArray anchorRoot, process::Library *prebuilt = nullptr);

  // These three are all that depends on the kind of isolation.

  [[nodiscard]] std::shared_ptr<Sandbox> createSandbox(const SandboxOptions &options,
                                                       const Settings &settings);
  /// One of the class's functions, to be called for a method that has this signature.
  [[nodiscard]] const abi::Function &typed(const abi::Function &function,
                                           std::string_view signature) const;
  /// Whether `now`, which a repeated call gave in place of `earlier`, is a handle of `sandbox`'s.
  [[nodiscard]] bool isSameHandle(const Sandbox &sandbox, uint64_t earlier, uint64_t now) const;

  [[nodiscard]] const std::shared_ptr<SandboxClass> &code() const { return code_; }
  /// Null for a sandbox class.
  [[nodiscard]] const process::Library *prebuilt() const { return prebuilt_; }
  [[nodiscard]] Anchor &anchor() { return anchor_; }
  [[nodiscard]] Catalog &catalog() { return catalog_; }
  [[nodiscard]] OffHeapArena &offHeap() { return *offHeap_; }
  /// For an arena that Java used before the class was loaded. It comes before any sandbox starts.
  void setOffHeap(std::shared_ptr<OffHeapArena> arena) { offHeap_ = std::move(arena); }
  /// The function that the JVM would call as `JNI_OnLoad` or `JNI_OnUnload`, or null.
  [[nodiscard]] const abi::Function *lifecycleFunction(std::string_view name) const;

  /// Like the handles of the catalog's types, this is usable while the loader is reachable. A frame
  /// of a bound method ensures that; other threads hold a strong reference to this.
  [[nodiscard]] jobject javaHalf() const { return javaHalf_.get(); }
  /// Keeps the loader for good unless a frame of a method of `type` is enough to keep it.
  void outlive(JNIEnv *env, jclass type);

  [[nodiscard]] std::shared_ptr<const Settings> settings();
  /// Whether those are still its settings. It takes no lock.
  [[nodiscard]] bool hasSettings(const Settings &settings) const { return latest_ == &settings; }
  void configure(std::shared_ptr<const Settings> settings);

  /// Throws a `SandboxFault` in the JVM, or a `StackOverflowError` if the call never entered.
  /// `pending` may be null.
  [[gnu::cold]] void throwFault(JNIEnv *env, const Fault &fault, jobject pending,
                                bool restarted) const noexcept;

  /// How its critical arrays are served. Where a pin stops the collector, the runtime must not
  /// allocate on a thread that a pin's holder may be waiting for.
  enum class Criticals : uint8_t {
    NoneYet, ///< Its own threads may attach themselves, while they hold `attaching` shared.
    InPlace,
    Copied, ///< System calls have to ask a security manager, or it makes buffers over them.
  };
  std::atomic<Criticals> criticals = Criticals::NoneYet;
  std::shared_mutex attaching;

  /// One bit for each quota that has been logged.
  std::atomic<unsigned> loggedQuotas = 0;
  std::atomic<uint64_t> denials = 0;
  /// Set when a fault ends a thread of one of its sandboxes, until the reaper has looked.
  std::atomic<bool> hasLostThread = false;
  /// The visits to its sandboxes that were not calls of native methods.
  std::atomic<uint64_t> otherVisits = 0;
  /// Whether the warning about a critical array released with the wrong pointer has been given.
  std::atomic<bool> warnedOfRelease = false;

private:
  std::shared_ptr<SandboxClass> code_;
  process::Library *prebuilt_;
  Anchor anchor_;
  Anchor::Kept javaHalf_;
  Catalog catalog_;
  std::shared_ptr<OffHeapArena> offHeap_ = std::make_shared<OffHeapArena>();

  std::mutex mutex_;
  std::shared_ptr<const Settings> settings_;
  std::atomic<const Settings *> latest_;
  Global root_;
};

} // namespace cheri::jvm
