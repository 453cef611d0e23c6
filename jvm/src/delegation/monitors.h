// The Java monitors that sandboxes have entered.
#pragma once

#include <atomic>
#include <memory>

#include "host/java_vm.h"

namespace cheri::jvm {

class Call;
struct Instance;
class CallStack;

/// As in plain JNI, it may outlast the call.
struct Monitor {
  struct Uncount {
    void operator()(std::atomic<uint32_t> *holders) const { --*holders; }
  };

  Global object;
  std::weak_ptr<Instance> holder;
  /// The call that entered it, until that returns.
  const Call *call;
  /// Tells other threads that this object, or one with a like hash, is taken.
  std::unique_ptr<std::atomic<uint32_t>, Uncount> counted;
};

/// A timeout or a reset ends the wait for a monitor that a sandbox holds. They also end the wait
/// for one that Java holds, if there is a timeout or the thread has entered another monitor.
void enterMonitor(Call &call, jobject object);
void exitMonitor(Call &call, jobject object);

/// Whether `call` has entered a monitor and not yet exited it.
bool holdsMonitor(const Call &call);
/// Exits those monitors. If the sandbox has been superseded, its other calls cannot have them.
void abandonMonitors(const Call &call);
/// Exits the monitors that the current thread holds for sandboxes that are out of use, and for
/// `ending`.
void exitOrphanedMonitors(JNIEnv *env, CallStack &stack, const Instance *ending);

} // namespace cheri::jvm
