// One sandbox's field IDs and method IDs.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "cheri/sandbox.h"
#include "types/catalog.h"
#include "types/seals.h"

namespace cheri::jvm {

/// Thread-safe.
class MemberIds {
public:
  /// The ID of a member, which is always the same.
  Pointer seal(Thread &thread, const Member &member);
  /// Faults unless `id` is one of those.
  const Member &unseal(Thread &thread, Pointer id, SealType type);

  /// The member of an ID that `unseal` has been given before, or null. It may have forgotten.
  [[nodiscard]] const Member *recall(Pointer id, SealType type) const {
    const SealedMember *known = used_[placeOf(id)].load(std::memory_order_acquire);
    if (known != nullptr && id.isExactly(known->id) && known->type == type) [[likely]]
      return &known->member;
    return nullptr;
  }
  /// Makes `recall` fail until the next `unseal`.
  void forget();

private:
  /// What an ID is sealed around. It lasts as long as its sandbox.
  struct SealedMember final : Delegation {
    SealedMember(const Member &member, SealType type) : member(member), type(type) {}

    const Member &member;
    const SealType type;
    /// Set before `recall` can find it.
    Pointer id;
  };

  static constexpr size_t kPlaces = 64;
  static size_t placeOf(Pointer id) { return (id.address() >> 3) % kPlaces; }

  /// The first ID to be used keeps its place, so that threads do not take turns to write one.
  std::array<std::atomic<const SealedMember *>, kPlaces> used_{};
  std::mutex mutex_;
  std::unordered_map<const Member *, Pointer> ids_;
};

} // namespace cheri::jvm
