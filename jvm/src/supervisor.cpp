#include "supervisor.h"

#include "call.h"
#include "endings.h"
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

void tellHost(jmethodID method, std::string_view message) {
  askHost([&](JNIEnv *env, jobject host) {
    env->CallVoidMethod(host, method, newString(env, message).get());
  });
}

class JvmSupervisor final : public kernel::Supervisor {
public:
  void countDenial() override { ++currentCall().library().denials; }
  void log(const std::string &message) override { tellHost(java.host.denied, message); }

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
    const auto [holder, field] = java.securityManager;
    if (field == nullptr)
      return false;
    if (isExitThread())
      return hasSeenManager;
    JNIEnv *env = envOf(currentCall());
    if (env == nullptr)
      return true; // Fail closed: `permits` will refuse.
    jobject manager = env->GetStaticObjectField(holder, field);
    if (manager == nullptr)
      return false;
    env->DeleteLocalRef(manager);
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

  void beforeBlocking() override { currentCall().pins().suspend(); }
  void afterBlocking() override { currentCall().pins().resume(); }

  ThreadWrapper wrapThread() override {
    // The context holds class loaders, so it must not be a root.
    auto context = std::make_shared<std::optional<Anchor::Kept>>();
    Call &call = currentCall();
    const Worker *creator = Worker::of(call);
    const bool captured =
        java.securityManager.field == nullptr || askHost([&](JNIEnv *env, jobject host) {
          const Local<> inherited(
              env, creator != nullptr ? env->NewLocalRef(creator->securityContext())
                                      : env->CallObjectMethod(host, java.host.securityContext));
          if (inherited.get() != nullptr)
            context->emplace(call.library().anchor().keep(env, inherited.get()));
        });
    if (!captured)
      call.instance().sandbox.retire("a new thread's security context could not be captured");
    // The context goes first, while the library and its anchor are still there.
    return [owned = std::pair(call.instance().share(), context)](const auto &body) {
      const auto &[instance, kept] = owned;
      Worker worker(*instance, *kept ? (*kept)->get() : nullptr);
      body();
    };
  }
};

} // namespace

kernel::Supervisor &supervisor() {
  static auto &instance = *new JvmSupervisor;
  return instance;
}

} // namespace cheri::jvm
