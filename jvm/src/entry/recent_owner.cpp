#include "entry/recent_owner.h"

#include <deque>
#include <mutex>
#include <vector>

namespace cheri::jvm {
namespace {

/// A thread that ends has left the JVM, and cannot delete a reference. So its record passes to a
/// later thread, for which it is as true.
struct OwnerRecords {
  std::mutex mutex;
  std::deque<RecentOwner> all;
  std::vector<RecentOwner *> spare;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
OwnerRecords &ownerRecords = *new OwnerRecords;

} // namespace

void RecentOwner::remember(JNIEnv *env, Ticket scopes, jobject object, Berth &berth) {
  streak_ = 0;
  object_ = Global::weak(env, object);
  propagate(env);
  scopes_ = scopes;
  berth_ = &berth;
  streak_ = kStreak;
}

RecentOwner &RecentOwner::enrol() {
  const std::scoped_lock lock(ownerRecords.mutex);
  if (ownerRecords.spare.empty()) {
    // `exit` must not have to allocate.
    ownerRecords.spare.reserve(2 * ownerRecords.all.size() + 1);
    ownerRecords.spare.push_back(&ownerRecords.all.emplace_back());
  }
  RecentOwner &record = *ownerRecords.spare.back();
  PerThread<RecentOwner>::set<exit>(&record);
  ownerRecords.spare.pop_back();
  return record;
}

void RecentOwner::exit(RecentOwner *record) {
  PerThread<RecentOwner>::clear();
  const std::scoped_lock lock(ownerRecords.mutex);
  ownerRecords.spare.push_back(record);
}

} // namespace cheri::jvm
