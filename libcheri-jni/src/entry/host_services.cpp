// The machine's part of a service that the host provides: see `Thread::serve`.
#include <algorithm>
#include <ranges>

#include "fault/run.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

[[gnu::cold, gnu::noinline]] Word returnUnusually(HostThread &host, Word result) noexcept {
  host.run->enterSandbox();
  // Otherwise the caller would keep the result itself, in registers that it would have to save.
  asm("" : "+r"(result.value), "+r"(result.tag));
  return result;
}

} // namespace

[[gnu::always_inline]] Thread &Thread::leaveSandbox(abi::Context *context) noexcept {
  Seat &self = Seat::of(context);
  HostThread &host = *self.host;
  host.moveTo(Place::Host);
  host.run->isEventful = true;
  host.run->floats.leaveSandbox();
  self.noteEpoch();
  return self;
}

[[gnu::always_inline]] Word Thread::returnToSandbox(Word result) noexcept {
  HostThread &host = *seatOf(*this).host;
  host.moveTo(Place::Sandbox);
  if (host.alert.load(std::memory_order_relaxed) || host.run->floats.isChanged()) [[unlikely]]
    return returnUnusually(host, result);
  return result;
}

[[gnu::always_inline]] Thread &Thread::of(abi::Context *context) noexcept {
  return Seat::of(context);
}

[[gnu::always_inline]] void *Thread::beginShortCut() noexcept {
  Seat &self = seatOf(*this);
  void *note = self.shortCutNote;
  if (note == nullptr) [[unlikely]]
    return nullptr;
  self.host->moveTo(Place::Host);
  poke(self.epoch, self.owner.shared.epoch());
  return note;
}

[[gnu::always_inline]] Word Thread::endShortCut(Word result) noexcept {
  HostThread &host = *seatOf(*this).host;
  host.moveTo(Place::Sandbox);
  if (host.alert.load(std::memory_order_relaxed)) [[unlikely]]
    return returnUnusually(host, result);
  return result;
}

void Thread::noteEvent() { seatOf(*this).host->run->isEventful = true; }

void Thread::keepException() noexcept { seatOf(*this).host->run->keepException(); }
void Thread::abandonCall() noexcept { seatOf(*this).host->run->abandon(); }

void Thread::setArguments(std::span<const Word> arguments) {
  std::ranges::copy(arguments | std::views::take(CHERI_MAX_ARGUMENTS),
                    seatOf(*this).context().arguments.begin());
}

void Thread::setHook(CheriHook hook, const abi::Function &function) {
  Seat &self = seatOf(*this);
  poke(self.owner.hooks[hook], &function);
  if (hook == CHERI_HOOK_THREAD_EXIT && !std::exchange(self.resident->awaitsExit, true))
    self.host->awaitExit(self.owner.weak_from_this());
}

uint32_t Thread::callNumber() {
  Seat &self = seatOf(*this);
  noteEvent();
  uint32_t &number = self.host->run->number;
  while (number == 0)
    number = ++self.owner.lastCallNumber;
  return number;
}

[[gnu::always_inline]] void *&Thread::hostNote() { return seatOf(*this).host->note; }

void Thread::clearHostNote() {
  if (HostThread *host = HostThread::find()) {
    host->note = nullptr;
    host->voidTicket();
  }
}

[[gnu::always_inline]] bool Thread::hasCallNumber() const {
  return seatOf(*this).host->run->number != 0;
}

} // namespace cheri
