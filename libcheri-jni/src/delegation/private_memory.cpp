#include "delegation/private_memory.h"

namespace cheri {

template <typename Visitor> void PrivateMemory::forEachLive(const Visitor &visit) const {
  for (uint32_t index = latest_, left = liveCount_; left != 0; index = all_[index].earlier, --left)
    visit(index);
}

template <typename Predicate>
void PrivateMemory::revokeWhere(const Predicate &ends, const char *why) {
  uint16_t *link = &latest_;
  for (uint32_t left = liveCount_; left != 0; --left) {
    if (ends(*link))
      end(*link, why);
    else
      link = &all_[*link].earlier;
  }
}

uint32_t PrivateMemory::findUnused() {
  if (liveCount_ == kMostLive)
    throw Fault(FaultKind::Abort, "one thread holds too many pinned arrays and capabilities "
                                  "derived from them: release some");
  for (uint32_t index = next_;; ++index) {
    if (index == rotation_ && rotation_ < kLeastRotation + liveCount_) {
      all_.emplace_back();
      return rotation_++;
    }
    if (index == rotation_)
      index = 0;
    if (!all_[index].live)
      return index;
  }
}

Tag PrivateMemory::derive(const Rights &rights) {
  Tag same = 0;
  forEachLive([&](uint32_t index) {
    if (all_[index].rights == rights)
      same = tags_[index];
  });
  if (same != 0)
    return same;
  const Entry root = *find(rights.root);
  const Tag tag = delegate(rights, root.what);
  all_[latest_].made = root.made;
  return tag;
}

void PrivateMemory::revoke(Tag tag, const char *why) {
  revokeWhere([&](uint32_t index) { return tags_[index] == tag || all_[index].rights.root == tag; },
              why);
}

void PrivateMemory::revokeFrom(uint64_t mark) {
  revokeWhere([&](uint32_t index) { return all_[index].made >= mark; }, nullptr);
}

void PrivateMemory::setSuspended(Tag tag, bool suspended) {
  forEachLive([&](uint32_t index) {
    Entry &each = all_[index];
    if (tags_[index] != tag && each.rights.root != tag)
      return;
    each.suspended = suspended;
    if (suspended)
      empty(table_[tags_[index]]);
    else
      fill(table_[tags_[index]], each.rights.descriptor(0));
  });
}

const PrivateMemory::Entry *PrivateMemory::find(Tag tag) const {
  const uint32_t index = tags_.indexOf(tag);
  if (index >= rotation_)
    return nullptr;
  const Entry &found = all_[confine(index, rotation_)];
  return found.live ? &found : nullptr;
}

PrivateMemory::History PrivateMemory::historyOf(Tag tag) const {
  const uint32_t index = tags_.indexOf(tag);
  return index < rotation_ ? History{all_[index].what, all_[index].why} : History{};
}

bool PrivateMemory::delegates(uint64_t address) const {
  for (uint32_t index = 0; index < peek(rotation_); ++index)
    if (reaches(table_[tags_[index]], address))
      return true;
  return false;
}

} // namespace cheri
