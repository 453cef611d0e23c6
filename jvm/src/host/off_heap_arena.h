// Memory that Java allocates and frees, and that one loaded class's sandboxes can reach by address.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "cheri/process/off_heap.h"

namespace cheri::jvm {

/// It is one shared mapping of a file in memory, which a helper process can map too. The file is
/// sealed against shrinking, and grows as blocks need it. The records of blocks are kept elsewhere.
/// Thread-safe, and always owned by a `shared_ptr`; while it has blocks, it keeps itself.
class OffHeapArena final : public process::OffHeapBlocks,
                           public std::enable_shared_from_this<OffHeapArena> {
public:
  /// Takes no file and no address space until it is used.
  OffHeapArena() = default;
  ~OffHeapArena() override;
  OffHeapArena(const OffHeapArena &) = delete;
  OffHeapArena &operator=(const OffHeapArena &) = delete;

  /// The arena that has `address`, or null.
  [[nodiscard]] static std::shared_ptr<OffHeapArena> at(uint64_t address);

  // These three throw `Exhausted`.

  /// It stays the arena's own.
  [[nodiscard]] int descriptor();
  /// The whole mapping, of which the file backs only the start.
  [[nodiscard]] std::span<std::byte> memory();
  /// Its contents are unspecified. Its address is not one that was freed lately.
  [[nodiscard]] std::byte *allocate(uint64_t size);

  /// Takes no lock.
  [[nodiscard]] bool contains(uint64_t address) const {
    const uint64_t base = base_;
    return base != 0 && address - base < size_;
  }
  /// The block that holds `address`, or whose padding does, unless it is closed.
  [[nodiscard]] std::optional<std::span<std::byte>> find(uint64_t address);
  /// False for an address in it that no block can have had yet.
  [[nodiscard]] bool mayHaveUsed(uint64_t address);
  /// Hides a block from `find`, ahead of `free`.
  void close(uint64_t address);
  /// Gives the block's pages back to Linux, and leaves it allocated.
  void discard(uint64_t address);
  /// Does nothing unless a block starts there. The caller must share ownership of the arena.
  void free(uint64_t address);

  [[nodiscard]] std::optional<Watch> watch(uint64_t address) override;
  [[nodiscard]] std::optional<Fault> endWatch(Watch watch) override;
  void dropStrayPages() override;

private:
  struct Block {
    uint64_t size;
    uint64_t serial;
    /// A decoy keeps freed memory out of use while it is watched.
    enum class State : uint8_t { Open, Closed, Decoy } state;
    uint32_t watches = 0;
  };
  using Blocks = std::map<uint64_t, Block>;

  // These need the lock, and take offsets.
  void map();
  Blocks::iterator add(uint64_t offset, uint64_t size, Block::State state);
  void remove(Blocks::iterator block);
  /// The block whose room holds `offset`, or the end.
  [[nodiscard]] Blocks::iterator blockAt(uint64_t offset);
  /// The bytes that a watch fills.
  [[nodiscard]] std::span<std::byte> patternOf(Blocks::const_iterator block) const;
  [[nodiscard]] std::optional<uint64_t> findRoom(uint64_t from, uint64_t to, uint64_t room) const;
  /// Gives back those pages of a range that no block touches.
  void trim(uint64_t from, uint64_t to) const;
  void removePages(uint64_t from, uint64_t to) const;

  /// Zero until it is mapped, which sets the next two first.
  std::atomic<uint64_t> base_ = 0;
  uint64_t size_ = 0;
  int descriptor_ = -1;

  std::mutex mutex_;
  /// By offset.
  Blocks blocks_;
  uint64_t lastSerial_ = 0;
  uint64_t usedBytes_ = 0;
  uint64_t fileSize_ = 0;
  /// Where the search for room starts.
  uint64_t cursor_ = 0;
  std::shared_ptr<OffHeapArena> self_;
};

} // namespace cheri::jvm
