// The heap's coarse half: runs of whole chunks, in the arena.
#pragma once

#include "setup.h"

namespace cheri::helper {

inline constexpr size_t kChunk = 64 << 10;

/// There is one for each chunk. That of a run's first chunk describes the run.
struct Run {
  enum class Use : uint8_t { Free, Block, Slab };

  /// Valid in the first and last chunks of any run, and in each that `runOf` is asked about.
  Run *first;
  uint32_t chunks;
  Use use;
  /// Whether it may have pages, and bytes that are not zero.
  bool isDirty;

  // Of a slab.
  uint8_t sizeClass;
  uint32_t taken;
  /// How many blocks have ever been handed out.
  uint32_t carved;
  void *freeBlocks;

  /// Links the free runs of one size, or the slabs of one class that have room.
  Run *next;
  Run *previous;

  [[nodiscard]] std::byte *start() const;
  void joinList(Run *&head);
  void leaveList(Run *&head) const;
};

/// The runtime's own blocks must not fail because the library has filled the heap.
enum class Quota : bool { Ignore, Obey };

/// Null if there is no room. Thread-safe, as is the rest.
Run *takeRun(size_t chunks, Run::Use use, Quota quota);
void giveRun(Run &run);
/// Makes `runOf` work for the chunk of `inside`.
void markInside(Run &run, const void *inside);
/// Null unless the address is in a run that is in use.
Run *runOf(const void *pointer);

} // namespace cheri::helper
