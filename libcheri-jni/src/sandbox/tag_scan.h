// What one sweep reads: all the tags of a sandbox, at once or a part at a time.
#pragma once

#include <span>
#include <vector>

#include "platform/write_watch.h"
#include "sandbox/seat.h"

namespace cheri {

/// It replaces the tags that are revoked, and marks the delegations that are held. Each function
/// needs the locks of the shared capabilities and the heap, and a sandbox has one scan at a time.
///
/// Between the parts of a gradual scan, threads may move a tag to memory that it has passed. So it
/// watches the shadow, and reads again whatever was written. tests/models/gradual.pml models this.
///
/// The watch stays after that. So a scan for *young* descriptors, which were taken later, need read
/// only the pages that have been written.
class TagScan {
public:
  /// It can release only the descriptors that are in quarantine now.
  explicit TagScan(SandboxState &sandbox);
  /// A scan for the young among them.
  TagScan(SandboxState &sandbox, const TagSet &elders);
  TagScan(const TagScan &) = delete;
  TagScan &operator=(const TagScan &) = delete;

  /// Whether there is so much to read that doing it at once would be a long pause.
  [[nodiscard]] static bool wouldBeLong(SandboxState &sandbox);

  [[nodiscard]] uint64_t quarantined() const { return quarantine_.count; }

  /// Lets the locks be released between its parts. False if the shadow cannot be watched.
  [[nodiscard]] bool makeGradual();
  /// Reads the tags of about this much memory. True once more parts would not shorten the rest.
  bool advance(uint64_t bytes);

  /// For a scan for the young: leaves out what is unwritten. False if the rest is still much.
  [[nodiscard]] bool narrowToWritten();

  /// The last three come together, in this order.
  void scanRest();
  /// Tags in registers and spills cannot be told from numbers, so what they might name is kept.
  void scanNative(const Seat &seat, uint64_t stackPointer);
  void finish();

private:
  [[nodiscard]] AddressRange allMemory() const;
  /// Adds the parts of `memory` whose tags have been written, and says how much that is. It
  /// protects them again, unless this is a scan for the young.
  uint64_t takeWritten(AddressRange memory, std::vector<AddressRange> &into) const;
  /// Goes on until `effort_` has reached `limit`.
  void scanUnread(uint64_t limit);
  /// Reading a mapping could raise SIGBUS, so there only the tags are read.
  void scan(uint64_t start, uint64_t end, bool readable = true);
  void scanTags(Tag *tags, uint64_t start, uint64_t end, bool readable);
  void visit(Tag &place, const uint64_t *word);
  void scanWords(const Seat &seat, std::span<const uint64_t> words);
  void keep(Tag tag);

  SandboxState &sandbox_;
  DescriptorPool &pool_;
  const TagRange poolTags_;
  const TagRange sharedTags_;
  DescriptorPool::Quarantine quarantine_;
  std::vector<AddressRange> unread_;

  const bool isForYoung_ = false;
  bool isGradual_ = false;
  /// The first pass starts only once this is empty.
  AddressRange unprotected_{};
  /// The size of the current pass, and how many came before it.
  uint64_t passBytes_ = 0;
  unsigned passes_ = 0;
  /// Whether more parts would be in vain, and whether the last has begun.
  bool isReady_ = false;
  bool isEnding_ = false;
  /// Words that were zero under a live tag. The address may follow with no store to the shadow.
  std::vector<AddressRange> doubtful_;

  /// A paused thread may have stored a tag, and not yet its address.
  bool anyPaused_ = false;
  uint64_t bytesScanned_ = 0;
  uint64_t linesRead_ = 0;
  /// `bytesScanned_`, and something for each span that was passed over.
  uint64_t effort_ = 0;
};

} // namespace cheri
