#include "lane.h"

#include <algorithm>

namespace cheri::process {
namespace {

/// One load, which the compiler may not repeat.
template <typename T> T once(const T &shared) { return __atomic_load_n(&shared, __ATOMIC_RELAXED); }

Message copyOf(const uint16_t &subject, const wire::Words &words) {
  Message message{once(subject), {}};
  std::ranges::transform(words, message.words.begin(), once<uint64_t>);
  return message;
}

struct LaneSlot final : Attachment {
  std::shared_ptr<Lane> lane;
};

} // namespace

void Lane::send(wire::Order order, bool hasException) {
  mailbox_.down.subject = static_cast<uint16_t>(order);
  mailbox_.down.core = static_cast<uint8_t>(sched_getcpu());
  mailbox_.down.detail = hasException ? 1 : 0;
  mailbox_.down.bell.ring(++sent_);
}

void Lane::wait(std::chrono::nanoseconds patience) {
  const auto isWanted = [this] { return offered_ != &kListening || isRoused_; };
  if (spinner_.spin(sharesCore_, [&] { return hasLetter() || isWanted(); }))
    return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(patience);
  const timespec timeout{seconds.count(), (patience - seconds).count()};
  mailbox_.up.bell.sleep(received_, &timeout, isWanted);
  spinner_.slept();
}

Message Lane::takeLetter(unsigned &riders) {
  // Whatever the count has become, one store of the helper's is one letter.
  received_ = mailbox_.up.bell.count();
  sharesCore_ = once(mailbox_.up.core) == static_cast<uint8_t>(sched_getcpu());
  riders = std::min<unsigned>(once(mailbox_.up.detail), mailbox_.riders.size());
  return copyOf(mailbox_.up.subject, mailbox_.up.words);
}

Message Lane::rider(unsigned index) const {
  return copyOf(mailbox_.riders[index].subject, mailbox_.riders[index].words);
}

std::unique_ptr<const Notification> Lane::stopListening() {
  const Notification *offered = offered_.exchange(nullptr);
  return std::unique_ptr<const Notification>(offered != &kListening ? offered : nullptr);
}

bool Lane::offer(const Notification &notification) {
  auto copy = std::make_unique<Notification>(notification);
  if (const Notification *expected = &kListening;
      !offered_.compare_exchange_strong(expected, copy.get()))
    return false;
  std::ignore = copy.release();
  mailbox_.up.bell.rouse();
  return true;
}

void Lane::rouse() {
  isRoused_ = true;
  mailbox_.up.bell.rouse();
}

std::shared_ptr<Lane> &laneOf(Thread &thread) {
  std::unique_ptr<Attachment> &slot = thread.attachment(Layer::Helper);
  if (slot == nullptr)
    slot = std::make_unique<LaneSlot>();
  return static_cast<LaneSlot &>(*slot).lane;
}

} // namespace cheri::process
