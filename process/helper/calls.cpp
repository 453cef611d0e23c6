#include "calls.h"

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "arrays.h"
#include "buffers.h"
#include "frames.h"
#include "functions.h"
#include "jni_table.h"
#include "locks.h"
#include "mapped_files.h"

// Runs the exit handlers and the static destructors.
extern "C" void __cxa_finalize(void *library);

namespace cheri::helper {
namespace {

constexpr size_t kRegisters = ArgumentLayout::kIntegerRegisters + ArgumentLayout::kFloatRegisters;
/// Nearly every method has fewer on the stack.
constexpr size_t kFewStackWords = 16;

template <size_t kStackWords> struct Arguments {
  std::array<uint64_t, kRegisters> registers;
  std::array<uint64_t, kStackWords> stack;
};

/// A caller removes its own arguments, so a function may be given more than it takes. A large
/// structure goes on the stack, and a result of this type comes back in both kinds of register.
template <size_t kStackWords>
uint64_t invoke(void *function, const Arguments<kStackWords> &arguments, bool returnsFloat) {
  struct Result {
    uint64_t integer;
    double floating;
  };
  using Function =
      Result (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, double, double, double,
                 double, double, double, double, double, std::array<uint64_t, kStackWords>);
  const auto &words = arguments.registers;
  const auto real = [&](size_t index) { return std::bit_cast<double>(words[index]); };
  const Result result = reinterpret_cast<Function>(function)(
      words[0], words[1], words[2], words[3], words[4], words[5], real(6), real(7), real(8),
      real(9), real(10), real(11), real(12), real(13), arguments.stack);
  return returnsFloat ? std::bit_cast<uint64_t>(result.floating) : result.integer;
}

/// It comes with the lane's turn locked, and unlocks it.
template <size_t kStackWords>
[[gnu::noinline]] uint64_t callLibrary(Lane &lane, wire::CallHead head,
                                       std::unique_lock<Mutex> &turn) {
  const auto &words = lane.mailbox.down.words;
  Arguments<kStackWords> arguments;
  std::copy_n(words.begin(), kRegisters, arguments.registers.begin());
  std::copy_n(words.begin() + ArgumentLayout::kFirstOnStack, head.stackWords,
              arguments.stack.begin());
  turn.unlock();
  arguments.registers[0] = head.takesVm ? addressOf(javaVm()) : addressOf(jniEnv());

  CallFrame &call = *lane.call;
  call.function = head.function;
  for (; call.previews < head.previews; ++call.previews) {
    const wire::Preview &preview = lane.mailbox.previews[call.previews];
    call.arrays[call.previews] = {preview.array, {preview.element, preview.length}};
  }
  void *function = findFunction(lane, head.function);
  if (!publishStrayBuffers())
    abandonCall();
  return function != nullptr ? invoke(function, arguments, head.returnsFloat) : 0;
}

uint64_t obey(Lane &lane, wire::Order order, std::unique_lock<Mutex> &turn) {
  if (order == wire::Order::Call) [[likely]] {
    const auto head = std::bit_cast<wire::CallHead>(lane.mailbox.down.words[0]);
    return head.stackWords <= kFewStackWords ? callLibrary<kFewStackWords>(lane, head, turn)
                                             : callLibrary<UINT8_MAX>(lane, head, turn);
  }
  turn.unlock();
  if (order == wire::Order::Load)
    loadLibrary(lane);
  else if (order == wire::Order::Flush)
    std::fflush(nullptr);
  else if (order == wire::Order::Exit)
    __cxa_finalize(nullptr);
  return 0;
}

[[noreturn]] void failWith(FaultKind kind, const char *text, bool usedStaleHandle) {
  Lane &lane = Lane::get();
  lane.request(
      {Request::Fail, {static_cast<uint64_t>(kind), lane.stage(text), usedStaleHandle ? 1U : 0U}});
  die("the JVM took no notice of a fault");
}

} // namespace

Message runCall(Lane &lane, wire::Order order, std::unique_lock<Mutex> &turn) {
  CallFrame call;
  call.outer = std::exchange(lane.call, &call);
  call.epoch = ++lane.epoch;
  call.previews = 0;
  call.function = CallFrame::kNoFunction;
  call.locks = locksHeld();
  lane.hasException = false;
  lane.spendScratch();
  if (sigsetjmp(call.landing, 0) != 0) {
    lane.call = call.outer;
    return {Request::Abandoned, {locksHeld() != 0 ? 1U : 0U}};
  }
  const uint64_t result = obey(lane, order, turn);
  if (!leaveCall(lane, &call))
    abandonCall();
  lane.call = call.outer;
  return {Request::Return, {result}};
}

bool leaveCall(Lane &lane, const CallFrame *call) {
  lane.newArray = {};
  if (!lane.copies.empty())
    keepOrReleaseArrays(lane, call);
  return publishBuffers(lane, call == nullptr || call->outer == nullptr) &&
         releaseUnmappedFiles(lane);
}

void abandonCall() {
  Lane &lane = Lane::get();
  CallFrame *call = lane.call;
  writeFrames(lane.mailbox.report, nullptr, call);
  lane.mailbox.report.isWritten = 1;
  if (call == nullptr)
    lane.sayLastWords({Request::Abandoned, {1}});
  dropArrays(lane, call);
  // The JVM does not answer a second fault, so this returns only if there was none.
  std::ignore = publishBuffers(lane, call->outer == nullptr);
  siglongjmp(call->landing, 1);
}

void fail(FaultKind kind, const char *function, const char *problem) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "%s: %s", function, problem);
  failWith(kind, text.data(), false);
}

void failForStaleHandle(uint64_t address) {
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(),
                "%#" PRIx64 " is a handle from an earlier or another sandbox; make the object that "
                "holds it again",
                address);
  if (const Lane *lane = Lane::find(); lane != nullptr && lane->call != nullptr)
    releaseLocksAfter(lane->call->locks);
  failWith(FaultKind::Revoked, text.data(), true);
}

} // namespace cheri::helper
