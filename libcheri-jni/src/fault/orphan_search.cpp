// Finds the blocks of abandoned calls that nothing names, and frees them.
#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>
#include <vector>

#include "sandbox/orphans.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/standstill.h"

namespace cheri {
namespace {

/// The list is the sandbox's, and following it takes the host's memory. Later streams stay open.
constexpr size_t kMostStreams = 1 << 16;

bool isBlockOrMapping(uint16_t label) {
  const uint16_t use = label & label::kUseMask;
  return use == label::kBlock || use == label::kMapping;
}

/// A conservative search, at a standstill. C may keep a pointer as an integer, so an address names
/// a block just as a tag does. Only orphans can be found unreachable: all else is a root.
class OrphanSearch {
public:
  OrphanSearch(SandboxState &sandbox, std::span<const int> numbers)
      : sandbox_(sandbox), table_(sandbox.space.table()),
        unnamedNumbers_(numbers.begin(), numbers.end()) {
    if (!numbers.empty())
      highestNumber_ = std::ranges::max(numbers);
    const TagRange tags = sandbox.heap.state().descriptors.used();
    for (size_t index = 0; index < tags.size(); ++index)
      if (const Descriptor &each = table_[tags[index]]; isOrphan(each))
        orphans_.push_back({each.base, each.loadEnd, tags[index]});
    std::ranges::sort(orphans_, {}, &Orphan::base);
    findStreams();
  }

  Reclaimed run() {
    scanRoots();
    scanReached();
    Reclaimed result;
    for (const uint64_t stream : streams_)
      if (const Orphan *orphan = orphanAt(stream); orphan != nullptr && !orphan->isReached)
        result.streams.push_back(stream);
    // Closing a stream frees it and closes its descriptor.
    for (const uint64_t stream : result.streams)
      reach(orphanAt(stream));
    scanReached();
    result.numbers.assign(unnamedNumbers_.begin(), unnamedNumbers_.end());
    for (const Orphan &orphan : orphans_)
      if (!orphan.isReached)
        release(orphan);
    sandbox_.orphans.mayExist = std::ranges::any_of(orphans_, &Orphan::isReached);
    return result;
  }

private:
  struct Orphan {
    uint64_t base;
    uint64_t end;
    Tag tag;
    bool isReached = false;
  };

  static bool isOrphan(const Descriptor &descriptor) {
    const uint16_t label = labelOf(descriptor);
    return descriptor.loadEnd != 0 && isBlockOrMapping(label) &&
           (label & (label::kOrphan | label::kExposed)) == label::kOrphan;
  }

  /// The word at `address` of the data or of a block, or zero. A file's pages could raise SIGBUS.
  uint64_t wordAt(uint64_t address) {
    if (address % sizeof(uint64_t) != 0)
      return 0;
    const std::optional<Heap::Occupant> occupant = sandbox_.heap.occupantOf(address);
    const bool isReadable = occupant ? occupant->use == Use::Slots || occupant->use == Use::Block
                                     : address >= sandbox_.data && address < sandbox_.dataEnd;
    return isReadable ? *at<uint64_t>(address) : 0;
  }

  void findStreams() {
    const Orphans::StreamList list = sandbox_.orphans.streams();
    for (uint64_t link = list.head;
         link != 0 && streams_.size() < kMostStreams && weakWords_.insert(link).second;) {
      const uint64_t stream = wordAt(link);
      if (stream == 0)
        break;
      streams_.push_back(stream);
      weakWords_.insert(stream + list.previousOffset);
      link = stream + list.nextOffset;
    }
  }

  void scanRoots() {
    scan(sandbox_.data, sandbox_.dataEnd);
    const TagRange tags = sandbox_.heap.state().descriptors.used();
    for (size_t index = 0; index < tags.size(); ++index)
      if (!isOrphan(table_[tags[index]]))
        scanObject(tags[index]);
    for (const Seat *each = sandbox_.seats; each != nullptr; each = each->next) {
      scan(each->lowestLocal(), each->stack.top);
      for (const auto *parking = each->parking; parking != nullptr; parking = parking->outer)
        scanNative(*each, parking->registers);
      if (each->stoppedAt() == 0 || each->nativeTop == 0)
        continue;
      scanNative(*each, {at<uint64_t>(each->stoppedAt()), at<uint64_t>(each->nativeTop)});
      for (const Word &argument : each->context().arguments)
        scanNative(*each, {&argument.value, 1});
    }
  }

  void scanReached() {
    while (!toScan_.empty()) {
      const Tag tag = toScan_.back();
      toScan_.pop_back();
      scanObject(tag);
    }
  }

  void scanObject(Tag tag) {
    const Descriptor &object = table_[tag];
    if ((labelOf(object) & label::kUseMask) != label::kMapping) {
      if (object.loadEnd != 0)
        scan(object.base, object.loadEnd);
    } else if (const auto bounds = sandbox_.mappings.boundsOf(tag); bounds && !bounds->isFile) {
      scan(bounds->base, bounds->end);
    } else if (bounds && mayHoldTags(object)) {
      if (const Annex *annex = sandbox_.space.annexes().find(bounds->base))
        annex->shadow.forEachPart(
            [&](uint64_t start, uint64_t end) { scanTags(annex->shadow.tags(), start, end); });
      else
        scanTags(sandbox_.shadow, bounds->base, bounds->end);
    }
  }

  void scanTags(const Shadow &shadow, uint64_t start, uint64_t end) {
    for (uint64_t address = start; address < end; address += sizeof(uint64_t))
      noteTag(shadow[address]);
  }

  void scan(uint64_t start, uint64_t end) {
    for (uint64_t address = alignDown(start, sizeof(uint64_t)); address < end;
         address += sizeof(uint64_t)) {
      // What `memset` has zeroed keeps its tag, but names nothing.
      const uint64_t word = *at<uint64_t>(address);
      if (word == 0)
        continue;
      noteNumbers(word);
      Orphan *named = orphanAt(word);
      if (named != nullptr && weakWords_.contains(address))
        continue;
      reach(named);
      noteTag(sandbox_.shadow[address]);
    }
  }

  /// As in a sweep, a register or a spill may hold a tag, or the address of its descriptor.
  [[gnu::no_sanitize("address", "thread")]] void scanNative(const Seat &seat,
                                                            std::span<const uint64_t> words) {
    const uint64_t table = addressOf(&seat.table()[0]);
    for (const uint64_t word : words) {
      noteNumbers(word);
      reach(orphanAt(word));
      noteTag(word);
      noteTag(word >> 32);
      if (word - table <= UINT32_MAX)
        noteTag(alignDown(word - table, kTagStride));
    }
  }

  void noteNumbers(uint64_t word) {
    for (const uint32_t half : std::bit_cast<std::array<uint32_t, 2>>(word))
      if (half != 0 && half <= highestNumber_)
        unnamedNumbers_.erase(static_cast<int>(half));
  }

  void noteTag(Tag tag) {
    if (tag % kTagStride == 0 && sandbox_.heap.owns(tag) && isOrphan(table_[tag]))
      reach(orphanAt(table_[tag].base));
  }

  Orphan *orphanAt(uint64_t address) {
    if (orphans_.empty() || address < orphans_.front().base || address > orphans_.back().end)
      return nullptr;
    Orphan &below = *std::prev(std::ranges::upper_bound(orphans_, address, {}, &Orphan::base));
    return address <= below.end ? &below : nullptr;
  }

  void reach(Orphan *orphan) {
    if (orphan != nullptr && !std::exchange(orphan->isReached, true))
      toScan_.push_back(orphan->tag);
  }

  /// Any thread's cache will do, since none of them is running.
  void release(const Orphan &orphan) {
    Seat &seat = *sandbox_.seats;
    const Word start{orphan.base, orphan.tag};
    if (const std::optional<ClaimedBlock> block = sandbox_.heap.claim(start))
      sandbox_.free(seat.cache, *block);
    else
      std::ignore = seat.unmap(Pointer(start), orphan.end - orphan.base);
    ++sandbox_.code.leaksReleased;
  }

  SandboxState &sandbox_;
  Table table_;
  /// By address.
  std::vector<Orphan> orphans_;
  std::vector<Tag> toScan_;
  std::vector<uint64_t> streams_;
  /// The addresses of the links of the list of streams.
  std::unordered_set<uint64_t> weakWords_;
  std::unordered_set<int> unnamedNumbers_;
  uint32_t highestNumber_ = 0;
};

} // namespace

void Orphans::adoptRecentBlocks(const Seat &seat) {
  const DescriptorPool &pool = seat.owner.heap.state().descriptors;
  seat.recentBlocks.forEach([&](Tag tag) {
    Descriptor &block = seat.table()[tag];
    const uint64_t end = peek(block.loadEnd);
    const uint64_t base = peek(block.base);
    const uint16_t label = labelOf(block);
    if (end < base || !isBlockOrMapping(label) || (label & label::kOrphan) != 0 ||
        !pool.isStillWith(tag, seat.number))
      return;
    addFlag(block, label::kOrphan);
    newBytes += end - base + sizeof(Descriptor);
    mayExist = true;
  });
}

uint64_t Sandbox::newOrphanBytes() const { return stateOf(*this).orphans.newBytes; }

std::optional<Reclaimed> Sandbox::reclaim(std::span<const int> numbers,
                                          std::chrono::nanoseconds patience) {
  SandboxState &self = stateOf(*this);
  if (!self.orphans.mayExist && numbers.empty())
    return Reclaimed{};
  const Standstill standstill(self, patience);
  if (!standstill.reached())
    return std::nullopt;
  self.orphans.newBytes = 0;
  return OrphanSearch(self, numbers).run();
}

} // namespace cheri
