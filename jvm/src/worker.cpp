#include "worker.h"

#include "revoker.h"

namespace cheri::jvm {
namespace {

constinit thread_local Worker *currentWorker = nullptr;

} // namespace

Worker::Worker(Instance &instance, jobject securityContext)
    : securityContext_(securityContext),
      call_(ThreadState::current(), instance, nullptr, pending_) {
  call_.setAttached(false);
  currentWorker = this;
}

Worker::~Worker() {
  leaveJvm();
  ++call_.library().otherVisits;
  currentWorker = nullptr;
}

Worker *Worker::current() { return currentWorker; }

Worker *Worker::of(const Call &call) {
  return currentWorker != nullptr && &currentWorker->call_ == &call ? currentWorker : nullptr;
}

JNIEnv *Worker::env() {
  void *env = call_.env();
  if (env == nullptr && java.vm->AttachCurrentThreadAsDaemon(&env, nullptr) == JNI_OK)
    call_.setEnv(static_cast<JNIEnv *>(env));
  return call_.env();
}

jint Worker::attach(std::string name, bool asDaemon) {
  const jint status = call_.inJava([&] {
    leaveJvm();
    JavaVMAttachArgs arguments{JNI_VERSION_1_6, name.empty() ? nullptr : name.data(), nullptr};
    void *env = nullptr;
    const jint result = asDaemon ? java.vm->AttachCurrentThreadAsDaemon(&env, &arguments)
                                 : java.vm->AttachCurrentThread(&env, &arguments);
    if (result == JNI_OK)
      call_.setEnv(static_cast<JNIEnv *>(env));
    return result;
  });
  if (status != JNI_OK)
    return status;
  host_ = Global::strong(call_.env(), call_.library().host());
  if (!host_)
    return JNI_ERR;
  seals_ = call_.thread().pushSeals();
  call_.setAttached(true);
  return JNI_OK;
}

void Worker::detach() {
  call_.finish(nullptr);
  call_.thread().popSeals(seals_);
  call_.inJava([&] { leaveJvm(); });
}

void Worker::leaveJvm() {
  JNIEnv *env = call_.env();
  if (env == nullptr)
    return;
  call_.abandon();
  exitOrphanedMonitors(env, ThreadState::current(), &call_.instance());
  noteActivity(env, call_.instance());
  if (pending_) // The JVM gives it to the uncaught-exception handler.
    env->Throw(call_.pending());
  pending_ = {};
  host_ = {};
  call_.setAttached(false);
  java.vm->DetachCurrentThread();
  call_.setEnv(nullptr);
}

} // namespace cheri::jvm
