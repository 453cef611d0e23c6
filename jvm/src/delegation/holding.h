// The bases of what the checked JNI delegates to all of a sandbox's threads.
#pragma once

#include <cstdint>

#include "delegation/charged_memory.h"
#include "host/kept_resources.h"
#include "sandboxes/instance.h"

namespace cheri::jvm {

/// A delegation that keeps something of the JVM's, and that the revoker can take back.
class Holding : public Delegation {
public:
  ~Holding() override { instance_.pressure.remove(weight_); }

protected:
  Holding(Instance &instance, uint64_t bytes) : instance_(instance), weight_(kLeastWeight + bytes) {
    instance.pressure.add(weight_);
  }
  [[nodiscard]] Instance &instance() const { return instance_; }

private:
  /// Stands for the unknown size of whatever an object keeps alive.
  static constexpr uint64_t kLeastWeight = 32 << 10;

  Instance &instance_;
  uint64_t weight_;
};

/// A holding of memory, over which the sandbox may make a direct buffer.
class Lendable : public Holding {
public:
  /// Runs no Java.
  [[nodiscard]] virtual Keeper lend(JNIEnv *env, std::span<std::byte> part) const = 0;

protected:
  using Holding::Holding;
};

/// A holding of a copy of Java's data. It starts uninitialised.
class DelegatedCopy : public Lendable {
public:
  [[nodiscard]] std::span<std::byte> memory() const { return copy_->bytes(); }
  [[nodiscard]] Keeper lend(JNIEnv * /*env*/, std::span<std::byte> /*part*/) const override {
    return ChargedMemory::lend(copy_);
  }
  void hollow(bool wasLeaked) noexcept override {
    if (!wasLeaked)
      ChargedMemory::hollow(copy_);
  }

protected:
  DelegatedCopy(Thread &thread, size_t size)
      : Lendable(Instance::of(thread.sandbox()), size),
        copy_(std::make_shared<ChargedMemory>(thread, size)) {}
  [[nodiscard]] std::weak_ptr<const void> life() const { return copy_; }

private:
  std::shared_ptr<ChargedMemory> copy_;
};

} // namespace cheri::jvm
