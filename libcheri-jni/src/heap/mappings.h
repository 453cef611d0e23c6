// What `mmap` gives a sandbox: spans of its own region with zeroes or a file in them, and annexes.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "cheri/capability.h"
#include "heap/heap.h"
#include "heap/mapping_loan.h"

namespace cheri {

/// The operations are those of `Capabilities`. The caller revokes what was derived from a mapping.
class Mappings {
public:
  Mappings(Heap &heap, AddressSpace &space, Quota &quota, uint64_t formatVersion)
      : heap_(heap), annexes_(space.annexes()), share_(space.share()), table_(space.table()),
        quota_(quota), tagMask_(space.tagMask()),
        annexesHoldTags_(formatVersion > abi::kOldestFormatVersion) {}

  /// A mapping in the region takes a descriptor from `tags`. `isAlone` says whether no other thread
  /// holds any bounds, and is asked under the lock.
  [[nodiscard]] Word map(TagBatch &tags, uint64_t size, Access access,
                         std::optional<FileRange> file, const std::function<bool()> &isAlone);
  [[nodiscard]] bool unmap(Word start, uint64_t size);
  [[nodiscard]] bool protect(Word start, uint64_t size, Access access);

  /// The owner of a loan of `bytes`, which is `ground` itself unless they are in a mapping.
  [[nodiscard]] std::shared_ptr<const void> lend(const std::weak_ptr<Mappings> &self,
                                                 std::shared_ptr<const void> ground,
                                                 std::span<std::byte> bytes);
  /// Finishes unmapping what is no longer lent.
  void releaseReturned();
  [[nodiscard]] Sandbox::Unreturned unreturned();

  [[nodiscard]] bool anyWritesFile();

  struct Bounds {
    uint64_t base;
    uint64_t end;
    bool isFile = false;
  };
  /// A mapping keeps its bounds even while it allows no access.
  [[nodiscard]] std::optional<Bounds> boundsOf(Tag tag);

private:
  /// Where a mapping lies: in a span, or else in an annex.
  struct Home {
    Span *span = nullptr;
    Annex *annex = nullptr;
    uint64_t base = 0;
    /// Zero if there is no room.
    uint64_t size = 0;
    Tag tag = 0;
  };

  struct Mapping {
    Home home;
    Bounds bounds;
    Access access;
    /// Whether stores would reach a file.
    bool isShared;
    std::optional<FilePlace> file;
    /// Present while a private mapping stands in for a shared one that allows no stores.
    std::optional<StandbyFile> standby;
    std::weak_ptr<MappingLoan> loan;
    bool wasWritable = false;
  };

  [[nodiscard]] Home takeHome(uint64_t size, Access access, bool isShared, Tag tag);
  [[nodiscard]] Home takeSpan(uint64_t size, bool isShared, Tag tag);
  [[nodiscard]] Home takeAnnex(uint64_t size, Access access);
  void giveHome(const Home &home);
  /// The tag of the mapping that has its home at `address`, or zero.
  [[nodiscard]] Tag occupantOf(uint64_t address);
  /// The mapping of which the range is whole pages. Rounds `size` up.
  [[nodiscard]] Mapping *find(Word start, uint64_t &size);
  [[nodiscard]] bool addFile(uint64_t start, uint64_t size, const FileRange &file);
  /// Takes the file out of a mapping's pages, if it has one.
  [[nodiscard]] bool removeFile(const Mapping &mapping);
  void publish(Tag tag, Mapping &mapping, uint64_t tagMask);
  /// After a change to its bounds or its access.
  void republish(Tag tag, Mapping &mapping);

  Heap &heap_;
  Annexes &annexes_;
  MappingShare &share_;
  Table table_;
  Quota &quota_;
  uint64_t tagMask_;
  bool annexesHoldTags_;
  std::mutex mutex_;
  std::map<Tag, Mapping> mappings_;
  /// Unmapped, but still lent.
  std::list<Mapping> unreturned_;
  uint64_t unreturnedBytes_ = 0;
  unsigned files_ = 0;
};

} // namespace cheri
