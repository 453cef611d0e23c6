#include "entry/endings.h"

#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <unordered_map>

#include "delegation/call.h"
#include "delegation/own_thread.h"
#include "entry/recovery.h"
#include "gate/supervisor.h"

namespace cheri::jvm {
namespace {

using std::chrono::steady_clock;

/// For one sandbox's flush, and for each of the three steps at the process's exit.
constexpr std::chrono::seconds kLongestEnding{3};
constexpr uint64_t kMostFlushAttempts = 16;

struct Watched {
  /// Never held across a call of the JVM, which blocks for ever once it has stopped.
  std::mutex mutex;
  std::unordered_map<const Instance *, std::weak_ptr<Instance>> instances;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Watched &watched = *new Watched;

/// Sets aside the exception that a returning call may have left pending in the JVM.
class SavedException {
public:
  explicit SavedException(JNIEnv *env)
      : env_(env), thrown_(env != nullptr ? env->ExceptionOccurred() : nullptr) {
    if (thrown_ != nullptr)
      env->ExceptionClear();
  }
  SavedException(const SavedException &) = delete;
  SavedException &operator=(const SavedException &) = delete;
  ~SavedException() {
    if (thrown_ == nullptr)
      return;
    env_->Throw(thrown_);
    env_->DeleteLocalRef(thrown_);
  }

private:
  JNIEnv *env_;
  jthrowable thrown_;
};

/// Runs `body(thread)` in the sandbox, where it cannot use the JNI. False if it faulted.
template <typename Body> bool visitToClose(Instance &instance, const Body &body) noexcept {
  // The gate may have to ask the security manager.
  void *env = nullptr;
  if (!CallStack::current().isExitThread && java.vm->GetEnv(&env, JNI_VERSION_1_6) != JNI_OK)
    env = nullptr;
  const SavedException saved(static_cast<JNIEnv *>(env));
  try {
    Call call(CallStack::current(), instance, static_cast<JNIEnv *>(env));
    call.setAttached(false);
    call.setClosing();
    const Visit visit(instance.sandbox, Visit::Timed::Closing);
    ++instance.loaded->otherVisits;
    body(visit.thread());
    return true;
  } catch (const std::exception &) {
    if (instance.sandbox.superseded())
      instance.process().wakeWaiters();
    return false;
  }
}

/// Leaving a sandbox may release references, which would block. So `work` says when it is done, and
/// the process does not wait for its thread.
template <typename Work> std::future<void> startBeforeExit(Work work) {
  std::promise<void> done;
  std::future<void> finished = done.get_future();
  std::thread([work = std::move(work), done = std::move(done)]() mutable {
    CallStack::current().isExitThread = true;
    work(done);
  }).detach();
  return finished;
}

template <typename Done> void flushThen(Instance &instance, const Done &done) {
  const abi::Function *flush = instance.sandbox.hook(CHERI_HOOK_FLUSH);
  if (flush == nullptr)
    return;
  const auto deadline = steady_clock::now() + kLongestEnding;
  for (uint64_t attempt = 0; attempt < kMostFlushAttempts; ++attempt) {
    const bool flushed = visitToClose(instance, [&](Thread &thread) {
      thread.call(*flush, {{integer(attempt)}});
      done();
    });
    if (flushed || steady_clock::now() >= deadline)
      return;
  }
}

void endProcess() {
  noteExit();
  // Never destroyed: the end of a sandbox calls the JVM.
  auto &instances = *new std::vector<std::shared_ptr<Instance>>;
  std::unique_lock lock(watched.mutex);
  for (const auto &[key, weak] : watched.instances)
    if (std::shared_ptr<Instance> instance = weak.lock())
      instances.push_back(std::move(instance));
  lock.unlock();
  // Each sandbox has a thread of its own, so one that hangs costs the others nothing.
  std::vector<std::future<void>> running;
  const auto awaitAll = [&] {
    const auto deadline = steady_clock::now() + kLongestEnding;
    for (const std::future<void> &each : std::exchange(running, {}))
      each.wait_until(deadline);
  };
  const auto flushAll = [&] {
    for (const std::shared_ptr<Instance> &instance : instances)
      if (instance->sandbox.hook(CHERI_HOOK_FLUSH) != nullptr && !instance->sandbox.retired())
        running.push_back(startBeforeExit([instance](std::promise<void> &done) {
          flushThen(*instance, [&] { done.set_value(); });
        }));
    awaitAll();
  };
  try {
    // Handlers that hang must not cost what is buffered already.
    flushAll();
    for (const std::shared_ptr<Instance> &instance : instances)
      if (const abi::Function *exit = instance->sandbox.hook(CHERI_HOOK_EXIT);
          exit != nullptr && instance->scope == policy::Scope::Global &&
          !instance->sandbox.superseded())
        running.push_back(startBeforeExit([instance, exit](std::promise<void> &done) {
          visitToClose(*instance, [&](Thread &thread) {
            thread.call(*exit);
            done.set_value();
          });
        }));
    awaitAll();
    flushAll();
  } catch (const std::system_error &error) {
    std::fprintf(stderr, "cheri-jni: cannot flush the sandboxes' streams: %s\n", error.what());
  }
}

} // namespace

void flushStreams(Instance &instance) noexcept {
  flushThen(instance, [] {});
}

void closeStreams(Instance &instance, std::span<const uint64_t> streams) noexcept {
  const abi::Function *close = instance.sandbox.hook(CHERI_HOOK_CLOSE_STREAM);
  if (close == nullptr || streams.empty())
    return;
  visitToClose(instance, [&](Thread &thread) {
    for (const uint64_t address : streams)
      if (const std::optional<Pointer> stream = thread.ownPointer(address))
        thread.call(*close, {{stream->word()}});
  });
}

void endThread(Sandbox &sandbox) noexcept {
  Instance &instance = Instance::of(sandbox);
  // A Method sandbox has passed to other threads.
  if (instance.scope == policy::Scope::Method || sandbox.retired())
    return;
  try {
    const OwnThread own(instance, nullptr);
    CallStack::currentCall().setClosing();
    try {
      const Visit visit(sandbox);
      visit.thread().call(*sandbox.hook(CHERI_HOOK_THREAD_EXIT));
    } catch (const Fault &fault) {
      if (fault.kind() == FaultKind::Reset)
        return;
      decideRestart(CallStack::currentCall(), fault);
      supervisor().threadFaulted(fault);
    }
  } catch (const std::exception &error) {
    std::fprintf(stderr, "cheri-jni: cannot run a thread's destructors: %s\n", error.what());
  }
}

void watchForExit(Instance &instance) {
  [[maybe_unused]] static const int registered = std::atexit(endProcess);
  const std::scoped_lock lock(watched.mutex);
  watched.instances.emplace(&instance, instance.share());
}

void stopWatchingForExit(Instance &instance) {
  const std::scoped_lock lock(watched.mutex);
  watched.instances.erase(&instance);
}

} // namespace cheri::jvm
