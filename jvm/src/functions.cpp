#include "functions.h"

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

[[noreturn, gnu::cold, gnu::noinline]] void blame(uint32_t operation, const Fault &fault) {
  throw Fault(fault.kind(), cheri::format("{}: {}", kNames[operation], fault.message()));
}

/// Gives the sandbox the JVM's pending exception, or else the one that is being handled.
[[gnu::cold, gnu::noinline]] Word fail(Call &call, uint32_t operation, bool isPending) {
  try {
    if (!isPending)
      call.inJava([&] { translateException(call.env()); });
    call.takeException();
  } catch (const Fault &fault) {
    blame(operation, fault);
  }
  return integer(toBits(functionTable.entries()[operation].failure));
}

[[gnu::cold, gnu::noinline]] void checkDetached(uint32_t operation) {
  if (needsAttachment(static_cast<Operation>(operation)))
    misuse("{}: this thread has not called AttachCurrentThread", kNames[operation]);
}

} // namespace

void initializeFunctions() {
  for (const auto add : {addArrayFunctions, addBufferFunctions, addClassFunctions,
                         addExceptionFunctions, addFieldFunctions, addMethodFunctions,
                         addReferenceFunctions, addStringFunctions, addThreadFunctions})
    add(functionTable);
  for (size_t i = 0; i < kNames.size(); ++i)
    if (functionTable.entries()[i].handler == nullptr)
      throw std::logic_error(cheri::format("the checked JNI lacks {}", kNames[i]));
}

Word serveJni(Thread &thread, uint32_t operation) {
  if (operation >= kNames.size())
    misuse("there is no JNI function {}", operation);
  operation = confine(operation, kNames.size());
  Call &call = *ThreadState::current().innermost;
  call.setThread(thread);
  if (!call.isAttached()) [[unlikely]]
    checkDetached(operation);
  try {
    return functionTable.entries()[operation].handler(call);
  } catch (const Thrown &) {
    return fail(call, operation, /*isPending=*/true);
  } catch (const Exhausted &) {
    if (call.env() == nullptr)
      throw;
    return fail(call, operation, /*isPending=*/false);
  } catch (const Fault &fault) {
    blame(operation, fault);
  }
}

std::string copyName(Call &call, Pointer name) {
  if (name.isNull())
    misuse("a name or signature is null");
  return call.thread().copyString(name, kLongestName + 1);
}

const Member &lookUpMember(Call &call, const Catalog::Query &query) {
  Catalog &catalog = call.library().catalog();
  if (const Member *known = catalog.recall(query))
    return *known;
  jobject host = call.host();
  return *call.inJava([&] { return &catalog.lookUp(call.env(), host, query); });
}

void requireInherits(Call &call, const Type &type, const Member &member) {
  if (&type != member.declaring &&
      !call.env()->IsAssignableFrom(type.handle, member.declaring->handle))
    misuse("{} is not a member of {}", member.name, type.name);
}

void requireVersion(jint version, std::string_view jdk) {
  if (java.version < version)
    misuse("this JVM does not have the function, which needs JDK {}; check GetVersion first", jdk);
}

void reportCopy(Call &call, Pointer isCopy, bool value) {
  if (!isCopy.isNull())
    call.thread().store<jboolean>(isCopy, value);
}

} // namespace cheri::jvm
