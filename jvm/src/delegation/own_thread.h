// A thread that a sandbox started, as the JVM sees it.
#pragma once

#include <string>

#include "delegation/call.h"

namespace cheri::jvm {

/// Lives on the thread's stack, around its body.
class OwnThread {
public:
  /// `securityContext` is its creator's, and may be null.
  OwnThread(Instance &instance, jobject securityContext);
  ~OwnThread();
  OwnThread(const OwnThread &) = delete;
  OwnThread &operator=(const OwnThread &) = delete;

  /// Null unless `call` is that of such a thread, with no Java frame above it.
  static OwnThread *of(const Call &call);

  /// These two serve the sandbox's own requests.
  jint attach(std::string name, bool asDaemon);
  void detach();
  /// For the runtime's use. Attaches the thread if need be, unseen by the sandbox. May be null.
  JNIEnv *env();

  [[nodiscard]] jobject securityContext() const { return securityContext_; }

private:
  void leaveJvm();

  jobject securityContext_;
  /// Keeps the class loader alive while the sandbox can use its classes.
  Global javaHalf_;
  SealMark seals_{};
  Call call_;
};

} // namespace cheri::jvm
