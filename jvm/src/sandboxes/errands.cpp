#include "sandboxes/errands.h"

#include <pthread.h>

#include <future>
#include <semaphore>
#include <thread>

namespace cheri::jvm {
namespace {

struct Answerer {
  std::once_flag started;
  std::atomic<bool> isRunning = false;
  /// Held from a question to its answer.
  std::mutex turn;
  std::binary_semaphore asked{0};
  std::binary_semaphore answered{0};
  bool answer = true;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Answerer &answerer = *new Answerer;

/// Reading a static field allocates nothing.
void answerForEver(std::promise<void> attached) {
  pthread_setname_np(pthread_self(), "cheri-errands");
  JavaVMAttachArgs arguments{JNI_VERSION_1_6, const_cast<char *>("cheri-jni errands"), nullptr};
  void *env = nullptr;
  answerer.isRunning = java.vm->AttachCurrentThreadAsDaemon(&env, &arguments) == JNI_OK;
  attached.set_value();
  while (answerer.isRunning) {
    answerer.asked.acquire();
    answerer.answer = hasSecurityManager(static_cast<JNIEnv *>(env));
    answerer.answered.release();
  }
}

void logOnThisThread(const LoadedClass &loaded, std::string_view message) {
  const ScopedEnv scoped;
  JNIEnv *env = scoped.get();
  if (env == nullptr)
    return;
  try {
    const Local<> javaHalf(env, env->NewLocalRef(loaded.javaHalf()));
    if (javaHalf.get() != nullptr)
      env->CallVoidMethod(javaHalf.get(), java.callbacks.denied, newString(env, message).get());
  } catch (...) { // NOLINT(bugprone-empty-catch): there is nowhere else to say so.
  }
  env->ExceptionClear();
}

} // namespace

void logAside(std::shared_ptr<LoadedClass> loaded, std::string message) noexcept {
  constexpr std::chrono::milliseconds kPatience{200};
  try {
    std::packaged_task task([loaded = std::move(loaded), message = std::move(message)] {
      logOnThisThread(*loaded, message);
    });
    const std::future<void> done = task.get_future();
    std::thread(std::move(task)).detach();
    done.wait_for(kPatience);
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): likewise.
  }
}

bool hasSecurityManager(JNIEnv *env) {
  const auto [holder, field] = java.securityManager;
  jobject manager = field != nullptr ? env->GetStaticObjectField(holder, field) : nullptr;
  if (manager != nullptr)
    env->DeleteLocalRef(manager);
  return manager != nullptr;
}

void startAnswering() {
  try {
    std::call_once(answerer.started, [] {
      std::promise<void> attached;
      const std::future<void> done = attached.get_future();
      std::thread(answerForEver, std::move(attached)).detach();
      done.wait();
    });
  } catch (const std::system_error &error) {
    throw Exhausted(std::string("cannot start a thread of the runtime: ") + error.what());
  }
}

bool askForSecurityManager() {
  if (!answerer.isRunning)
    return true;
  const std::scoped_lock lock(answerer.turn);
  answerer.asked.release();
  answerer.answered.acquire();
  return answerer.answer;
}

} // namespace cheri::jvm
