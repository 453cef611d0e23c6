#include "cheri/kernel/stale_numbers.h"

#include <sys/resource.h>
#include <sys/select.h>

#include <algorithm>

#include "cheri/kernel/gate.h"

namespace cheri::kernel {

StaleNumbers::StaleNumbers(std::vector<int> numbers) {
  std::ranges::sort(numbers);
  for (const int number : numbers) {
    if (runs_.empty() || runs_.back().end < number)
      runs_.push_back({number, number});
    runs_.back().end = number + 1;
  }
}

bool StaleNumbers::contains(int number) const {
  return std::ranges::any_of(
      runs_, [&](const Run &run) { return number >= run.first && number < run.end; });
}

int StaleNumbers::endOfFresh(int first, int count) const {
  int end = first + count;
  for (const Run &run : runs_)
    if (run.end > first && std::max(run.first, first) < end)
      end += run.end - std::max(run.first, first);
  return end;
}

StaleNumbers Succession::admit(Process &process, int quota) {
  const std::scoped_lock lock(mutex_);
  if (current_ != nullptr)
    retire(kSpareNumbers);
  StaleNumbers stale = choose(quota);
  current_ = &process;
  return stale;
}

StaleNumbers Succession::choose(int quota) {
  if (numbers_.empty())
    return {};

  // The oldest are used again, so that a number still fits in an `fd_set`. A library that had more
  // open than that last time cannot be using one. A helper's numbers end at the host's limit.
  rlimit host{};
  getrlimit(RLIMIT_NOFILE, &host);
  const size_t wanted = std::max<size_t>(std::max(FD_SETSIZE - quota, FD_SETSIZE / 2), latest_);
  if (const size_t most = std::min<size_t>({wanted, host.rlim_max / 2, 1 << 19});
      numbers_.size() > most)
    numbers_.erase(numbers_.begin(), numbers_.end() - static_cast<ptrdiff_t>(most));
  for (;;) {
    StaleNumbers stale(numbers_);
    if (stale.runs().size() <= kMostRuns)
      return stale;
    const StaleNumbers::Run oldest = *std::ranges::find_if(
        stale.runs(), [&](const StaleNumbers::Run &run) { return numbers_.front() < run.end; });
    std::erase_if(numbers_,
                  [&](int number) { return number >= oldest.first && number < oldest.end; });
  }
}

void Succession::dismiss(Process &process) {
  const std::scoped_lock lock(mutex_);
  if (current_ == &process)
    retire(0);
}

void Succession::retire(int spare) {
  Process &process = *std::exchange(current_, nullptr);
  const std::vector<int> left = process.giveUpNumbers(spare);
  // These count as new again. A repeated step would take one that came free, and not the number
  // that Java has.
  const auto isBelowLasting = [end = process.lastingEnd()](int number) { return number < end; };
  std::vector<int> renewed;
  std::ranges::copy_if(numbers_, std::back_inserter(renewed), isBelowLasting);
  std::erase_if(numbers_, isBelowLasting);
  numbers_.insert(numbers_.end(), renewed.begin(), renewed.end());
  numbers_.insert(numbers_.end(), left.begin(), left.end());
  if (!left.empty())
    latest_ = left.size();
}

} // namespace cheri::kernel
