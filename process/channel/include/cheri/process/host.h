// What the channel needs from the layer that serves the JNI.
#pragma once

#include <cheri/jni_operations.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "cheri/kernel/supervisor.h"
#include "cheri/sandbox.h"

namespace cheri::process {

/// All but `supervisor` act for the thread's current call, and may throw `Fault`.
class Host {
public:
  struct ArrayShape {
    /// Indexes `wire::kElementSizes`.
    uint32_t element;
    uint32_t length;
  };

  /// Gives what keeps part of some memory alive, for a direct buffer over that part to own.
  using Lender = std::function<std::shared_ptr<const void>(std::span<std::byte> part)>;
  struct Copy {
    Pointer memory;
    /// It expires before the memory is freed.
    std::weak_ptr<const void> life;
  };

  Host() = default;
  Host(const Host &) = delete;
  Host &operator=(const Host &) = delete;
  virtual ~Host() = default;

  /// Runs the checked JNI's handler on the thread's arguments.
  virtual Word serve(Thread &thread, jni::Operation operation) = 0;
  virtual bool hasException(Thread &thread) = 0;
  /// Leaves an `UnsatisfiedLinkError` pending.
  virtual void refuseLibrary(Thread &thread, const std::string &reason) = 0;

  /// A method's signature, as the JNI writes it.
  virtual std::string signatureOf(Thread &thread, Pointer method) = 0;
  /// Faults unless it is an array of primitives.
  virtual ArrayShape shapeOf(Thread &thread, Pointer array) = 0;
  /// Whether `GetPrimitiveArrayCritical` would copy the whole array.
  virtual bool copiesCritical(Thread &thread, Pointer array) = 0;

  /// Delegates memory that `lender` keeps mapped.
  virtual Pointer share(Thread &thread, std::span<std::byte> memory, Access access,
                        Lender lender) = 0;
  /// Lets go of what only dead buffers keep.
  virtual void collectGarbage(Thread &thread) = 0;
  /// Delegates a read-only copy, which counts against the quota.
  virtual Copy shareCopy(Thread &thread, Pointer from, uint64_t size) = 0;

  virtual kernel::Supervisor &supervisor() = 0;
};

} // namespace cheri::process
