#include "lane.h"

#include <cstring>

#include "calls.h"
#include "heap.h"
#include "signals.h"
#include "thread_end.h"

namespace cheri::helper {
namespace {

constexpr uint32_t kUnanswered = UINT32_MAX;

wire::Mailbox &openMailbox(uint32_t number) {
  const uint64_t start = setup.arena.start + wire::kMailboxesOffset + number * wire::kMailboxSize;
  openArena(start, wire::kMailboxSize);
  return *at<wire::Mailbox>(start);
}

} // namespace

Lane::Lane(uint32_t number, bool isAttached)
    : mailbox(openMailbox(number)), isAttached(isAttached) {
  mailbox.thread = static_cast<int32_t>(syscall(SYS_gettid));
  awaitThreadEnd();
}

void Lane::serve(uint32_t number) {
  useSignalStack();
  Lane &lane = *(current = new Lane(number, true));
  std::unique_lock turn(lane.turn_);
  for (wire::Order order{}; (order = lane.receive()) != wire::Order::Quit;) {
    const Message end = runCall(lane, order, turn);
    turn.lock();
    lane.send(end, Mode::InFlow);
  }
  // The thread's destructors come next, and then `closeCurrent` answers.
  lane.isAttached = false;
}

Lane &Lane::obtain() {
  const KeptErrno kept;
  std::atomic<uint32_t> number = kUnanswered;
  sendNotice({wire::Notice::Kind::WantLane, 0, addressOf(&number)});
  while (number == kUnanswered)
    syscall(SYS_futex, &number, FUTEX_WAIT_PRIVATE, kUnanswered, nullptr);
  if (number == wire::kMostLanes)
    die("the JVM cannot serve another of the library's threads");
  return *(current = new Lane(number, false));
}

void Lane::grant(const wire::Notice &notice) {
  auto *number = at<std::atomic<uint32_t>>(notice.cookie);
  *number = notice.lane;
  syscall(SYS_futex, number, FUTEX_WAKE_PRIVATE, 1);
}

void Lane::closeCurrent() {
  releaseSignalStack();
  if (current == nullptr)
    return;
  if (current->call != nullptr)
    die("the library ended a thread that was running a native method");
  if (!leaveCall(*current, nullptr))
    abandonCall();
  // The mailbox may be another thread's as soon as this is sent.
  current->send({Request::Return, {}}, Mode::InFlow);
  current->clearScratch();
  delete std::exchange(current, nullptr);
}

void Lane::send(const Message &message, Mode mode) {
  mailbox.up.words = message.words;
  mailbox.up.subject = message.subject;
  mailbox.up.core = static_cast<uint8_t>(sched_getcpu());
  mailbox.up.detail = mode == Mode::InFlow ? std::exchange(riders_, 0) : 0;
  mailbox.up.bell.ring(++sent_);
}

wire::Order Lane::receive() {
  wire::Bell &bell = mailbox.down.bell;
  const auto hasLetter = [&] { return bell.hasRungSince(received_); };
  if (!spinner_.spin(sharesCore_, hasLetter)) {
    const KeptErrno kept;
    while (!hasLetter())
      bell.sleep(received_, nullptr, [] { return false; });
    spinner_.slept();
  }
  ++received_;
  sharesCore_ = mailbox.down.core == static_cast<uint8_t>(sched_getcpu());
  if (sharesCore_ && parting_.noteSharedCore())
    sharesCore_ = false;
  return static_cast<wire::Order>(mailbox.down.subject);
}

std::optional<Words> Lane::converse(Message message, Mode mode) {
  std::unique_lock turn(turn_);
  for (;;) {
    send(message, mode);
    const wire::Order order = receive();
    if (mode == Mode::InFlow)
      hasException = mailbox.down.detail != 0;
    if (order == wire::Order::Abandon)
      return std::nullopt;
    if (order == wire::Order::Reply) {
      Words reply;
      std::copy_n(mailbox.down.words.begin(), reply.size(), reply.begin());
      return reply;
    }
    message = runCall(*this, order, turn);
    mode = Mode::InFlow;
    turn.lock();
  }
}

Words Lane::request(const Message &message) {
  newArray = {};
  const std::optional<Words> reply = converse(message, Mode::InFlow);
  if (!reply)
    abandonCall();
  spendScratch();
  return *reply;
}

void Lane::ride(const Message &message) {
  if (riders_ == mailbox.riders.size())
    request(message);
  else
    mailbox.riders[riders_++] = {message.subject, message.words};
}

void Lane::sendRiders() {
  if (riders_ != 0)
    request({Operation::ExceptionCheck, {}});
}

void Lane::sayLastWords(const Message &message) {
  turn_.lock();
  send(message, Mode::Aside);
  stopForGood();
}

void Lane::clearScratch() {
  isScratchSpent_ = false;
  scratchUsed_ = 0;
  for (; !spills_.empty(); spills_.pop_back())
    release(spills_.back());
}

std::byte *Lane::scratch(size_t size) {
  if (isScratchSpent_)
    clearScratch();
  if (size <= mailbox.scratch.size() - scratchUsed_)
    return mailbox.scratch.data() + std::exchange(scratchUsed_, roundUp(scratchUsed_ + size, 16));
  void *spill = allocate(size, Quota::Ignore);
  if (spill != nullptr)
    spills_.push_back(spill);
  return static_cast<std::byte *>(spill);
}

uint64_t Lane::stage(const void *bytes, size_t size) {
  if (bytes == nullptr || setup.arena.contains(addressOf(bytes)))
    return addressOf(bytes);
  std::byte *copy = scratch(size);
  if (copy != nullptr)
    std::memcpy(copy, bytes, size);
  return addressOf(copy);
}

uint64_t Lane::stage(const char *text) {
  return text != nullptr ? stage(text, std::strlen(text) + 1) : 0;
}

} // namespace cheri::helper
