#include "call.h"

#include "cheri/format.h"
#include "sandbox_state.h"
#include "trusted_stack.h"

namespace cheri {
namespace {

/// Takes the invoker's place when a stop may be due.
extern "C" [[gnu::used, gnu::cold]] Word cheriEnterAlerted(abi::Context *context, const void *code,
                                                           const Word *arguments,
                                                           abi::Invoker invoker) {
  ThreadState::of(context).host->call->enterSandbox();
  return invoker(context, code, arguments);
}

/// Fills in the landing, as `__builtin_setjmp` would, so that an abandoned call returns from here.
/// Then it does what `Call::enterSandbox` does, and goes on to the invoker. With this convention
/// the caller saves every register but %rbp, and the arguments are in %r12 to %r15 and %rdi.
[[gnu::naked, gnu::noinline, clang::preserve_none]] Word
enter(void ** /*landing*/, HostThread * /*host*/, const abi::Function * /*function*/,
      const Word * /*arguments*/, abi::Context * /*context*/) {
  asm(R"(
    mov (%rsp), %rax
    lea 8(%rsp), %rcx
    mov %rbp, 0(%r12)
    mov %rax, 8(%r12)
    mov %rcx, 16(%r12)
    mov 0(%r14), %rsi
    mov %r15, %rdx
    mov 8(%r14), %rcx
    movb $3, 0(%r13)
    cmpb $0, 1(%r13)
    jne cheriEnterAlerted
    jmp *%rcx
  )");
}

static_assert(offsetof(HostThread, place) == 0 && offsetof(HostThread, alert) == 1 &&
              static_cast<int>(Place::Sandbox) == 3);
static_assert(offsetof(abi::Function, code) == 0 && offsetof(abi::Function, invoker) == 8);

/// An invoker reads one word for each parameter, whatever it was given.
bool isCallable(const abi::Function &function, size_t arguments) {
  for (size_t parameter = 0; parameter <= arguments; ++parameter)
    if (function.signature[parameter + 1] == '\0')
      return function.invoker != nullptr;
  return false;
}

Fault signalledFault(const Call &call) {
  if (call.ending->illegalInstruction)
    return {FaultKind::Abort, "this processor lacks an instruction that the code uses: rebuild it "
                              "without the -march or -m flag that allows it"};
  try {
    TrustedStack::checkStop(call.thread);
  } catch (const Fault &fault) {
    return fault;
  }
  return {FaultKind::Abort, "the call was stopped"};
}

[[noreturn, gnu::cold]] void fail(ThreadState &thread, Fault fault) {
  SandboxState &sandbox = thread.owner;
  ++sandbox.code.faults[static_cast<size_t>(fault.kind())];
  if (!sandbox.options.continueAfterFault || thread.resident->locksHeld != 0 ||
      !thread.resident->started)
    sandbox.retire(cheri::format("{} fault: {}", name(fault.kind()), fault.message()));
  throw std::move(fault);
}

[[gnu::cold, gnu::noinline]] Word recover(Call &call, uint64_t stackPointer) {
  ThreadState &thread = call.thread;
  abi::Context &context = thread.context();
  thread.emptyLocals(context.stackPointer, stackPointer);
  poke(context.stackPointer, stackPointer);
  context.unwinding = 0;
  Call::Ending &ending = call.end();
  if (ending.result)
    return *ending.result;
  Fault fault = ending.fault ? std::move(*ending.fault) : signalledFault(call);
  // One that comes from a call made by a service has that call's frames already.
  std::vector<SourceFrame> frames = fault.frames();
  for (SourceFrame &frame : call.sourceFrames())
    frames.push_back(std::move(frame));
  fault.setFrames(std::move(frames));
  fail(thread, std::move(fault));
}

/// A handle in the result would already be stale.
[[gnu::cold, gnu::noinline]] void failIfRetired(ThreadState &thread) {
  if (!thread.owner.isRetired)
    return;
  try {
    TrustedStack::checkStop(thread);
  } catch (Fault &fault) {
    fail(thread, std::move(fault));
  }
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseDeepEntry(ThreadState &thread) {
  fail(thread, {FaultKind::StackOverflow,
                "too little of the thread's stack is left to enter the sandbox: look for endless "
                "recursion, or give the thread a bigger stack"});
}

[[gnu::always_inline]] inline Word run(ThreadState &thread, const abi::Function &function,
                                       const Word *arguments) {
  HostThread &host = *thread.host;
  abi::Context &context = thread.context();
  const uint64_t frame = addressOf(__builtin_frame_address(0));
  if (frame < context.nativeStackLimit) [[unlikely]]
    refuseDeepEntry(thread);

  Call call(thread);
  const uint64_t stackPointer = context.stackPointer;
  const uint64_t outerTop = thread.nativeTop;
  const Place outerPlace = host.place.load(std::memory_order_relaxed);
  Call *outerCall = std::exchange(host.call, &call);
  if (outerTop == 0)
    thread.nativeTop = frame;

  const Word result = enter(call.landing.data(), &host, &function, arguments, &context);

  host.moveTo(outerPlace);
  host.call = outerCall;
  thread.nativeTop = outerTop;
  call.floats.leaveSandbox();
  if (call.ending) [[unlikely]]
    return recover(call, stackPointer);
  if (host.alert.load(std::memory_order_relaxed)) [[unlikely]]
    failIfRetired(thread);
  return result;
}

void requireCallable(ThreadState &thread, const abi::Function &function, size_t arguments) {
  if (!isCallable(function, arguments))
    fail(thread, {FaultKind::Seal, cheri::format("'{}' cannot be called with {} arguments",
                                                 function.name, arguments)});
}

[[gnu::noinline]] void startThread(ThreadState &thread) {
  if (const abi::Function *entry = thread.owner.code.threadEntry; entry && thread.nativeTop == 0) {
    requireCallable(thread, *entry, 0);
    run(thread, *entry, nullptr);
  }
  thread.resident->started = true;
}

} // namespace

Word Thread::call(const abi::Function &function, std::span<const Word> arguments) {
  requireCallable(stateOf(*this), function, arguments.size());
  return callMatched(function, arguments.data());
}

Word Thread::callMatched(const abi::Function &function, const Word *arguments) {
  ThreadState &self = stateOf(*this);
  if (!self.resident->started) [[unlikely]]
    startThread(self);
  return run(self, function, arguments);
}

[[gnu::cold, gnu::noinline]] void Call::keepException() {
  thread.host->moveTo(Place::Host);
  std::optional<Fault> &fault = end().fault;
  try {
    throw;
  } catch (const Leave &leave) {
    end().result = leave.result;
    return;
  } catch (Fault &thrown) {
    fault = std::move(thrown);
  } catch (const std::exception &error) {
    fault.emplace(FaultKind::Abort, std::string("the runtime failed: ") + error.what());
  } catch (...) {
    fault.emplace(FaultKind::Abort, "the runtime failed");
  }
  recordFrames();
}

[[gnu::cold, gnu::noinline]] void Call::heedAlert() {
  thread.host->moveTo(Place::Machine);
  guard([this] {
    TrustedStack::checkStop(thread);
    return Word{};
  });
  thread.host->moveTo(Place::Sandbox);
}

void Call::abandon() { __builtin_longjmp(landing.data(), 1); }

} // namespace cheri
