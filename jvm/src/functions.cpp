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

/// Runs a handler, and gives the sandbox whatever Java exception it causes.
Word run(Call &call, const FunctionTable::Entry &entry) {
  try {
    return entry.handler(call);
  } catch (const Thrown &) {
    call.takeException();
  } catch (const Exhausted &) {
    if (call.env() == nullptr)
      throw;
    call.inJava([&] { translateException(call.env()); });
    call.takeException();
  }
  return integer(toBits(entry.failure));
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
  try {
    if (!call.isAttached && needsAttachment(static_cast<Operation>(operation))) [[unlikely]]
      misuse("this thread has not called AttachCurrentThread");
    return run(call, functionTable.entries()[operation]);
  } catch (const Fault &fault) {
    throw Fault(fault.kind(), cheri::format("{}: {}", kNames[operation], fault.message()));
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
