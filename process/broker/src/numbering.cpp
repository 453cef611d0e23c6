#include "src/numbering.h"

#include <sys/resource.h>

#include "protocol.h"

namespace cheri::process {
namespace {

/// The standard three, and one for the loader.
constexpr int kFewestFiles = 4;
constexpr int kSampleStep = 128;
/// A helper that was killed without warning is taken to have had this many more than were seen.
constexpr int kMostUnseen = 4 * kSampleStep;

int highestPorterSocket() {
  rlimit host{};
  hostCall(SYS_getrlimit, RLIMIT_NOFILE, &host);
  return static_cast<int>(std::min<uint64_t>(host.rlim_max, 1 << 20)) - kMostFiles - 1;
}

} // namespace

Numbering::Numbering(const policy::ClassPolicy &policy, kernel::StaleNumbers numbers)
    : stale(std::move(numbers)) {
  const int highest = highestPorterSocket();
  const int wanted =
      stale.endOfFresh(0, std::max(static_cast<int>(policy.fileDescriptors), kFewestFiles));
  porterSocket = std::max({std::min(wanted, highest), stale.end(), kFirstFile + kMostFiles});
  limit = std::min(wanted, porterSocket);
}

std::vector<int> UsedNumbers::open() const {
  std::vector<int> numbers = proc_.files();
  std::erase_if(numbers, [&](int number) {
    return number >= numbering_.porterSocket || numbering_.stale.contains(number);
  });
  return numbers;
}

std::optional<int> UsedNumbers::readEnd() const {
  int end = kFirstFile;
  // They come in order, so the list is whole if it reaches the runtime's own.
  for (const int number : proc_.files()) {
    if (number >= numbering_.porterSocket)
      return end;
    if (!numbering_.stale.contains(number))
      end = std::max(end, number + 1);
  }
  return std::nullopt;
}

int UsedNumbers::limit(int spare) {
  const std::scoped_lock lock(mutex_);
  if (end_)
    return *end_;
  const auto after = [&](int number, int count) {
    return std::min(numbering_.stale.endOfFresh(number, count), numbering_.limit);
  };
  const std::optional<int> seen = readEnd();
  if (!seen)
    return *(end_ = after(reached_, kMostUnseen));
  const int end = after(*seen, spare);
  const rlimit lower{.rlim_cur = static_cast<rlim_t>(end), .rlim_max = static_cast<rlim_t>(end)};
  hostCall(SYS_prlimit64, process_, RLIMIT_NOFILE, &lower, nullptr);
  // It may have opened more meanwhile.
  return *(end_ = std::max(end, readEnd().value_or(end)));
}

void UsedNumbers::sample() {
  for (int next = 0;
       (next = numbering_.stale.endOfFresh(reached_, kSampleStep)) < numbering_.limit &&
       proc_.statusOf(next - 1);)
    reached_ = next;
}

} // namespace cheri::process
