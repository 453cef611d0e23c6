#include "delegation/monitors.h"

#include <array>
#include <ranges>
#include <thread>

#include "delegation/call.h"
#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

/// How many monitors sandboxes hold or are entering, by identity hash.
constinit std::array<std::atomic<uint32_t>, 4096> holdersByHash{};

template <typename Predicate>
void exitMonitorsIf(JNIEnv *env, CallStack &stack, const Predicate &shouldExit) {
  std::erase_if(stack.monitors, [&](const Monitor &monitor) {
    if (!shouldExit(monitor))
      return false;
    if (env->MonitorExit(monitor.object.get()) != JNI_OK)
      env->ExceptionClear();
    return true;
  });
}

bool takeIfFree(std::atomic<uint32_t> &holders) {
  // Most monitors are held for less time than a probe would take.
  constexpr int kYields = 16;
  for (int attempt = 0; attempt < kYields; ++attempt, std::this_thread::yield())
    if (uint32_t none = 0; holders.compare_exchange_strong(none, 1))
      return true;
  return false;
}

/// Nothing interrupts the JVM's `MonitorEnter`, so this first waits, in a way that a stop can end,
/// until the monitor has been free for a moment. Two threads cannot both get past this and then
/// block each other: each would have seen the other's monitor free after entering its own.
auto awaitTurn(Call &call, jobject object) {
  JNIEnv *env = call.env();
  const auto hash = static_cast<uint32_t>(identityHash(env, object));
  std::atomic<uint32_t> &holders = holdersByHash[hash % holdersByHash.size()];
  const auto isHeldByThisThread = [&](const Monitor &monitor) {
    return monitor.counted.get() == &holders && env->IsSameObject(monitor.object.get(), object);
  };
  if (std::ranges::any_of(std::views::reverse(CallStack::current().monitors), isHeldByThisThread)) {
    ++holders;
  } else if (call.instance().policy().timeout.count() > 0 || !call.stack().monitors.empty() ||
             !takeIfFree(holders)) {
    while (env->CallBooleanMethod(java.jvm.object, java.jvm.awaitMonitor, object) == JNI_FALSE) {
      propagate(env);
      call.thread().checkStop();
    }
    ++holders;
  }
  decltype(Monitor::counted) counted(&holders);
  propagate(env);
  return counted;
}

bool isAbandoned(JNIEnv *env, Instance &instance, jobject object) {
  const std::scoped_lock lock(instance.abandonedMonitorsMutex);
  return std::ranges::any_of(instance.abandonedMonitors, [&](const Global &abandoned) {
    return env->IsSameObject(abandoned.get(), object);
  });
}

} // namespace

void enterMonitor(Call &call, jobject object) {
  JNIEnv *env = call.env();
  Instance &instance = call.instance();
  std::vector<Monitor> &monitors = CallStack::current().monitors;
  if (monitors.size() >= referenceQuota(instance))
    exceedReferences(instance, Counted::Monitors);
  call.expectCleanUp();
  auto counted = call.inJava([&] { return awaitTurn(call, object); });
  monitors.emplace_back(Global::strong(env, object), instance.share(), &call, std::move(counted));
  if (call.inJava([&] { return env->MonitorEnter(object); }) != JNI_OK) {
    monitors.pop_back();
    throw Thrown{};
  }
  if (instance.sandbox.superseded() && isAbandoned(env, instance, object))
    throw Fault(FaultKind::Reset, "the sandbox was restarted, and this call needs a monitor that "
                                  "an abandoned call held: " +
                                      instance.sandbox.reason());
}

void exitMonitor(Call &call, jobject object) {
  JNIEnv *env = call.env();
  std::vector<Monitor> &monitors = CallStack::current().monitors;
  const auto latestFirst = std::views::reverse(monitors);
  const auto found = std::ranges::find_if(latestFirst, [&](const Monitor &monitor) {
    return env->IsSameObject(monitor.object.get(), object) &&
           monitor.holder.lock().get() == &call.instance();
  });
  if (found == latestFirst.end())
    misuse("the sandbox has not entered this object's monitor on this thread");
  const auto counted = std::move(found->counted);
  monitors.erase(std::prev(found.base()));
  if (call.inJava([&] { return env->MonitorExit(object); }) != JNI_OK)
    throw Thrown{};
}

bool holdsMonitor(const Call &call) {
  return std::ranges::count(CallStack::current().monitors, &call, &Monitor::call) != 0;
}

void abandonMonitors(const Call &call) {
  Instance &instance = call.instance();
  exitMonitorsIf(call.env(), CallStack::current(), [&](const Monitor &monitor) {
    if (monitor.call == &call && instance.sandbox.superseded()) {
      Global weak = Global::weak(call.env(), monitor.object.get());
      const std::scoped_lock lock(instance.abandonedMonitorsMutex);
      instance.abandonedMonitors.push_back(std::move(weak));
    }
    return monitor.call == &call;
  });
}

void exitOrphanedMonitors(JNIEnv *env, CallStack &stack, const Instance *ending) {
  exitMonitorsIf(env, stack, [&](const Monitor &monitor) {
    const std::shared_ptr<Instance> holder = monitor.holder.lock();
    return holder == nullptr || holder.get() == ending || holder->sandbox.retired() ||
           (holder->sandbox.superseded() && !stack.isInside(*holder));
  });
}

} // namespace cheri::jvm
