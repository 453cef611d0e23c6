#include "supervisor.h"

#include "call.h"
#include "endings.h"
#include "errands.h"
#include "reaper.h"
#include "worker.h"

namespace cheri::jvm {
namespace {

constinit std::atomic<bool> hasSeenManager = false;

Call &currentCall() { return ThreadState::currentCall(); }

JNIEnv *envOf(const Call &call) {
  Worker *worker = Worker::of(call);
  return worker != nullptr ? worker->env() : call.env();
}

/// Runs `work(env, host)` with no array pinned. False if it could not run, or threw.
template <typename Work> bool askHost(const Work &work) noexcept {
  Call &call = currentCall();
  JNIEnv *env = envOf(call);
  if (env == nullptr)
    return false;
  bool succeeded = false;
  call.pins().suspend();
  try {
    const Local<> host(env, env->NewLocalRef(call.library().host()));
    if (host.get() != nullptr) {
      work(env, host.get());
      succeeded = !env->ExceptionCheck();
    }
  } catch (...) {
    succeeded = false;
  }
  env->ExceptionClear();
  call.pins().resume();
  return succeeded;
}

/// Whether allocating in the Java heap could wait for a pin whose holder waits for this thread.
bool mustNotAllocate(Call &call) {
  return java.pinning == Pinning::StopsCollector &&
         call.library().criticals == Library::Criticals::InPlace &&
         (call.pins().count() != 0 || Worker::of(call) != nullptr);
}

bool looksForSecurityManager(Call &call) {
  if (call.env() == nullptr && java.pinning == Pinning::StopsCollector) {
    const std::shared_lock attaching(call.library().attaching);
    if (mustNotAllocate(call))
      return askForSecurityManager();
    envOf(call);
  }
  // With no `JNIEnv`, fail closed: `permits` will refuse.
  JNIEnv *env = envOf(call);
  return env == nullptr || hasSecurityManager(env);
}

/// What a thread of a sandbox has inherited, and hands on to those that it starts.
struct Inheritance {
  /// It holds class loaders, so it must not be a root.
  std::optional<Anchor::Kept> securityContext;
  /// False if it was started inside a critical region while there was no security manager.
  bool isKnown = true;
};
constinit thread_local const std::shared_ptr<const Inheritance> *inheritanceOfThread = nullptr;

std::shared_ptr<const Inheritance> captureInheritance(Call &call) {
  if (Worker::of(call) != nullptr)
    return inheritanceOfThread != nullptr ? *inheritanceOfThread : std::make_shared<Inheritance>();
  const auto captured = std::make_shared<Inheritance>();
  if (java.securityManager.field == nullptr)
    return captured;
  if (mustNotAllocate(call) && !hasSecurityManager(call.env())) {
    captured->isKnown = false;
    return captured;
  }
  if (!askHost([&](JNIEnv *env, jobject host) {
        const Local<> context(env, env->CallObjectMethod(host, java.host.securityContext));
        if (context.get() != nullptr)
          captured->securityContext.emplace(call.library().anchor().keep(env, context.get()));
      }))
    call.instance().sandbox.retire("a new thread's security context could not be captured");
  return captured;
}

class JvmSupervisor final : public kernel::Supervisor {
public:
  void countDenial() override { ++currentCall().library().denials; }
  void log(const std::string &message) override {
    if (mustNotAllocate(currentCall()))
      return logAside(currentCall().instance().library, message);
    askHost([&](JNIEnv *env, jobject host) {
      env->CallVoidMethod(host, java.host.denied, newString(env, message).get());
    });
  }

  void threadFaulted(const Fault &fault) override {
    // The thread has left the sandbox, so its pins can no longer be suspended.
    currentCall().abandon();
    askHost([&](JNIEnv *env, jobject host) {
      env->CallVoidMethod(host, java.host.threadFaulted, newString(env, name(fault.kind())).get(),
                          newString(env, fault.report()).get());
      propagate(env);
      // No call may ever come to find that the sandbox has been superseded.
      currentCall().library().hasLostThread = true;
      reap(env);
    });
  }

  bool hasSecurityManager() override {
    if (java.securityManager.field == nullptr)
      return false;
    if (isExitThread())
      return hasSeenManager;
    if (!looksForSecurityManager(currentCall()))
      return false;
    if (java.pinning == Pinning::StopsCollector)
      currentCall().library().criticals = Library::Criticals::Copied;
    if (!hasSeenManager)
      hasSeenManager = true;
    return true;
  }

  bool permits(const kernel::Permission &permission) override {
    static constexpr std::array kTypes{"runtime", "file", "socket"};
    // Nobody is left to ask. As in Java, a file that was opened for writing can be written.
    if (isExitThread())
      return permission.kind == kernel::Permission::Kind::Runtime &&
             permission.name == "writeFileDescriptor";
    const Worker *worker = Worker::of(currentCall());
    if (worker != nullptr && inheritanceOfThread != nullptr && !(*inheritanceOfThread)->isKnown)
      return false;
    jint verdict = 0;
    const bool answered = askHost([&](JNIEnv *env, jobject host) {
      verdict = env->CallIntMethod(
          host, java.host.checkPermission,
          newString(env, kTypes[static_cast<size_t>(permission.kind)]).get(),
          newString(env, permission.name).get(),
          newString(env, permission.action == nullptr ? "" : permission.action).get(),
          worker == nullptr ? nullptr : worker->securityContext());
    });
    return answered && verdict > 0;
  }

  ThreadWrapper wrapThread() override {
    Call &call = currentCall();
    // The context goes first, while the library and its anchor are still there.
    return
        [owned = std::pair(call.instance().share(), captureInheritance(call))](const auto &body) {
          const auto &[instance, inheritance] = owned;
          const std::optional<Anchor::Kept> &context = inheritance->securityContext;
          inheritanceOfThread = &inheritance;
          Worker worker(*instance, context ? context->get() : nullptr);
          body();
      inheritanceOfThread = nullptr;
        };
  }
};

} // namespace

kernel::Supervisor &supervisor() {
  static auto &instance = *new JvmSupervisor;
  return instance;
}

} // namespace cheri::jvm
