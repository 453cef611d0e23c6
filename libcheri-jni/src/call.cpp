#include "call.h"

#include "aftermath.h"
#include "cheri/format.h"
#include "sandbox_state.h"
#include "trusted_stack.h"

namespace cheri {
namespace {

/// Recursion in the host would otherwise run out in the middle of a shallow, correct call.
constexpr uint64_t kStackToEnter = 16 << 10;

/// Takes the invoker's place when a stop may be due.
extern "C" [[gnu::used, gnu::cold]] Word cheriEnterAlerted(abi::Context *context, const void *code,
                                                           const Word *arguments,
                                                           abi::Invoker invoker) {
  ThreadState::of(context).host->call->enterSandbox();
  return invoker(context, code, arguments);
}

/// Fills in the landing, so that an abandoned call returns from here. Then it does what
/// `Call::enterSandbox` does, and goes on to the invoker.
[[gnu::naked, gnu::noinline]] Word enter(abi::Context * /*context*/, const void * /*code*/,
                                         const Word * /*arguments*/, abi::Invoker /*invoker*/,
                                         void ** /*landing*/, HostThread * /*host*/) {
  asm(R"(
    lea 8(%rsp), %rax
    mov %rbx, 0(%r8)
    mov %rbp, 8(%r8)
    mov %rax, 16(%r8)
    mov %r12, 24(%r8)
    mov %r13, 32(%r8)
    mov %r14, 40(%r8)
    mov %r15, 48(%r8)
    movb $3, 0(%r9)
    cmpb $0, 1(%r9)
    jne cheriEnterAlerted
    jmp *%rcx
  )");
}

/// Returns from `enter`, whose return address is still on the stack.
[[noreturn, gnu::naked, gnu::noinline]] void returnTo(void ** /*landing*/) {
  asm(R"(
    mov 0(%rdi), %rbx
    mov 8(%rdi), %rbp
    mov 16(%rdi), %rax
    mov 24(%rdi), %r12
    mov 32(%rdi), %r13
    mov 40(%rdi), %r14
    mov 48(%rdi), %r15
    lea -8(%rax), %rsp
    ret
  )");
}

static_assert(offsetof(HostThread, place) == 0 && offsetof(HostThread, alert) == 1 &&
              static_cast<int>(Place::Sandbox) == 3);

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

Word recover(Call &call, uint64_t stackPointer) {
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
  fail(call, std::move(fault));
}

/// A handle in the result would already be stale, or the call has read zeroes in place of a file.
void failIfUnsound(const Call &call) {
  ThreadState &thread = call.thread;
  if (!thread.owner.isRetired && thread.busError == 0)
    return;
  try {
    TrustedStack::checkStop(thread);
  } catch (Fault &fault) {
    fail(call, std::move(fault));
  }
}

[[gnu::cold, gnu::noinline]] Word endUnusually(Call &call, uint64_t stackPointer, Word result) {
  call.floats.leaveSandbox();
  if (call.ending)
    return recover(call, stackPointer);
  failIfUnsound(call);
  return result;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseDeepEntry() {
  throw Fault(FaultKind::StackOverflow,
              "too little of the thread's stack is left to enter the sandbox: look for endless "
              "recursion, or give the thread a bigger stack",
              {.neverEntered = true});
}

[[gnu::cold, gnu::noinline]] Word returnUnusually(HostThread &host, Word result) noexcept {
  host.call->enterSandbox();
  // Otherwise the caller would keep the result itself, in registers that it would have to save.
  asm("" : "+r"(result.value), "+r"(result.tag));
  return result;
}

/// What a call puts back when it ends. It starts as that of a thread which is in no sandbox.
struct Surroundings {
  /// Zero stands for the top of the stack.
  uint64_t stackPointer = 0;
  uint64_t nativeTop = 0;
  Call *call = nullptr;
  Place place = Place::Host;

  static Surroundings of(const ThreadState &thread) {
    return {thread.context().stackPointer, thread.nativeTop, thread.host->call,
            thread.host->place.load(std::memory_order_relaxed)};
  }
};

[[gnu::always_inline]] inline Word run(ThreadState &thread, const Surroundings outer,
                                       const abi::Function &function, const Word *arguments) {
  abi::Context &context = thread.context();
  const uint64_t frame = addressOf(__builtin_frame_address(0));
  if (frame < context.nativeStackLimit + kStackToEnter) [[unlikely]]
    refuseDeepEntry();

  Call call(thread);
  thread.host->call = &call;
  if (outer.nativeTop == 0) {
    thread.nativeTop = frame;
    thread.recentBlocks.restart(thread.cache.tags);
  }

  const Word result =
      enter(&context, function.code, arguments, function.invoker, call.landing.data(), thread.host);

  HostThread &host = *thread.host;
  host.moveTo(outer.place);
  host.call = outer.call;
  thread.nativeTop = outer.nativeTop;
  if (call.ending || call.floats.isChanged() || host.alert.load(std::memory_order_relaxed))
      [[unlikely]]
    return endUnusually(call, outer.stackPointer != 0 ? outer.stackPointer : thread.stack.top,
                        result);
  return result;
}

void requireCallable(const abi::Function &function, size_t arguments) {
  if (!isCallable(function, arguments))
    throw Fault(FaultKind::Seal,
                cheri::format("'{}' cannot be called with {} arguments", function.name, arguments));
}

[[gnu::noinline]] void startThread(ThreadState &thread) {
  if (const abi::Function *entry = thread.owner.code.threadEntry; entry && thread.nativeTop == 0) {
    requireCallable(*entry, 0);
    run(thread, Surroundings::of(thread), *entry, nullptr);
  }
  thread.resident->started = true;
}

Word startAndRun(ThreadState &thread, const abi::Function &function, const Word *arguments) {
  if (!thread.resident->started) [[unlikely]]
    startThread(thread);
  return run(thread, Surroundings::of(thread), function, arguments);
}

} // namespace

Word Thread::call(const abi::Function &function, std::span<const Word> arguments) {
  requireCallable(function, arguments.size());
  return startAndRun(stateOf(*this), function, arguments.data());
}

Word Visit::call(const abi::Function &function, const Word *arguments) const {
  return startAndRun(stateOf(thread()), function, arguments);
}

[[gnu::always_inline]] Word PlainVisit::call(const abi::Function &function,
                                             const Word *arguments) const {
  return run(stateOf(thread_), {}, function, arguments);
}

[[gnu::always_inline]] Thread &Thread::leaveSandbox(abi::Context *context) noexcept {
  ThreadState &self = ThreadState::of(context);
  HostThread &host = *self.host;
  host.moveTo(Place::Host);
  host.call->floats.leaveSandbox();
  self.noteEpoch();
  return self;
}

[[gnu::always_inline]] Word Thread::returnToSandbox(Word result) noexcept {
  HostThread &host = *stateOf(*this).host;
  host.moveTo(Place::Sandbox);
  if (host.alert.load(std::memory_order_relaxed) || host.call->floats.isChanged()) [[unlikely]]
    return returnUnusually(host, result);
  return result;
}

void Thread::keepException() noexcept { stateOf(*this).host->call->keepException(); }
void Thread::abandonCall() noexcept { stateOf(*this).host->call->abandon(); }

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

void Call::abandon() { returnTo(landing.data()); }

} // namespace cheri
