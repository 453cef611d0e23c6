#include "jni/functions.h"

#include <stdexcept>

#include "cheri/speculation.h"

namespace cheri::jvm {
namespace {

#define CHERI_NAME(result, name, ...) #name,
constexpr std::array kNames{CHERI_JNI_ENV_FUNCTIONS(CHERI_NAME, CHERI_NAME, CHERI_NAME)
                                CHERI_JNI_VM_FUNCTIONS(CHERI_NAME, CHERI_NAME)};
#undef CHERI_NAME

/// A class file can hold no longer name.
constexpr size_t kLongestName = 65535;

constinit FunctionTable functionTable;

bool needsAttachment(Operation operation) {
  return operation < Operation::DestroyJavaVM && operation != Operation::GetJavaVM;
}

[[gnu::always_inline]] inline Word handle(Call &call, Thread &thread, uint32_t operation) {
  try {
    return functionTable.handler(operation)(call);
  } catch (...) {
    return failFunction(thread, operation);
  }
}

/// For a thread's first function, and for a sandbox's own thread that is not attached.
[[gnu::cold, gnu::noinline]] Word admitAndHandle(Thread &thread, uint32_t operation) {
  Call &call = CallStack::currentCall(thread);
  if (!call.isAttached()) {
    call.setThread(thread);
    if (needsAttachment(static_cast<Operation>(operation)))
      misuse("{}: this thread has not called AttachCurrentThread", kNames[operation]);
  }
  return handle(call, thread, operation);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseOperation(uint32_t operation) {
  misuse("there is no JNI function {}", operation);
}

} // namespace

void initializeFunctions() {
  for (const auto add : {addArrayFunctions, addBufferFunctions, addClassFunctions,
                         addExceptionFunctions, addFieldFunctions, addMethodFunctions,
                         addReferenceFunctions, addStringFunctions, addThreadFunctions})
    add(functionTable);
  for (size_t i = 0; i < kNames.size(); ++i)
    if (functionTable.handler(i) == nullptr)
      throw std::logic_error(cheri::format("the checked JNI lacks {}", kNames[i]));
}

Word dispatchJni(abi::Context *context, uint32_t operation) {
  if (operation >= kNames.size()) [[unlikely]]
    return serveJniInFull(context, operation);
  return functionTable.service(confine(operation, kNames.size()))(context, operation);
}

[[gnu::flatten]] Word serveJniInFull(abi::Context *context, uint32_t operation) noexcept {
  return Thread::serve<serveJni>(context, operation);
}

Word leaveShortCut(Thread &thread, uint32_t operation) {
  thread.noteEvent();
  return serveJni(thread, operation);
}

[[gnu::always_inline]] Word serveJni(Thread &thread, uint32_t operation) {
  if (operation >= kNames.size())
    refuseOperation(operation);
  operation = confine(operation, kNames.size());
  const CallStack *stack = CallStack::notedIn(thread);
  if (stack == nullptr || !stack->innermost->isAttached()) [[unlikely]]
    return admitAndHandle(thread, operation);
  return handle(*stack->innermost, thread, operation);
}

Word serveJniOnLaxJvm(Thread &thread, uint32_t operation) {
  // The functions of the `JavaVM` may attach or detach the thread.
  const bool isOfVm = operation >= static_cast<uint32_t>(Operation::DestroyJavaVM);
  JNIEnv *env = isOfVm ? nullptr : CallStack::currentCall(thread).env();
  if (env != nullptr && !hasJavaStack(env))
    throw Fault(FaultKind::StackOverflow, "the thread's Java stack is full; raise -Xss");
  const ScratchFrame frame(env);
  return serveJni(thread, operation);
}

Word failFunction(Thread &thread, uint32_t operation) {
  thread.noteEvent();
  Call &call = CallStack::currentCall(thread);
  endGlobalUses(call);
  try {
    try {
      throw;
    } catch (const Thrown &) {
      call.takeException();
    } catch (const Exhausted &) {
      if (call.env() == nullptr)
        throw;
      call.inJava([&] { translateException(call.env()); });
      call.takeException();
    }
  } catch (Fault &fault) {
    fault.addContext(kNames[operation]);
    throw;
  }
  return integer(toBits(functionTable.failure(operation)));
}

const Member &unsealId(Call &call, Pointer sealed, SealType type) {
  call.requireClasses();
  if (sealed.isNull())
    misuse("the {} ID is null; if another call cached it, make that call from a class "
           "initialiser or JNI_OnLoad, which each new sandbox repeats",
           type == kFieldId ? "field" : "method");
  return call.instance().ids.unseal(call.thread(), sealed, type);
}

std::string copyName(Call &call, Pointer name) {
  if (name.isNull())
    misuse("a name or signature is null");
  return call.thread().copyString(name, kLongestName + 1);
}

const Member &lookUpMember(Call &call, const Catalog::Query &query) {
  Catalog &catalog = call.loaded().catalog();
  if (const Member *known = catalog.recall(query))
    return *known;
  jobject javaHalf = call.javaHalf();
  return *call.inJava([&] { return &catalog.lookUp(call.env(), javaHalf, query); });
}

void requireSubtype(Call &call, const Type &type, const Member &member) {
  const Type &declaring = *member.declaring;
  if (type.key != kNoKey ? !call.loaded().catalog().isSubtype(call.env(), type.key, declaring)
                         : !call.env()->IsAssignableFrom(type.handle, declaring.handle))
    misuse("{} is not a member of {}", member.name, type.name);
}

void requireVersion(jint version, std::string_view jdk) {
  if (java.version < version)
    misuse("this JVM does not have the function, which needs JDK {}; check GetVersion first", jdk);
}

} // namespace cheri::jvm
