#include "host/off_heap_arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

#include "cheri/format.h"
#include "cheri/sandbox.h"

namespace cheri::jvm {
namespace {

constexpr uint64_t kArenaPage = 4096;
constexpr uint64_t kBlockAlignment = 16;
/// A helper process has nothing between these, so it can map an arena at the same address.
/// No arena starts at a round number, which a wild pointer is likelier to be.
constexpr uint64_t kLowestArena = 0x100'76a0'0000;
constexpr uint64_t kArenasEnd = uint64_t{7} << 40;
/// The first few arenas are large, and leave room for hundreds of small ones.
constexpr size_t kLargeArenas = 16;
constexpr uint64_t kLargeArena = uint64_t{256} << 30;
constexpr uint64_t kSmallArena = uint64_t{4} << 30;
/// Blocks take turns through this much, or through four times what is in use. A wider round would
/// catch older stale addresses, but its page tables are never freed.
constexpr uint64_t kLeastRound = 256 << 20;
constexpr uint64_t kFileStep = 4 << 20;
constexpr uint64_t kLargestDecoy = 4096;
constexpr std::byte kPattern{0xa5};

struct Arenas {
  std::mutex mutex;
  std::map<uint64_t, std::weak_ptr<OffHeapArena>> byBase;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
Arenas &arenas = *new Arenas;

uint64_t roundUp(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

/// The padding keeps one past the end from being another block's address, and shows an overflow.
uint64_t roomFor(uint64_t size) { return roundUp(size, kBlockAlignment) + kBlockAlignment; }

[[noreturn]] void failToShare(const char *what) {
  throw Exhausted(cheri::format("cannot {} for off-heap memory: {}", what, std::strerror(errno)));
}

/// Linux takes the address only as a hint. Zero on failure.
uint64_t mapFile(int file, uint64_t hint, uint64_t size) {
  void *start = mmap(reinterpret_cast<void *>(hint), size, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_NORESERVE, file, 0);
  return start != MAP_FAILED ? reinterpret_cast<uintptr_t>(start) : 0;
}

uint64_t mapAmongArenas(int file, uint64_t size) {
  const uint64_t places = (kArenasEnd - kLowestArena) / size;
  for (uint64_t tries = 0, place = std::random_device()(); tries < places; ++tries, ++place) {
    const uint64_t hint = kLowestArena + place % places * size;
    const uint64_t start = mapFile(file, hint, size);
    if (start == hint || start == 0)
      return start;
    munmap(reinterpret_cast<void *>(start), size);
  }
  return 0;
}

} // namespace

OffHeapArena::~OffHeapArena() {
  if (base_ != 0) {
    const std::scoped_lock lock(arenas.mutex);
    arenas.byBase.erase(base_);
    munmap(reinterpret_cast<void *>(base_.load()), size_);
  }
  if (descriptor_ >= 0)
    ::close(descriptor_);
}

std::shared_ptr<OffHeapArena> OffHeapArena::at(uint64_t address) {
  std::unique_lock lock(arenas.mutex);
  const auto above = arenas.byBase.upper_bound(address);
  std::shared_ptr<OffHeapArena> below =
      above != arenas.byBase.begin() ? std::prev(above)->second.lock() : nullptr;
  lock.unlock();
  return below != nullptr && below->contains(address) ? below : nullptr;
}

void OffHeapArena::map() {
  if (base_ != 0)
    return;
  if (descriptor_ < 0)
    descriptor_ = static_cast<int>(
        syscall(SYS_memfd_create, "cheri-jni off-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (descriptor_ < 0)
    failToShare("make a file");
  const std::scoped_lock lock(arenas.mutex);
  size_ = kLargeArena;
  uint64_t base = arenas.byBase.size() < kLargeArenas ? mapAmongArenas(descriptor_, size_) : 0;
  if (base == 0)
    base = mapAmongArenas(descriptor_, size_ = kSmallArena);
  if (base == 0)
    base = mapFile(descriptor_, 0, size_);
  if (base == 0)
    failToShare("reserve address space");
  if (fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    munmap(reinterpret_cast<void *>(base), size_);
    failToShare("seal the file");
  }
  madvise(reinterpret_cast<void *>(base), size_, MADV_DONTDUMP);
  base_ = base;
  arenas.byBase.emplace(base, weak_from_this());
}

int OffHeapArena::descriptor() {
  const std::scoped_lock lock(mutex_);
  map();
  return descriptor_;
}

std::span<std::byte> OffHeapArena::memory() {
  const std::scoped_lock lock(mutex_);
  map();
  return {reinterpret_cast<std::byte *>(base_.load()), size_};
}

std::optional<uint64_t> OffHeapArena::findRoom(uint64_t from, uint64_t to, uint64_t room) const {
  auto next = blocks_.lower_bound(from);
  if (next != blocks_.begin())
    from = std::max(from, std::prev(next)->first + roomFor(std::prev(next)->second.size));
  for (; from + room <= to; from = next->first + roomFor(next->second.size), ++next)
    if (next == blocks_.end() || from + room <= next->first)
      return from;
  return std::nullopt;
}

OffHeapArena::Blocks::iterator OffHeapArena::add(uint64_t offset, uint64_t size,
                                                 Block::State state) {
  const auto added = blocks_.emplace(offset, Block{size, ++lastSerial_, state}).first;
  usedBytes_ += roomFor(size);
  if (self_ == nullptr)
    self_ = shared_from_this();
  return added;
}

void OffHeapArena::remove(Blocks::iterator block) {
  const uint64_t offset = block->first;
  const uint64_t room = roomFor(block->second.size);
  blocks_.erase(block);
  usedBytes_ -= room;
  trim(offset, offset + room);
  if (blocks_.empty())
    self_.reset();
}

OffHeapArena::Blocks::iterator OffHeapArena::blockAt(uint64_t offset) {
  const auto above = blocks_.upper_bound(offset);
  if (above == blocks_.begin())
    return blocks_.end();
  const auto below = std::prev(above);
  return offset - below->first < roomFor(below->second.size) ? below : blocks_.end();
}

std::byte *OffHeapArena::allocate(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  map();
  const uint64_t room = roomFor(std::min(size, size_));
  const uint64_t round = std::min(size_, std::max(kLeastRound, 4 * (usedBytes_ + room)));
  std::optional<uint64_t> offset = findRoom(cursor_, round, room);
  if (!offset)
    offset = findRoom(0, size_, room);
  if (!offset)
    throw Exhausted(cheri::format("a sandbox class has no room for {} more bytes of off-heap "
                                  "memory: free some",
                                  size));
  if (const uint64_t needed = roundUp(*offset + room, kFileStep); needed > fileSize_) {
    if (ftruncate(descriptor_, static_cast<off_t>(needed)) != 0)
      failToShare("extend the file");
    fileSize_ = needed;
  }
  add(*offset, size, Block::State::Open);
  if (const uint64_t before = std::exchange(cursor_, *offset + room);
      before / kArenaPage != cursor_ / kArenaPage)
    trim(before, before + 1);
  return reinterpret_cast<std::byte *>(base_ + *offset);
}

std::optional<std::span<std::byte>> OffHeapArena::find(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto block = blockAt(address - base_);
  if (block == blocks_.end() || block->second.state != Block::State::Open)
    return std::nullopt;
  return std::span(reinterpret_cast<std::byte *>(base_ + block->first), block->second.size);
}

bool OffHeapArena::mayHaveUsed(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  return address - base_ < fileSize_;
}

void OffHeapArena::close(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = blocks_.find(address - base_); found != blocks_.end())
    found->second.state = Block::State::Closed;
}

void OffHeapArena::discard(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = blocks_.find(address - base_); found != blocks_.end())
    removePages(found->first, found->first + found->second.size);
}

void OffHeapArena::free(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = blocks_.find(address - base_); found != blocks_.end())
    remove(found);
}

std::span<std::byte> OffHeapArena::patternOf(Blocks::const_iterator block) const {
  const auto &[offset, record] = *block;
  return std::span(reinterpret_cast<std::byte *>(base_ + offset), roomFor(record.size))
      .subspan(record.state == Block::State::Decoy ? 0 : record.size);
}

std::optional<OffHeapArena::Watch> OffHeapArena::watch(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const uint64_t offset = (address - base_) / kBlockAlignment * kBlockAlignment;
  if (offset >= fileSize_)
    return std::nullopt;
  auto block = blockAt(offset);
  if (block == blocks_.end()) {
    const auto next = blocks_.upper_bound(offset);
    const uint64_t gap = (next != blocks_.end() ? next->first : fileSize_) - offset;
    block = add(offset, std::min(gap, kLargestDecoy) - kBlockAlignment, Block::State::Decoy);
  }
  if (block->second.watches++ == 0)
    std::ranges::fill(patternOf(block), kPattern);
  return Watch{block->first, block->second.serial};
}

std::optional<Fault> OffHeapArena::endWatch(Watch watch) {
  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.find(watch.offset);
  if (block == blocks_.end() || block->second.serial != watch.serial)
    return std::nullopt;
  const bool isDecoy = block->second.state == Block::State::Decoy;
  const uint64_t size = block->second.size;
  const std::span pattern = patternOf(block);
  const bool isIntact =
      std::ranges::all_of(pattern, [](std::byte each) { return each == kPattern; });
  // The other calls that are watching it must not fault as well.
  if (!isIntact)
    std::ranges::fill(pattern, kPattern);
  if (--block->second.watches == 0 && isDecoy)
    remove(block);
  if (isIntact)
    return std::nullopt;
  return isDecoy
             ? Fault(FaultKind::Revoked, "store to off-heap memory that Java has freed")
             : Fault(FaultKind::Bounds,
                     cheri::format("store past the end of an off-heap block of {} bytes", size));
}

void OffHeapArena::dropStrayPages() {
  constexpr uint64_t kSector = 512;
  const std::scoped_lock lock(mutex_);
  struct stat status{};
  // A block can share a page at each end. The margin makes each pass pay for itself.
  if (fileSize_ == 0 || syscall(SYS_fstat, descriptor_, &status) != 0 ||
      status.st_blocks * kSector <= usedBytes_ + 2 * kArenaPage * blocks_.size() + kFileStep)
    return;
  uint64_t from = 0;
  for (const auto &[offset, block] : blocks_)
    removePages(std::exchange(from, offset + roomFor(block.size)), offset);
  removePages(from, fileSize_);
}

void OffHeapArena::trim(uint64_t from, uint64_t to) const {
  from = from / kArenaPage * kArenaPage;
  to = roundUp(to, kArenaPage);
  // Only the first and the last page can hold anything else. The next block will want the cursor's.
  const auto isWanted = [&](uint64_t page) {
    return page / kArenaPage == cursor_ / kArenaPage ||
           findRoom(page, page + kArenaPage, kArenaPage) != page;
  };
  if (isWanted(from))
    from += kArenaPage;
  if (from < to && isWanted(to - kArenaPage))
    to -= kArenaPage;
  removePages(from, to);
}

void OffHeapArena::removePages(uint64_t from, uint64_t to) const {
  from = roundUp(from, kArenaPage);
  to = to / kArenaPage * kArenaPage;
  if (from < to)
    madvise(reinterpret_cast<void *>(base_ + from), to - from, MADV_REMOVE);
}

} // namespace cheri::jvm
