// A sandbox's state after its constructors, which a reset copies back.
#pragma once

#include <cstddef>
#include <vector>

#include "sandbox/seat.h"

namespace cheri {

/// A copy of private memory that takes no room for long stretches of zeroes.
class SavedBytes {
public:
  SavedBytes(uint64_t start, uint64_t end);
  /// Also zeroes what lies between the saved end and `end`.
  void restore(uint64_t end) const;

private:
  struct Stretch {
    uint64_t start;
    std::vector<std::byte> bytes;
  };

  uint64_t start_;
  std::vector<Stretch> stretches_;
};

/// Stacks need no saving: compiled code zeroes each local, and no capability reaches the rest.
class Snapshot {
public:
  /// These need the heap's lock, and that no thread is inside.
  Snapshot(SandboxState &sandbox, Seat &seat);
  void restore(SandboxState &sandbox, Seat &seat) const;

  /// Whoever uses the first seat gets these thread-locals.
  Resident *const resident;

private:
  const bool started_;
  const std::array<const abi::Function *, CHERI_HOOK_COUNT> hooks_;
  const Heap::State heap_;
  const HeapCache cache_;
  const SavedBytes memory_;
  const SavedBytes shadow_;
  const std::vector<std::byte> records_;
  const std::vector<Descriptor> descriptors_;
};

} // namespace cheri
