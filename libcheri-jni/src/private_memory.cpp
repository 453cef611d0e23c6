#include "private_memory.h"

#include <algorithm>

namespace cheri {
namespace {

/// Descriptors are used in turn, so that a stale tag stays empty for this many delegations or more.
constexpr size_t kLeastRotation = 128;

[[noreturn, gnu::cold, gnu::noinline]] void refuseDelegation() {
  throw Fault(FaultKind::Abort, "one thread holds too many pinned arrays and capabilities "
                                "derived from them: release some");
}

} // namespace

Tag PrivateMemory::delegate(const Rights &rights, const char *what, uint32_t depth) {
  if (live_.size() >= tags_.size() / 2)
    refuseDelegation();
  const size_t rotation = kLeastRotation + live_.size();
  uint32_t index = 0;
  do {
    index = next_ < rotation ? next_ : 0;
    next_ = index + 1;
    if (index == history_.size()) [[unlikely]]
      [[clang::noinline]] history_.emplace_back();
  } while (history_[index].live);
  const Tag tag = tags_[index];
  [[clang::always_inline]] live_.emplace_back(rights, tag, depth, false);
  history_[index] = {what, nullptr, true};
  fill(table_[tag], rights.descriptor(0));
  return tag;
}

Tag PrivateMemory::derive(const Rights &rights) {
  const auto same = std::ranges::find(live_, rights, &Delegation::rights);
  return same != live_.end()
             ? same->tag
             : delegate(rights, historyOf(rights.root).what, find(rights.root)->depth);
}

void PrivateMemory::revoke(Tag tag, const char *why) {
  // What is derived comes after its root, so the latest has nothing to take with it.
  if (!live_.empty() && live_.back().tag == tag) [[likely]] {
    end(tag, why);
    live_.pop_back();
    return;
  }
  revokeWhere([tag](const Delegation &each) { return each.tag == tag || each.rights.root == tag; },
              why);
}

void PrivateMemory::setSuspended(Tag tag, bool suspended) {
  for (Delegation &each : live_)
    if (each.tag == tag || each.rights.root == tag) {
      each.suspended = suspended;
      if (suspended)
        empty(table_[each.tag]);
      else
        fill(table_[each.tag], each.rights.descriptor(0));
    }
}

const PrivateMemory::Delegation *PrivateMemory::find(Tag tag) const {
  const auto found = std::ranges::find(live_, tag, &Delegation::tag);
  return found != live_.end() ? &*found : nullptr;
}

PrivateMemory::History PrivateMemory::historyOf(Tag tag) const {
  return tags_.indexOf(tag) < history_.size() ? history_[tags_.indexOf(tag)] : History{};
}

bool PrivateMemory::delegates(uint64_t address) const {
  return std::ranges::any_of(
      live_, [&](const Delegation &each) { return reaches(table_[each.tag], address); });
}

} // namespace cheri
