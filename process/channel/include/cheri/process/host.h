// What the channel needs from the layer that serves the JNI.
#pragma once

#include <cheri/jni_operations.h>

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

  /// Delegates memory that `owner` keeps mapped. A direct buffer over it shares `owner`.
  virtual Pointer share(Thread &thread, std::span<std::byte> memory,
                        std::shared_ptr<const void> owner) = 0;
  /// Likewise for a read-only copy, which counts against the quota.
  virtual Pointer shareCopy(Thread &thread, Pointer from, uint64_t size) = 0;

  virtual kernel::Supervisor &supervisor() = 0;
};

} // namespace cheri::process
