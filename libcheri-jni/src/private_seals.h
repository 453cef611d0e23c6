// The sealed capabilities that belong to one thread: local references.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "rights.h"

namespace cheri {

/// Slots are used again at once, so each use has an address of its own. Their descriptors are never
/// written, and stay empty.
class PrivateSeals {
public:
  static constexpr SealType kRevoked{UINT8_MAX};

  struct Slot {
    uint64_t address;
    Payload payload;
    uint32_t nextFree;
    /// `kRevoked` once it is.
    SealType type;
  };

  explicit PrivateSeals(TagRange tags);
  PrivateSeals(const PrivateSeals &) = delete;
  PrivateSeals &operator=(const PrivateSeals &) = delete;

  [[nodiscard]] TagRange tags() const { return tags_; }

  Word seal(SealType type, Payload payload) {
    uint32_t index = frame_.firstFree;
    if (index != abi::kNone) {
      frame_.firstFree = slots_[index].nextFree;
    } else {
      if (frame_.top == capacity_) [[unlikely]]
        grow();
      index = frame_.top++;
    }
    const Word sealed{lastAddress_ += kStep, tags_[index]};
    Slot &slot = slots_[index];
    slot.address = sealed.value;
    slot.payload = payload;
    slot.type = type;
    return sealed;
  }

  /// The slot that `sealed` names exactly, or null. Its type says whether it is live.
  [[nodiscard]] Slot *find(Word sealed) {
    const uint32_t index = tags_.indexOf(sealed.tag);
    if (index >= frame_.top) [[unlikely]]
      return nullptr;
    Slot &slot = slots_[confine(index, frame_.top)];
    if (slot.address != sealed.value) [[unlikely]]
      return nullptr;
    return &slot;
  }

  void revoke(Word sealed) {
    Slot *slot = find(sealed);
    if (slot == nullptr || slot->type == kRevoked)
      return;
    slot->type = kRevoked;
    // A slot of an outer frame waits for that frame's end.
    if (const uint32_t index = tags_.indexOf(sealed.tag); index >= frame_.floor)
      slot->nextFree = std::exchange(frame_.firstFree, index);
  }

  /// For reports: the live slot that `sealed` names, or named before its address was altered. Null
  /// if it looks like an earlier use of the slot, or like another thread's.
  [[nodiscard]] const Slot *intendedBy(Word sealed) const;

  SealMark push() { return std::exchange(frame_, {frame_.top, frame_.top, abi::kNone}); }
  void pop(SealMark mark) { frame_ = mark; }
  /// A thread does this as it comes into the sandbox, since nobody else can use what it left.
  void clear() {
    frame_.floor = frame_.top = 0;
    frame_.firstFree = abi::kNone;
    __builtin_assume(capacity_ >= kFirstCapacity);
  }

private:
  static constexpr uint64_t kStep = 256;
  static constexpr uint32_t kFirstCapacity = 4;

  [[gnu::cold, gnu::noinline]] void grow();

  /// The first slots are at hand, so that most calls touch no other page.
  std::array<Slot, kFirstCapacity> few_{};
  TagRange tags_;
  SealMark frame_{0, 0, abi::kNone};
  uint32_t capacity_ = kFirstCapacity;
  uint64_t lastAddress_;
  Slot *slots_ = few_.data();
  std::vector<Slot> many_;
};

} // namespace cheri
