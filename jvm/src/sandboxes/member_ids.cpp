#include "sandboxes/member_ids.h"

#include <memory>

namespace cheri::jvm {

Pointer MemberIds::seal(Thread &thread, const Member &member) {
  std::unique_lock lock(mutex_);
  if (const auto found = ids_.find(&member); found != ids_.end())
    return found->second;
  lock.unlock();

  const SealType type = member.role == Member::Role::Field ? kFieldId : kMethodId;
  auto owned = std::make_unique<SealedMember>(member, type);
  SealedMember &sealed = *owned;
  sealed.id = thread.sealShared(type, std::move(owned), Lifetime::Permanent);
  lock.lock();
  return ids_.try_emplace(&member, sealed.id).first->second;
}

const Member &MemberIds::unseal(Thread &thread, Pointer id, SealType type) {
  const auto &sealed = static_cast<SealedMember &>(thread.unsealShared(id, type));
  std::atomic<const SealedMember *> &place = used_[placeOf(id)];
  if (place.load(std::memory_order_relaxed) == nullptr)
    place.store(&sealed, std::memory_order_release);
  return sealed.member;
}

void MemberIds::forget() {
  for (std::atomic<const SealedMember *> &place : used_)
    place = nullptr;
}

} // namespace cheri::jvm
