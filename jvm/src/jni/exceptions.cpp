// Throwing, inspecting and clearing exceptions.
#include "host/unicode.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

Status throwObject(Call &call, Required<Builtin::Throwable> throwable) {
  call.setPending(throwable.get());
  return {};
}

Status throwNew(Call &call, NamedClass thrown, Pointer message) {
  JNIEnv *env = call.env();
  const Type &type = thrown.type;
  if (!env->IsAssignableFrom(type.handle, builtin(Builtin::Throwable).handle))
    misuse("{} is not a subclass of java.lang.Throwable", type.name);
  const std::string text =
      message.isNull() ? "" : encodeModifiedUtf8(decodeUtf8(call.thread().copyString(message)));
  // The JVM picks the constructor, of any access, and throws whatever goes wrong with it instead.
  const char *given = message.isNull() ? nullptr : text.c_str();
  const jint code = call.inJava([&] {
    if (!java.isLax)
      return env->ThrowNew(type.handle, given);
    throwChecked(env, type.handle, given);
    return JNI_OK;
  });
  call.takeException();
  return {code};
}

Pointer exceptionOccurred(Call &call) {
  if (call.pending() == nullptr)
    return {};
  return newLocal(call, call.env()->NewLocalRef(call.pending()),
                  Facts::instanceOf(builtin(Builtin::Throwable)));
}

jboolean exceptionCheck(Call &call) { return call.pending() != nullptr; }

void exceptionClear(Call &call) {
  if (call.pending() != nullptr)
    call.setPending(nullptr);
}

void exceptionDescribe(Call &call) {
  if (call.pending() == nullptr)
    return;
  JNIEnv *env = call.env();
  call.inJava([&] {
    env->Throw(call.pending());
    env->ExceptionDescribe();
    env->ExceptionClear();
  });
  exceptionClear(call);
}

void fatalError(Call &call, Pointer message) {
  constexpr size_t kLongestMessage = 1024;
  throw Fault(FaultKind::Abort,
              message.isNull() ? "no message"
                               : printable(call.thread().copyString(message, kLongestMessage)));
}

} // namespace

void addExceptionFunctions(FunctionTable &table) {
  table.add<throwObject>(Operation::Throw);
  table.add<throwNew>(Operation::ThrowNew);
  table.add<exceptionOccurred>(Operation::ExceptionOccurred);
  table.addWithShortCut<exceptionCheck, Operation::ExceptionCheck>();
  table.add<exceptionClear>(Operation::ExceptionClear);
  table.add<exceptionDescribe>(Operation::ExceptionDescribe);
  table.add<fatalError>(Operation::FatalError);
}

} // namespace cheri::jvm
