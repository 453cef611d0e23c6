#include "target.h"

#include <algorithm>

#include "conversation.h"
#include "helper.h"

namespace cheri::process {
namespace {

/// What a function of the proxy does. It runs as a service, so it is host code and may throw.
struct Invocation {
  Thread &thread;
  const void *code;
  const Word *arguments;
  Pointer taggedScratch;
};
using Body = Word (*)(const Invocation &);

Word addressWord(const void *pointer) { return integer(reinterpret_cast<uintptr_t>(pointer)); }

/// This is all the sandboxed code that a proxy has. A fault jumps over its frame.
template <Body kBody, CheriService kService = CHERI_SERVICE_JNI>
Word invoke(abi::Context *context, const void *code, const Word *arguments) {
  context->arguments[0] = addressWord(reinterpret_cast<const void *>(kBody));
  context->arguments[1] = addressWord(code);
  context->arguments[2] = addressWord(arguments);
  context->arguments[3] = {context->threadLocals, context->firstThreadLocalTag};
  return context->services[kService](context, 0);
}

Word runBody(Thread &thread, uint32_t /*operation*/) {
  const auto body = reinterpret_cast<Body>(thread.argument(0).value);
  return body({thread, reinterpret_cast<const void *>(thread.argument(1).value),
               reinterpret_cast<const Word *>(thread.argument(2).value),
               Pointer(thread.argument(3))});
}

Conversation converse(const Invocation &call) { return {call.thread, call.taggedScratch}; }

Word callLibrary(const Invocation &call) {
  return converse(call).call(*static_cast<const Target *>(call.code), call.arguments);
}

Word start(const Invocation &call) {
  Helper &helper = Helper::of(call.thread.sandbox());
  try {
    helper.start(call.thread);
  } catch (const LoadError &error) {
    helper.host().refuseLibrary(call.thread, error.what());
    return {};
  }
  converse(call).order(wire::Order::Load);
  return {};
}

/// A second attempt would meet whatever stopped the first.
Word flush(const Invocation &call) {
  if (call.arguments[0].value == 0 && Helper::of(call.thread.sandbox()).isRunning())
    converse(call).order(wire::Order::Flush);
  return {};
}

Word runExitHandlers(const Invocation &call) {
  if (Helper::of(call.thread.sandbox()).isRunning())
    converse(call).order(wire::Order::Exit);
  return {};
}

Word endThread(const Invocation &call) {
  if (Helper::of(call.thread.sandbox()).isRunning() && laneOf(call.thread) != nullptr)
    converse(call).quit();
  return {};
}

Word attend(const Invocation &call) {
  converse(call).attend();
  return {};
}

Word serveNotification(const Invocation &call) {
  const auto *notification = reinterpret_cast<const Notification *>(call.arguments[0].value);
  Helper::of(call.thread.sandbox()).child().serve(call.thread, *notification);
  return {};
}

Word nothing(abi::Context * /*context*/, const void * /*code*/, const Word * /*arguments*/) {
  return {};
}

constexpr abi::Function kFlush{nullptr, invoke<flush>, "flush", "vl", 0};
constexpr abi::Function kExit{nullptr, invoke<runExitHandlers>, "exit", "v", 0};
constexpr abi::Function kEndThread{nullptr, invoke<endThread>, "end thread", "v", 0};
constexpr abi::Function kAttend{nullptr, invoke<attend>, "attend", "v", 0};
/// It is a call of the gate, so that a stop can interrupt it.
constexpr abi::Function kServe{nullptr, invoke<serveNotification, CHERI_SERVICE_GATE>, "serve",
                               "vl", 0};

Word setHooks(const Invocation &call) {
  call.thread.setHook(CHERI_HOOK_FLUSH, kFlush);
  call.thread.setHook(CHERI_HOOK_EXIT, kExit);
  call.thread.setHook(CHERI_HOOK_THREAD_EXIT, kEndThread);
  return {};
}

constexpr char letterInC(char javaLetter) {
  constexpr std::string_view kInJava = "VZBCSIJFDL[";
  constexpr std::string_view kInC = "vbbssilfdpp";
  return kInC[kInJava.find(javaLetter)];
}

constexpr bool isFloat(char javaLetter) { return javaLetter == 'F' || javaLetter == 'D'; }

} // namespace

Target::Target(uint32_t index, const char *name, std::string_view javaSignature) {
  std::string letters = "L" + lettersOf(javaSignature);
  const char result = letters.back();
  letters.pop_back();
  signature = {letterInC(result), 'p'};
  ArgumentLayout layout;
  layout.place(false); // The JNIEnv.
  for (const char letter : letters) {
    signature += letterInC(letter);
    parameters.push_back({static_cast<uint16_t>(layout.place(isFloat(letter))),
                          signature.back() == 'p', letter == '['});
  }
  head = {index, static_cast<uint8_t>(layout.spilled), 0, isFloat(result), false};
  function = {this, invoke<callLibrary>, name, signature.c_str(), 1};
}

Target::Target(uint32_t index, const char *name)
    : head{index, 0, 0, false, true}, parameters{{1, false, false}}, signature("ipp"),
      function{this, invoke<callLibrary>, name, signature.c_str(), 1} {}

std::string lettersOf(std::string_view javaSignature) {
  std::string letters;
  for (size_t next = 1; next < javaSignature.size(); ++next) {
    if (javaSignature[next] == ')')
      continue;
    const size_t start = std::exchange(next, javaSignature.find_first_not_of('[', next));
    const size_t dimensions = next - start;
    if (javaSignature[next] == 'L')
      next = javaSignature.find(';', next);
    const bool isPrimitive = javaSignature[next] != ';';
    letters += isPrimitive && dimensions <= 1 ? javaSignature[start] : 'L';
  }
  return letters;
}

std::span<const abi::Function> entryFunctions() {
  static constexpr std::array<abi::Function, 4> kFunctions{{
      {nullptr, invoke<setHooks>, "__cheri_entry_thread", "v", 1},
      {nullptr, nothing, "__cheri_entry_jni_env", "p", 1},
      {nullptr, nothing, "__cheri_entry_jni_vm", "p", 1},
      {nullptr, invoke<start>, "__cheri_entry_start", "v", 1},
  }};
  return kFunctions;
}

void attendLane(Thread &thread) { thread.call(kAttend); }

void serveSystemCall(Thread &thread, const Notification &notification) {
  thread.call(kServe, {{addressWord(&notification)}});
}

void installServices(SandboxOptions &options) {
  options.gate = runBody;
  options.jni = Thread::serve<runBody>;
}

} // namespace cheri::process
