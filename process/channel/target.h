// The functions of a proxy.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cheri/process/child.h"
#include "cheri/process/wire.h"
#include "cheri/sandbox.h"

namespace cheri::process {

/// What the `code` of a proxy's function points to.
struct Target {
  struct Parameter {
    /// In the words of `Order::Call`.
    uint16_t place;
    bool isReference;
    bool isArrayOfPrimitives;
  };

  /// A function of the library, for a Java method that has this signature.
  Target(uint32_t index, const char *name, std::string_view javaSignature);
  /// `JNI_OnLoad` or `JNI_OnUnload`.
  Target(uint32_t index, const char *name);
  Target(const Target &) = delete;
  Target &operator=(const Target &) = delete;

  wire::CallHead head{};
  /// From the receiver on.
  std::vector<Parameter> parameters;
  std::string signature;
  abi::Function function;
};

/// One letter for each parameter of a JNI signature, and then one for the result. It is `[` for an
/// array of primitives, and `L` for any other object.
std::string lettersOf(std::string_view javaSignature);

/// What the host expects of every sandbox class. The last starts the helper.
std::span<const abi::Function> entryFunctions();

// These two are for a thread that is visiting a proxy.

/// Serves the thread's lane, which is that of one of the library's own threads, until that ends.
void attendLane(Thread &thread);
void serveSystemCall(Thread &thread, const Notification &notification);

/// A proxy's thread-locals: room for a method's arguments, where they can have tags.
inline constexpr uint64_t kTaggedScratchSize = 256 * sizeof(uint64_t);

/// A proxy's services.
void installServices(SandboxOptions &options);

} // namespace cheri::process
