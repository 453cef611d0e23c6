// Monitors, and the functions of the `JavaVM`.
#include "delegation/own_thread.h"
#include "host/unicode.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

Status monitorEnter(Call &call, Object object) {
  enterMonitor(call, object.get());
  return {};
}

Status monitorExit(Call &call, Object object) {
  exitMonitor(call, object.get());
  return {};
}

jboolean isVirtualThread(Call &call, Reference object) {
  requireVersion(JNI_VERSION_19, "21");
  return call.env()->IsVirtualThread(object.get());
}

Status getJavaVm(Call &call, Pointer vm) {
  call.thread().storeCapability(vm, Pointer(call.instance().vm));
  return {};
}

Status destroyJavaVm(Call & /*call*/) { misuse("a sandbox cannot destroy the JVM"); }

Status getEnv(Call &call, Pointer /*env*/, jint version) {
  if (!call.isAttached())
    return {JNI_EDETACHED};
  return {isJniVersion(version) ? JNI_OK : JNI_EVERSION};
}

/// The thread group among the arguments is ignored.
template <bool kDaemon> Status attach(Call &call, Pointer /*env*/, Pointer arguments) {
  if (call.isAttached())
    return {};
  // The sandbox is ending, or the process is.
  if (OwnThread::of(call) == nullptr)
    return {JNI_ERR};
  std::string name;
  if (!arguments.isNull()) {
    const Pointer text = call.thread().loadCapability(arguments + offsetof(JavaVMAttachArgs, name));
    if (!text.isNull())
      name = encodeModifiedUtf8(decodeUtf8(copyName(call, text)));
  }
  return {OwnThread::of(call)->attach(name, kDaemon)};
}

Status detach(Call &call) {
  OwnThread *own = OwnThread::of(call);
  if (own == nullptr && call.isAttached())
    misuse("a sandbox cannot detach a thread that is running Java");
  if (call.isAttached())
    own->detach();
  return {};
}

} // namespace

void addThreadFunctions(FunctionTable &table) {
  table.add<monitorEnter>(Operation::MonitorEnter);
  table.add<monitorExit>(Operation::MonitorExit);
  table.add<isVirtualThread>(Operation::IsVirtualThread);
  table.add<getJavaVm>(Operation::GetJavaVM);
  table.add<destroyJavaVm>(Operation::DestroyJavaVM);
  table.add<getEnv>(Operation::GetEnv);
  table.add<attach<false>>(Operation::AttachCurrentThread);
  table.add<attach<true>>(Operation::AttachCurrentThreadAsDaemon);
  table.add<detach>(Operation::DetachCurrentThread);
}

} // namespace cheri::jvm
