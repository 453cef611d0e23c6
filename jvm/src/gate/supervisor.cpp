#include "gate/supervisor.h"

#include "delegation/call.h"
#include "delegation/own_thread.h"
#include "host/lax_jvm.h"
#include "host/reaper.h"
#include "sandboxes/errands.h"

namespace cheri::jvm {
namespace {

constinit std::atomic<bool> hasSeenManager = false;
constinit std::atomic<bool> isExiting = false;

Call &currentCall() { return CallStack::currentCall(); }

JNIEnv *envOf(const Call &call) {
  OwnThread *own = OwnThread::of(call);
  return own != nullptr ? own->env() : call.env();
}

/// Runs `work(env, javaHalf)` with no array pinned. False if it could not run, or threw.
template <typename Work> bool askJava(const Work &work) noexcept {
  Call &call = currentCall();
  JNIEnv *env = envOf(call);
  if (env == nullptr)
    return false;
  const auto ask = [&] {
    const ScratchFrame frame(env);
    bool succeeded = false;
    try {
      const Local<> javaHalf(env, env->NewLocalRef(call.loaded().javaHalf()));
      if (javaHalf.get() != nullptr) {
        work(env, javaHalf.get());
        succeeded = !env->ExceptionCheck();
      }
    } catch (...) {
      succeeded = false;
    }
    env->ExceptionClear();
    return succeeded;
  };
  // A call that is not attached has no pins, and may have no `Thread`.
  return call.isAttached() ? call.inJava(ask) : ask();
}

/// Whether allocating in the Java heap could wait for a pin whose holder waits for this thread.
bool mustNotAllocate(Call &call) {
  return java.pinning == Pinning::StopsCollector &&
         call.loaded().criticals == LoadedClass::Criticals::InPlace &&
         (call.pins().count() != 0 || OwnThread::of(call) != nullptr);
}

bool looksForSecurityManager(Call &call) {
  if (call.env() == nullptr && java.pinning == Pinning::StopsCollector) {
    const std::shared_lock attaching(call.loaded().attaching);
    if (mustNotAllocate(call))
      return askForSecurityManager();
    envOf(call);
  }
  // With no `JNIEnv`, fail closed: `permits` will refuse.
  JNIEnv *env = envOf(call);
  const ScratchFrame frame(env);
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
  if (call.isClosing())
    return std::make_shared<Inheritance>(std::nullopt, /*isKnown=*/false);
  if (OwnThread::of(call) != nullptr)
    return inheritanceOfThread != nullptr ? *inheritanceOfThread : std::make_shared<Inheritance>();
  const auto captured = std::make_shared<Inheritance>();
  if (java.securityManager.field == nullptr)
    return captured;
  if (mustNotAllocate(call) && !hasSecurityManager(call.env())) {
    captured->isKnown = false;
    return captured;
  }
  if (!askJava([&](JNIEnv *env, jobject javaHalf) {
        const Local<> context(env, env->CallObjectMethod(javaHalf, java.callbacks.securityContext));
        if (context.get() != nullptr)
          captured->securityContext.emplace(call.loaded().anchor().keep(env, context.get()));
      }))
    call.instance().sandbox.retire("a new thread's security context could not be captured");
  return captured;
}

class JvmSupervisor final : public kernel::Supervisor {
public:
  void countDenial() override { ++currentCall().loaded().denials; }
  void log(const std::string &message) override {
    if (mustNotAllocate(currentCall()))
      return logAside(currentCall().instance().loaded, message);
    askJava([&](JNIEnv *env, jobject javaHalf) {
      env->CallVoidMethod(javaHalf, java.callbacks.denied, newString(env, message).get());
    });
  }

  void threadFaulted(const Fault &fault) override {
    // The thread has left the sandbox, so its pins can no longer be suspended.
    currentCall().abandon();
    currentCall().setAttached(false);
    askJava([&](JNIEnv *env, jobject javaHalf) {
      env->CallVoidMethod(javaHalf, java.callbacks.threadFaulted,
                          newString(env, name(fault.kind())).get(),
                          newString(env, fault.report()).get());
      propagate(env);
      // No call may ever come to find that the sandbox has been superseded.
      currentCall().loaded().hasLostThread = true;
      reap(env);
    });
  }

  bool hasSecurityManager() override {
    if (java.securityManager.field == nullptr)
      return false;
    if (isExiting)
      return hasSeenManager;
    if (!looksForSecurityManager(currentCall()))
      return false;
    if (java.pinning == Pinning::StopsCollector)
      currentCall().loaded().criticals = LoadedClass::Criticals::Copied;
    if (!hasSeenManager)
      hasSeenManager = true;
    return true;
  }

  bool permits(const kernel::Permission &permission) override {
    static constexpr std::array kTypes{"runtime", "file", "socket"};
    // There is no caller to ask about. As in Java, a file that was opened for writing can be
    // written.
    if (currentCall().isClosing())
      return permission.kind == kernel::Permission::Kind::Runtime &&
             permission.name == "writeFileDescriptor";
    const OwnThread *own = OwnThread::of(currentCall());
    if (own != nullptr && inheritanceOfThread != nullptr && !(*inheritanceOfThread)->isKnown)
      return false;
    jint verdict = 0;
    const bool answered = askJava([&](JNIEnv *env, jobject javaHalf) {
      verdict = env->CallIntMethod(
          javaHalf, java.callbacks.checkPermission,
          newString(env, kTypes[static_cast<size_t>(permission.kind)]).get(),
          newString(env, permission.name).get(),
          newString(env, permission.action == nullptr ? "" : permission.action).get(),
          own == nullptr ? nullptr : own->securityContext());
    });
    return answered && verdict > 0;
  }

  ThreadWrapper wrapThread() override {
    Call &call = currentCall();
    // The context goes first, while the loaded class and its anchor are still there.
    return
        [owned = std::pair(call.instance().share(), captureInheritance(call))](const auto &body) {
          const auto &[instance, inheritance] = owned;
          const std::optional<Anchor::Kept> &context = inheritance->securityContext;
          inheritanceOfThread = &inheritance;
          OwnThread own(*instance, context ? context->get() : nullptr);
          body();
          inheritanceOfThread = nullptr;
        };
  }
};

} // namespace

void noteSecurityManager(JNIEnv *env) {
  if (hasSecurityManager(env))
    hasSeenManager = true;
}

void noteExit() { isExiting = true; }

kernel::Supervisor &supervisor() {
  static auto &instance = *new JvmSupervisor;
  return instance;
}

} // namespace cheri::jvm
