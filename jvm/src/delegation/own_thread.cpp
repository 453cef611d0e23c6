#include "delegation/own_thread.h"

#include "sandboxes/revoker_list.h"

namespace cheri::jvm {
namespace {

constinit thread_local OwnThread *currentOwnThread = nullptr;

} // namespace

OwnThread::OwnThread(Instance &instance, jobject securityContext)
    : securityContext_(securityContext), call_(CallStack::current(), instance, nullptr) {
  call_.setAttached(false);
  currentOwnThread = this;
}

OwnThread::~OwnThread() {
  leaveJvm();
  ++call_.loaded().otherVisits;
  currentOwnThread = nullptr;
}

OwnThread *OwnThread::of(const Call &call) {
  return currentOwnThread != nullptr && &currentOwnThread->call_ == &call ? currentOwnThread
                                                                          : nullptr;
}

JNIEnv *OwnThread::env() {
  void *env = call_.env();
  if (env == nullptr && java.vm->AttachCurrentThreadAsDaemon(&env, nullptr) == JNI_OK)
    call_.setEnv(static_cast<JNIEnv *>(env));
  return call_.env();
}

jint OwnThread::attach(std::string name, bool asDaemon) {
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
  javaHalf_ = Global::strong(call_.env(), call_.loaded().javaHalf());
  if (!javaHalf_)
    return JNI_ERR;
  seals_ = call_.thread().pushSeals();
  call_.setAttached(true);
  return JNI_OK;
}

void OwnThread::detach() {
  call_.finish(nullptr);
  call_.thread().popSeals(seals_);
  call_.inJava([&] { leaveJvm(); });
}

void OwnThread::leaveJvm() {
  JNIEnv *env = call_.env();
  if (env == nullptr)
    return;
  call_.abandon();
  exitOrphanedMonitors(env, CallStack::current(), &call_.instance());
  noteCallEnded(env, call_.instance());
  if (call_.pending() != nullptr) // The JVM gives it to the uncaught-exception handler.
    env->Throw(call_.pending());
  call_.setPending(nullptr);
  javaHalf_ = {};
  call_.setAttached(false);
  java.vm->DetachCurrentThread();
  call_.setEnv(nullptr);
}

} // namespace cheri::jvm
