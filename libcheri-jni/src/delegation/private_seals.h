// The sealed capabilities that belong to one thread: local references.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "capability/rights.h"

namespace cheri {

class AddressSpace;

/// Entries are used again at once, so each use has an address of its own. Their descriptors are
/// never written, and stay empty.
class PrivateSeals {
public:
  static constexpr SealType kRevoked{UINT8_MAX};
  static constexpr uint32_t kFirstCapacity = 8;

  struct Entry {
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
  /// Comes before the first `seal`.
  void placeIn(AddressSpace &space) { space_ = &space; }

  Word seal(SealType type, Payload payload) {
    uint32_t index = frame_.firstFree;
    if (index != abi::kNone) {
      frame_.firstFree = entries_[index].nextFree;
    } else {
      if (frame_.top == capacity_) [[unlikely]]
        grow();
      index = frame_.top++;
    }
    return fill(index, type, payload);
  }
  /// The same, for a caller that has made `count` since `clear`, fewer than `kFirstCapacity`.
  Word sealOnTop(uint32_t count, SealType type, Payload payload) {
    frame_.top = count + 1;
    return fill(count, type, payload);
  }

  /// The entry that `sealed` names exactly, or null. Its type says whether it is live.
  [[nodiscard]] Entry *find(Word sealed) {
    const uint32_t index = tags_.indexOf(sealed.tag);
    if (index >= frame_.top) [[unlikely]]
      return nullptr;
    Entry &entry = entries_[confine(index, frame_.top)];
    if (entry.address != sealed.value) [[unlikely]]
      return nullptr;
    return &entry;
  }

  void revoke(Word sealed) {
    Entry *entry = find(sealed);
    if (entry == nullptr || entry->type == kRevoked)
      return;
    entry->type = kRevoked;
    // An entry of an outer frame waits for that frame's end.
    if (const uint32_t index = tags_.indexOf(sealed.tag); index >= frame_.floor)
      entry->nextFree = std::exchange(frame_.firstFree, index);
  }

  /// For reports: the live entry that `sealed` names, or named before its address was altered. Null
  /// if it looks like an earlier use of the entry, or like another thread's.
  [[nodiscard]] const Entry *intendedBy(Word sealed) const;

  /// One word that stands for both the address and the tag, and the reverse.
  [[nodiscard]] uint64_t name(Word sealed) const;
  [[nodiscard]] Word named(uint64_t name) const;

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

  [[gnu::cold, gnu::noinline]] void grow();
  Word fill(uint32_t index, SealType type, Payload payload) {
    const Word sealed{lastAddress_ += kStep, tags_[index]};
    Entry &entry = entries_[index];
    entry.address = sealed.value;
    entry.payload = payload;
    entry.type = type;
    return sealed;
  }

  /// The first entries are at hand, so that most calls touch no other page.
  std::array<Entry, kFirstCapacity> few_{};
  TagRange tags_;
  SealMark frame_{0, 0, abi::kNone};
  uint32_t capacity_ = kFirstCapacity;
  uint64_t lastAddress_;
  Entry *entries_ = few_.data();
  std::vector<Entry> many_;
  AddressSpace *space_ = nullptr;
};

} // namespace cheri
