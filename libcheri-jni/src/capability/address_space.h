// A sandbox's address space. Every call to mmap and its relatives is behind this header.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "capability/annexes.h"
#include "capability/descriptor.h"
#include "cheri/sandbox.h"
#include "platform/mapping_share.h"

namespace cheri {

/// Zeroes private memory and gives its whole pages back to the system.
void discard(uint64_t start, uint64_t size);

/// Puts part of a file over pages of a region. They are always writable, since a thread may still
/// hold the bounds of an earlier block there: only `file.shared` lets stores reach the file.
/// On failure it sets `errno` and leaves the pages as they were.
[[nodiscard]] bool overlayFile(uint64_t start, uint64_t size, const FileRange &file);

/// Likewise, but shared and read-only, for pages that no sandboxed code reaches.
[[nodiscard]] bool overlayFileToRead(uint64_t start, uint64_t size, int file, uint64_t offset);

/// A shared mapping of a file, kept where no capability reaches until stores are asked for.
class StandbyFile {
public:
  StandbyFile() = default;
  StandbyFile(uint64_t size, const FileRange &file);

  /// False if the file was not opened for writing.
  [[nodiscard]] bool moveTo(uint64_t start);

private:
  struct Unmap {
    uint64_t size;
    void operator()(void *start) const;
  };
  std::unique_ptr<void, Unmap> mapping_;
};

/// Puts zero pages over whatever is mapped. Safe in a signal handler.
[[nodiscard]] bool overlayZeroes(uint64_t start, uint64_t size);
/// Likewise, with `bytes` in them.
[[nodiscard]] bool overlayCopy(uint64_t start, std::span<const std::byte> bytes);
/// Reads memory that may be past the end of a mapped file. False if it is.
[[nodiscard]] bool copyWithoutSignal(uint64_t start, std::span<std::byte> into);

/// Zero pages that count as lent, in whole granules. Zero if there is no room.
[[nodiscard]] uint64_t reserveAnnex(uint64_t size);
void releaseAnnex(uint64_t start, uint64_t size);

/// Makes any access raise SIGBUS.
[[nodiscard]] bool overlayNothing(uint64_t start, uint64_t size);

/// Makes a read of whole pages of descriptors raise SIGBUS, in one view.
[[nodiscard]] bool hide(Table view, TagRange tags);

/// Three mappings, one after the other:
///
///     region | page map, records, quarantine | context || table || shadow
///
/// Each further thread gets another view of the context and the table. The shadow comes last, so
/// that its start shares a page directory with them, and a page table with the descriptors of the
/// first stack's top.
class AddressSpace {
public:
  /// The region has room for at least `bytes`, which include `firstStack`. Throws `Exhausted`.
  AddressSpace(uint64_t bytes, uint64_t firstStack);
  ~AddressSpace();
  AddressSpace(const AddressSpace &) = delete;
  AddressSpace &operator=(const AddressSpace &) = delete;

  [[nodiscard]] uint64_t start() const { return start_; }
  /// What lies below this in the region was an earlier sandbox's, and stays unused.
  [[nodiscard]] uint64_t firstUsable() const { return start_ + skipped_; }
  [[nodiscard]] uint64_t regionSize() const { return regionSize_; }
  [[nodiscard]] bool contains(uint64_t address) const { return address - start_ < regionSize_; }
  /// Whether `address` is in the region or in an annex. Safe in a signal handler.
  [[nodiscard]] bool owns(uint64_t address) const {
    return contains(address) || annexes_.find(address) != nullptr;
  }
  [[nodiscard]] uint64_t tagMask() const { return regionSize_ - sizeof(uint64_t); }
  /// The mask of a capability that may hold tags, and starts at `address`.
  [[nodiscard]] uint64_t tagMaskAt(uint64_t address) const {
    return contains(address) ? tagMask() : abi::kInAnnex | abi::kTagsInAnnex;
  }
  [[nodiscard]] std::byte *shadow() const;

  [[nodiscard]] MappingShare &share() { return share_; }
  [[nodiscard]] Annexes &annexes() { return annexes_; }

  /// Notes that the host may touch the region from any thread.
  void markLent();
  /// Whether `address` is in any sandbox's region that is so marked. Safe in a signal handler.
  static bool isLent(uint64_t address);

  /// The page map grows down from here and the heap's records grow up, so that a small heap needs
  /// one page for both.
  [[nodiscard]] uint64_t records() const;
  [[nodiscard]] uint64_t recordsEnd() const;
  /// One byte for each descriptor.
  [[nodiscard]] uint8_t *quarantineMap() const { return at<uint8_t>(recordsEnd()); }

  /// The address of a view's context page.
  [[nodiscard]] uint64_t firstView() const;
  /// Not thread-safe. Throws `Exhausted`.
  [[nodiscard]] uint64_t addView();
  [[nodiscard]] Table table() const { return Table(at(firstView() + abi::kTableOffset)); }

  /// The table, in order. It is the same memory in every view, but for `privateSealTags`.
  [[nodiscard]] TagRange regionTags() const { return {0, sharedTags().first}; }
  [[nodiscard]] TagRange sharedTags() const { return below(pinTags().first, kSharedCapabilities); }
  [[nodiscard]] TagRange pinTags() const {
    return below(privateSealTags().first, zones() * kPinsPerZone);
  }
  [[nodiscard]] TagRange privateSealTags() const {
    return below(firstStackTags().first, kPrivateSeals);
  }
  [[nodiscard]] TagRange firstStackTags() const { return below(tableSize_, firstStackLocals_); }
  /// Each view has a zone of `pinTags` for its own pins.
  [[nodiscard]] TagRange pinTags(uint32_t zone) const {
    return below(pinTags()[(zone + 1) * size_t{kPinsPerZone}], kPinsPerZone);
  }

  /// Nothing writes the descriptors of `privateSealTags`, but even a read gives a shared page
  /// memory. They are shared in the first view, to save two mappings, until this is called.
  /// Throws `Exhausted`.
  void unsharePrivateSeals();

  /// A mapping of the table from which nothing is ever hidden. Only after `addView`.
  [[nodiscard]] Table wholeTable() const { return Table(at(wholeTable_)); }
  /// Undoes `hide`. Safe in a signal handler.
  [[nodiscard]] bool show(Table view, TagRange tags) const;

  /// Each leaves room beside the most references: for IDs, buffers and copies, and for arguments.
  static constexpr uint32_t kSharedCapabilities = SandboxOptions::kMostReferences / 4 * 5;
  static constexpr uint32_t kPrivateSeals = SandboxOptions::kMostReferences / 16 * 17;
  static constexpr uint32_t kPinsPerZone = 4096;
  static constexpr uint32_t kMostZones = 2048;

private:
  static TagRange below(Tag end, uint32_t count) { return {end - count * kTagStride, end}; }
  /// As many as the table has room for stacks of the usual size.
  [[nodiscard]] uint32_t zones() const { return tableSize_ / (uint64_t{2} << 20); }
  [[nodiscard]] uint64_t viewSize() const { return abi::kTableOffset + tableSize_; }
  [[nodiscard]] uint64_t size() const {
    return firstView() + viewSize() + regionSize_ / 2 + 3 * abi::kRegionMargin - start_;
  }

  uint64_t regionSize_;
  Tag tableSize_;
  uint32_t firstStackLocals_;
  uint64_t start_ = 0;
  uint64_t skipped_ = 0;
  uint64_t wholeTable_ = 0;
  std::vector<uint64_t> views_;
  std::mutex privateSealsMutex_;
  bool sharesPrivateSeals_ = true;
  MappingShare share_;
  Annexes annexes_;
};

} // namespace cheri
