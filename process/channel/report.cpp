#include "report.h"

#include <algorithm>
#include <span>

namespace cheri::process {
namespace {

template <size_t kSize> std::string textOf(const std::array<char, kSize> &shared) {
  const std::string copy(shared.data(), kSize);
  return printable(copy.substr(0, copy.find('\0')));
}

} // namespace

std::optional<Report> Report::read(const wire::Report &shared) {
  if (shared.isWritten.load(std::memory_order_acquire) == 0)
    return std::nullopt;
  Report report{shared.thread, textOf(shared.message), {}};
  const size_t count =
      std::min<size_t>(__atomic_load_n(&shared.frameCount, __ATOMIC_RELAXED), shared.frames.size());
  for (const wire::Report::Frame &frame : std::span(shared.frames).first(count))
    report.frames.push_back({textOf(frame.function), textOf(frame.file), 0});
  return report;
}

} // namespace cheri::process
