#include "conversation.h"

#include <sys/syscall.h>

#include <bit>
#include <thread>

#include "cheri/format.h"

namespace cheri::process {
namespace {

using namespace std::chrono_literals;

/// No signal interrupts a wait for a letter, so it wakes this often to look for a stop.
constexpr auto kTimedSlice = 4ms;
constexpr auto kUntimedSlice = 100ms;
/// An attendant is in no call, and only has to notice a helper that has ended or is condemned.
constexpr auto kAttendantSlice = 2s;
/// How long a helper has to say where a thread is.
constexpr auto kLongestReport = 1s;

std::shared_ptr<Lane> usableLane(Thread &thread, Helper &helper) {
  std::shared_ptr<Lane> &lane = laneOf(thread);
  if (lane == nullptr || lane->isBroken)
    lane = thread.outside([&] { return helper.startLane(); });
  return lane;
}

void addFrames(Fault &fault, const wire::Report &shared) {
  if (const std::optional<Report> report = Report::read(shared); report && fault.frames().empty())
    fault.setFrames(report->frames);
}

} // namespace

Conversation::Conversation(Thread &thread, Pointer taggedScratch)
    : thread_(thread), helper_(Helper::of(thread.sandbox())), lane_(usableLane(thread, helper_)),
      requests_(thread, helper_, taggedScratch),
      slice_(thread.sandbox().options().timeout.count() > 0 ? kTimedSlice : kUntimedSlice) {
  lane_->countCall(1);
}

Word Conversation::call(const Target &target, const Word *arguments) {
  wire::Mailbox &mailbox = lane_->mailbox();
  wire::CallHead head = target.head;
  const uint64_t crossings = ++helper_.memory().head().crossings;
  for (const Target::Parameter &parameter : target.parameters) {
    const Pointer argument(*++arguments);
    const bool isNamed = parameter.isReference && !argument.isNull();
    const uint64_t word = isNamed ? thread_.nameSealed(argument) : argument.address();
    if (isNamed && parameter.isArrayOfPrimitives && head.previews < mailbox.previews.size())
      preview(mailbox.previews[head.previews++], argument, word, crossings);
    requests_.watches().add(word);
    mailbox.down.words[parameter.place] = word;
  }
  mailbox.down.words[0] = std::bit_cast<uint64_t>(head);
  send(wire::Order::Call);
  const uint64_t result = finish();
  requests_.watches().check();
  return target.signature[0] == 'p' ? thread_.findSealed(result).word() : integer(result);
}

void Conversation::preview(wire::Preview &into, Pointer array, uint64_t name, uint64_t crossings) {
  const Host::ArrayShape shape = helper_.host().shapeOf(thread_, array);
  into.array = name;
  into.length = shape.length;
  into.element = shape.element;
  into.crossings = crossings;
  into.time = __builtin_ia32_rdtsc();
  if (uint64_t{shape.length} * wire::kElementSizes[shape.element] <= into.bytes.size())
    requests_.readArray(array, shape, helper_.memory().pointerInMailbox(into.bytes.data()));
}

void Conversation::order(wire::Order order) {
  send(order);
  finish();
}

void Conversation::quit() {
  order(wire::Order::Quit);
  closeLane();
}

void Conversation::attend() {
  slice_ = kAttendantSlice;
  lane_->listen();
  finish();
  closeLane();
}

void Conversation::closeLane() {
  helper_.closeLane(*lane_);
  laneOf(thread_) = nullptr;
}

void Conversation::send(wire::Order order) {
  if (lane_->isBroken) {
    turn_ = Turn::Returned;
    throw Fault(FaultKind::Reset,
                "the sandbox was restarted during this call: " + helper_.proxy().reason());
  }
  turn_ = Turn::Running;
  lane_->listen();
  lane_->send(order, helper_.host().hasException(thread_));
}

Message Conversation::receive(unsigned &riders, Clock::time_point deadline) {
  for (;;) {
    thread_.outside([&] { lane_->wait(slice_); });
    if (const std::unique_ptr<const Notification> offered = lane_->stopListening())
      serveSystemCall(thread_, *offered);
    if (deadline != Clock::time_point::max() && Clock::now() > deadline)
      throw Fault(FaultKind::Timeout, "the helper process did not answer");
    if (lane_->hasLetter())
      return lane_->takeLetter(riders);
    thread_.checkStop();
    helper_.checkAlive(*lane_);
    lane_->listen();
  }
}

uint64_t Conversation::serveUntil(wire::Request last, Clock::time_point deadline) {
  for (;;) {
    unsigned riders = 0;
    const Message message = receive(riders, deadline);
    const bool isLast = message.subject == static_cast<uint16_t>(last);
    turn_ = isLast ? Turn::Returned : Turn::Asking;
    for (unsigned index = 0; index < riders; ++index)
      requests_.serve(lane_->rider(index));
    if (riders != 0)
      helper_.checkMemoryNowAndThen();
    if (isLast)
      return message.words[0];
    if (last == wire::Request::Return)
      thread_.checkStop();
    helper_.checkAlive(*lane_);
    const Requests::Reply reply = requests_.serve(message);
    helper_.checkMemoryNowAndThen();
    std::ranges::copy(reply, lane_->mailbox().down.words.begin());
    send(wire::Order::Reply);
  }
}

uint64_t Conversation::finish() {
  const auto recover = [&](Fault &fault) {
    if (turn_ == Turn::Returned)
      return;
    if (!helper_.isRunning() || helper_.proxy().retired())
      lane_->isBroken = true;
    else if (turn_ == Turn::Asking)
      abandon(fault);
    else
      halt(fault);
  };
  try {
    return serveUntil(wire::Request::Return);
  } catch (Fault &fault) {
    recover(fault);
    throw;
  } catch (const std::exception &error) {
    Fault fault(FaultKind::Abort, std::string("the runtime failed: ") + error.what());
    recover(fault);
    throw std::move(fault);
  }
}

void Conversation::abandon(Fault &fault) {
  wire::Report &report = lane_->mailbox().report;
  report.isWritten = 0;
  slice_ = kTimedSlice;
  bool isSound = false;
  try {
    send(wire::Order::Abandon);
    isSound = serveUntil(wire::Request::Abandoned, Clock::now() + kLongestReport) == 0;
  } catch (const std::exception &) {
    lane_->isBroken = true;
  }
  addFrames(fault, report);
  if (!isSound)
    restart(fault);
}

void Conversation::halt(Fault &fault) {
  wire::Report &report = lane_->mailbox().report;
  report.isWritten = 0;
  lane_->isBroken = true;
  // Whatever the helper claims, this reaches only a thread of its own.
  syscall(SYS_tgkill, helper_.child().pid(), lane_->helperThread(), wire::kHaltSignal);
  thread_.outside([&] {
    const Clock::time_point deadline = Clock::now() + kLongestReport;
    while (report.isWritten == 0 && helper_.isRunning() && Clock::now() < deadline)
      std::this_thread::sleep_for(200us);
  });
  addFrames(fault, report);
  restart(fault);
  if (report.isWritten == 0)
    helper_.kill({FaultKind::Reset, "the sandbox was restarted: " + helper_.proxy().reason()});
}

void Conversation::restart(Fault &fault) {
  fault.aftermath.usedStaleHandle = false;
  // The attendant of a library's own thread kills the helper, and its keeper reports that.
  if (lane_->isOfJavaThread)
    fault.aftermath.supersededSandbox |= helper_.proxy().supersede(
        cheri::format("{} fault: {}", name(fault.kind()), fault.message()));
  helper_.condemn();
}

} // namespace cheri::process
