#include "gate/futex_table.h"

#include <linux/futex.h>

#include <algorithm>
#include <utility>

namespace cheri::kernel {

Result FutexTable::Waiter::sleep(const timespec *deadline, bool isRealTime) {
  const int operation = FUTEX_WAIT_BITSET_PRIVATE | (isRealTime ? FUTEX_CLOCK_REALTIME : 0);
  while (woken_ == 0) {
    const Result result =
        hostCall(SYS_futex, &woken_, operation, 0, deadline, nullptr, FUTEX_BITSET_MATCH_ANY);
    if (result < 0 && result != -EAGAIN)
      return result;
  }
  return 0;
}

bool FutexTable::Waiter::leave() {
  if (woken_ != 0)
    return true;
  const std::scoped_lock lock(table_.mutex_);
  std::erase(table_.waiters_, this);
  return woken_.exchange(1) != 0;
}

void FutexTable::Waiter::wake() {
  // A stray wake on the word of a waiter that has gone harms nobody.
  std::atomic<uint32_t> *word = &woken_;
  word->store(1);
  hostCall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void FutexTable::wakeAll() {
  const std::scoped_lock lock(mutex_);
  for (Waiter *waiter : std::exchange(waiters_, {}))
    waiter->wake();
}

bool FutexTable::isDeadlocked(const Sandbox &sandbox) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(waiters_, &Waiter::isTimed_) &&
         waiters_.size() == sandbox.threadsInside();
}

int FutexTable::wake(uint64_t address, int count, uint32_t bits, Requeue requeue) {
  int woken = 0;
  int moved = 0;
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiters_, [&](Waiter *waiter) {
    if (waiter->address_ != address || (waiter->bits_ & bits) == 0)
      return false;
    if (woken < count) {
      ++woken;
      waiter->wake();
      return true;
    }
    if (moved < requeue.count) {
      ++moved;
      waiter->address_ = requeue.address;
    }
    return false;
  });
  return woken + moved;
}

} // namespace cheri::kernel
