// Java can free a direct buffer that is still reachable, with `Unsafe.invokeCleaner`. So the
// cleaner of each buffer that a sandbox uses is hooked, to revoke the buffer first.
#pragma once

#include <memory>

#include "cheri/sandbox.h"
#include "java_vm.h"

namespace cheri::jvm {

void initializeCleaners(JNIEnv *env);

/// While it exists, Java does not free the memory of a direct buffer. Any thread may destroy it.
class BufferHold {
public:
  /// Faults if the memory has been freed. Runs Java.
  BufferHold(JNIEnv *env, jobject buffer);
  ~BufferHold();
  BufferHold(const BufferHold &) = delete;
  BufferHold &operator=(const BufferHold &) = delete;

  /// Names the shared capability whose revocation ends this hold.
  void setDelegation(Sandbox &sandbox, Pointer memory) const;

private:
  /// Of the buffer that owns the memory. Null if no cleaner does.
  void *address_ = nullptr;
};

} // namespace cheri::jvm
