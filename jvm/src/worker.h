// A thread that a sandbox started, as the JVM sees it.
#pragma once

#include <string>

#include "call.h"

namespace cheri::jvm {

/// Lives on the thread's stack, around its body.
class Worker {
public:
  /// `securityContext` is its creator's, and may be null.
  Worker(Instance &instance, jobject securityContext);
  ~Worker();
  Worker(const Worker &) = delete;
  Worker &operator=(const Worker &) = delete;

  /// Null unless `call` is a worker's own, with no Java frame above it.
  static Worker *of(const Call &call);
  /// The worker that the current thread is, or null.
  static Worker *current();

  /// These two serve the sandbox's own requests.
  jint attach(std::string name, bool asDaemon);
  void detach();
  /// For the runtime's use. Attaches the thread if need be, unseen by the sandbox. May be null.
  JNIEnv *env();

  [[nodiscard]] jobject securityContext() const { return securityContext_; }

private:
  void leaveJvm();

  jobject securityContext_;
  Global pending_;
  /// Keeps the class loader alive while the sandbox can use its classes.
  Global host_;
  SealMark seals_{};
  Call call_;
};

} // namespace cheri::jvm
