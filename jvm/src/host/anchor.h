// Keeps objects alive for as long as a class loader lives, without keeping the loader alive.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "host/java_vm.h"

namespace cheri::jvm {

/// A global reference is a root, so one to anything from an application's loader would keep that
/// loader for ever. An anchor instead stores the object in arrays that hang off one that the
/// loader keeps, and hands out a weak reference. Thread-safe.
class Anchor {
public:
  /// Keeps one object. Its handle is usable while the loader is reachable.
  class Kept {
  public:
    Kept() = default;
    explicit Kept(Global handle) : handle_(std::move(handle)) {}
    Kept(Kept &&other) noexcept
        : handle_(std::move(other.handle_)), anchor_(std::exchange(other.anchor_, nullptr)),
          index_(other.index_) {}
    Kept &operator=(Kept &&) = delete;
    ~Kept();

    [[nodiscard]] jobject get() const { return handle_.get(); }

  private:
    friend class Anchor;

    Global handle_;
    Anchor *anchor_ = nullptr;
    size_t index_ = 0;
  };

  /// `root` is from `Anchors.add`. It is null for a loader that is never collected, for which
  /// global
  /// references will do.
  Anchor(JNIEnv *env, jobjectArray root);

  [[nodiscard]] bool isPermanent() const { return permanent_; }
  /// May allocate in the Java heap unless the anchor is permanent.
  Kept keep(JNIEnv *env, jobject object);

private:
  void addChunk(JNIEnv *env, jobject chunk);
  void store(JNIEnv *env, size_t index, jobject object);

  bool permanent_;
  std::mutex mutex_;
  /// Weak. Element 0 of each holds the next.
  std::vector<Global> chunks_;
  std::vector<size_t> freeIndexes_;
};

} // namespace cheri::jvm
