// The object whose sandbox a thread keeps calling.
#pragma once

#include "cheri/per_thread.h"
#include "entry/berth.h"
#include "host/java_vm.h"

namespace cheri::jvm {

/// It spares such a thread the object's hash, and the lock that all objects' berths share. Only its
/// thread uses it. `scopes` is the ticket of a class's Global berth, which no later class can have.
class RecentOwner {
public:
  static RecentOwner &current() {
    RecentOwner *known = PerThread<RecentOwner>::find();
    return known != nullptr ? *known : enrol();
  }

  /// The object's berth, or null.
  [[nodiscard]] Berth *recall(JNIEnv *env, Ticket scopes, jobject object) const {
    return streak_ == kStreak && scopes == scopes_ && env->IsSameObject(object_.get(), object)
               ? berth_
               : nullptr;
  }
  /// Comes after a look-up that `recall` did not spare.
  void note(JNIEnv *env, Ticket scopes, jobject object, Berth &berth) {
    if (berth.ticket() != latest_) {
      latest_ = berth.ticket();
      streak_ = 0;
    } else if (streak_ + 1 < kStreak) {
      ++streak_;
    } else {
      remember(env, scopes, object, berth);
    }
  }

private:
  /// Remembering an object costs several look-ups, and each `recall` in vain half of one.
  static constexpr unsigned kStreak = 32;

  [[gnu::noinline]] void remember(JNIEnv *env, Ticket scopes, jobject object, Berth &berth);
  [[gnu::cold, gnu::noinline]] static RecentOwner &enrol();
  static void exit(RecentOwner *record);

  /// The berth that was looked up last, and how often since the first time.
  Ticket latest_{};
  unsigned streak_ = 0;
  // These mean something only after a whole streak. The berth goes when the object does.
  Ticket scopes_{};
  Global object_;
  Berth *berth_ = nullptr;
};

} // namespace cheri::jvm
