// Copies of short arrays, for C that releases its elements in the function that got them.
#pragma once

#include <array>
#include <bit>
#include <memory>

#include "delegation/array_copy.h"

namespace cheri::jvm {

/// A thread's few places for such copies. Each is delegated to that thread alone, and only until
/// its call ends, so it needs no allocation, no lock and no sweep. Places are named by bits, and
/// each call knows which are its own.
class SmallCopies {
public:
  static constexpr size_t kLargest = 4096;
  using Places = uint8_t;

  struct Copy {
    Pointer capability;
    /// The reference that the sandbox gave.
    Pointer source;
    ArrayShape shape;
    std::byte *memory;
    Places place;
  };

  /// A copy for the caller to fill in, or null if all are in use.
  [[nodiscard]] Copy *take(Places &own) {
    if (memory_ == nullptr) [[unlikely]]
      allocate();
    for (Copy &copy : copies_) {
      if ((used_ & copy.place) != 0) [[unlikely]]
        continue;
      copy.capability = {};
      used_ |= copy.place;
      own |= copy.place;
      return &copy;
    }
    return nullptr;
  }

  [[nodiscard]] const Copy *find(Places own, Pointer elements) const {
    // One that failed while it was being filled in has a null capability.
    for (const Copy &copy : copies_)
      if ((own & copy.place) != 0 && copy.capability.isExactly(elements) && !elements.isNull())
          [[likely]]
        return &copy;
    return nullptr;
  }

  void revoke(Thread &thread, Places places) const {
    for (; places != 0; places &= places - 1)
      if (const Copy &copy = copies_[std::countr_zero(places)]; !copy.capability.isNull())
        thread.revokePrivate(copy.capability);
  }

  /// Their capabilities must be over.
  void giveBack(Places &own, Places places) {
    used_ &= ~places;
    own &= ~places;
  }

private:
  static constexpr unsigned kCount = 4;

  struct Memory {
    alignas(64) std::array<std::array<std::byte, kLargest>, kCount> places;
  };

  [[gnu::cold, gnu::noinline]] void allocate() {
    memory_ = std::make_unique_for_overwrite<Memory>();
    for (unsigned index = 0; index < kCount; ++index) {
      copies_[index].memory = memory_->places[index].data();
      copies_[index].place = 1 << index;
    }
  }

  Places used_ = 0;
  std::array<Copy, kCount> copies_{};
  std::unique_ptr<Memory> memory_;
};

} // namespace cheri::jvm
