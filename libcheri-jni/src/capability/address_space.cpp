#include "capability/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>

#include "capability/stale_addresses.h"
#include "cheri/sandbox.h"

namespace cheri {
namespace {

constexpr uint64_t kSmallestRegion = stale::kGranule;
constexpr uint64_t kPageTableSpan = 2 << 20;
/// The table ends this far into the span of a page table. The rest of that is for the shadow.
constexpr uint64_t kUsualStackDepth = 256 << 10;
constexpr uint64_t kLargestTable = (uint64_t{4} << 30) - (1 << 20);
/// Keeps a word and its tag from falling into the same cache set in a regular pattern.
constexpr uint64_t kShadowSkew = 0x240;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kZeroes = MAP_ANONYMOUS | MAP_NORESERVE;

/// One flag for each place where the smallest region could be.
std::array<std::atomic<bool>, (uint64_t{1} << 47) / kSmallestRegion> lentRegions;

void setLent(uint64_t start, uint64_t size, bool lent) {
  if (AddressSpace::isLent(start) != lent)
    std::fill_n(&lentRegions[start / kSmallestRegion], size / kSmallestRegion, lent);
}

[[noreturn]] void outOfAddressSpace(int error) {
  throw Exhausted("cannot reserve address space for a sandbox (" +
                  std::generic_category().message(error) +
                  "): check ulimit -v, vm.max_map_count and vm.overcommit_memory");
}

void takeMappings(MappingShare &share, uint64_t count) {
  if (!share.take(count))
    throw Exhausted("sandboxes have used their share of the process's mappings: drop some, or "
                    "raise vm.max_map_count");
}

/// Huge pages would make each sparse table cost megabytes, and a core dump would take hours.
void markSparse(uint64_t start, uint64_t size) {
  madvise(at(start), size, MADV_NOHUGEPAGE);
  madvise(at(start), size, MADV_DONTDUMP);
}

uint64_t mapZeroes(uint64_t hint, uint64_t size) {
  void *start = mmap(at(hint), size, kReadWrite, MAP_PRIVATE | kZeroes, -1, 0);
  if (start == MAP_FAILED)
    outOfAddressSpace(errno);
  return addressOf(start);
}

/// Whole page tables, so that each sandbox needs as few of them as the first.
uint64_t stalePrefix(uint64_t region, uint64_t size) {
  return alignUp(stale::prefixOf(region, size), kPageTableSpan);
}

/// Linux would hand out the range that was unmapped last, whose addresses are stale. So sandboxes
/// take turns through most of the address space.
/// It prefers a place where no more than `spare` of the first `used` bytes are stale.
uint64_t reserveAligned(uint64_t size, uint64_t alignment, uint64_t used, uint64_t spare) {
  constexpr uint64_t kLowest = uint64_t{0x11} << 40;
  constexpr uint64_t kExtent = uint64_t{0x60} << 40;
  constexpr unsigned kAttempts = 12;
  // The stack's address is random, so the first region's is too.
  static std::atomic<uint64_t> cursor = addressOf(__builtin_frame_address(0)) / kPage << 32;
  const uint64_t stride = alignUp(size, alignment);
  for (unsigned attempt = 0; attempt < kAttempts; ++attempt) {
    const uint64_t hint =
        alignUp(kLowest + (cursor += stride << attempt) % (kExtent - 2 * stride), alignment);
    if (attempt < kAttempts / 2 && stalePrefix(hint, used) > spare)
      continue;
    const uint64_t start = mapZeroes(hint, size);
    if (start % alignment == 0)
      return start;
    munmap(at(start), size);
  }
  const uint64_t loose = mapZeroes(0, size + alignment);
  const uint64_t start = alignUp(loose, alignment);
  if (start != loose)
    munmap(at(loose), start - loose);
  munmap(at(start + size), loose + alignment - start);
  return start;
}

/// Moves a finished mapping into place. A failed `MAP_FIXED` could leave a hole in the region.
bool overlay(uint64_t start, uint64_t size, void *mapping) {
  if (mapping == MAP_FAILED)
    return false;
  if (mremap(mapping, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, at(start)) != MAP_FAILED)
    return true;
  munmap(mapping, size);
  errno = ENOMEM;
  return false;
}

/// An old size of zero makes a second mapping of the same shared pages.
void *duplicate(uint64_t start, uint64_t size) {
  return mremap(at(start), 0, size, MREMAP_MAYMOVE);
}

/// A shared page that lies past the end of its memory, or zero.
uint64_t missingPage() {
  static const uint64_t page = [] {
    void *first = mmap(nullptr, kPage, kReadWrite, MAP_SHARED | kZeroes, -1, 0);
    void *both = first != MAP_FAILED ? mremap(first, kPage, 2 * kPage, MREMAP_MAYMOVE) : first;
    if (both == MAP_FAILED)
      return uint64_t{0};
    markSparse(addressOf(both), 2 * kPage);
    return addressOf(both) + kPage;
  }();
  return page;
}

} // namespace

void discard(uint64_t start, uint64_t size) {
  const uint64_t end = start + size;
  const uint64_t first = alignUp(start, kPage);
  const uint64_t last = alignDown(end, kPage);
  // `madvise` refuses locked memory.
  if (first >= last || madvise(at(first), last - first, MADV_DONTNEED) != 0) {
    std::memset(at(start), 0, size);
    return;
  }
  std::memset(at(start), 0, first - start);
  std::memset(at(last), 0, end - last);
}

bool overlayFile(uint64_t start, uint64_t size, const FileRange &file) {
  const int flags = (file.shared ? MAP_SHARED : MAP_PRIVATE) | MAP_NORESERVE;
  return overlay(
      start, size,
      mmap(nullptr, size, kReadWrite, flags, file.descriptor, static_cast<off_t>(file.offset)));
}

StandbyFile::StandbyFile(uint64_t size, const FileRange &file) {
  void *start =
      mmap(nullptr, size, PROT_NONE, MAP_SHARED, file.descriptor, static_cast<off_t>(file.offset));
  if (start != MAP_FAILED)
    mapping_ = {start, Unmap{size}};
}

bool StandbyFile::moveTo(uint64_t start) {
  const uint64_t size = mapping_.get_deleter().size;
  return mapping_ != nullptr && mprotect(mapping_.get(), size, kReadWrite) == 0 &&
         overlay(start, size, mapping_.release());
}

void StandbyFile::Unmap::operator()(void *start) const { munmap(start, size); }

bool overlayFileToRead(uint64_t start, uint64_t size, int file, uint64_t offset) {
  return overlay(start, size,
                 mmap(nullptr, size, PROT_READ, MAP_SHARED, file, static_cast<off_t>(offset)));
}

bool overlayZeroes(uint64_t start, uint64_t size) {
  if (!overlay(start, size, mmap(nullptr, size, kReadWrite, MAP_PRIVATE | kZeroes, -1, 0)))
    return false;
  // With its neighbours' flags, the mapping merges with them.
  markSparse(start, size);
  return true;
}

uint64_t reserveAnnex(uint64_t size) {
  try {
    const uint64_t start = reserveAligned(size, kSmallestRegion, size, 0);
    markSparse(start, size);
    setLent(start, size, true);
    return start;
  } catch (const Exhausted &) {
    return 0;
  }
}

void releaseAnnex(uint64_t start, uint64_t size) {
  setLent(start, size, false);
  munmap(at(start), size);
}

bool overlayCopy(uint64_t start, std::span<const std::byte> bytes) {
  void *copy = mmap(nullptr, bytes.size(), kReadWrite, MAP_PRIVATE | kZeroes, -1, 0);
  if (copy != MAP_FAILED)
    std::memcpy(copy, bytes.data(), bytes.size());
  return overlay(start, bytes.size(), copy);
}

bool copyWithoutSignal(uint64_t start, std::span<std::byte> into) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return false;
  while (!into.empty()) {
    const ssize_t count = write(ends[1], at(start), into.size());
    if (count <= 0 || read(ends[0], into.data(), count) != count)
      break;
    start += count;
    into = into.subspan(count);
  }
  close(ends[0]);
  close(ends[1]);
  return into.empty();
}

bool overlayNothing(uint64_t start, uint64_t size) {
  return missingPage() != 0 && overlay(start, size, duplicate(missingPage(), size));
}

bool hide(Table view, TagRange tags) {
  const uint64_t size = tags.end - tags.first;
  return size == 0 || overlayNothing(addressOf(&view[tags.first]), size);
}

bool AddressSpace::show(Table view, TagRange tags) const {
  const uint64_t size = tags.end - tags.first;
  return size == 0 ||
         overlay(addressOf(&view[tags.first]), size, duplicate(wholeTable_ + tags.first, size));
}

AddressSpace::AddressSpace(uint64_t bytes, uint64_t firstStack)
    : regionSize_(std::max(kSmallestRegion, std::bit_ceil(bytes + bytes / 8))),
      tableSize_(std::min(regionSize_ / 32 * 13, kLargestTable)),
      firstStackLocals_(firstStack / abi::kLocalAlignment) {
  takeMappings(share_, 3);
  const uint64_t spare = regionSize_ - bytes;
  start_ = reserveAligned(size(), regionSize_, regionSize_, spare);
  skipped_ = stalePrefix(start_, regionSize_);
  if (skipped_ > spare) {
    // Millions of sandboxes have gone by. Chance now keeps their handles from naming anything.
    stale::forget(start_, regionSize_);
    skipped_ = std::random_device()() % (spare / kPage / 2) * kPage;
  }
  if (mmap(at(firstView() + abi::kTableOffset), tableSize_, kReadWrite,
           MAP_SHARED | MAP_FIXED | kZeroes, -1, 0) == MAP_FAILED) {
    const int error = errno;
    munmap(at(start_), size());
    outOfAddressSpace(error);
  }
  markSparse(start_, size());
}

void AddressSpace::markLent() { setLent(start_, regionSize_, true); }

bool AddressSpace::isLent(uint64_t address) {
  const uint64_t index = address / kSmallestRegion;
  return index < lentRegions.size() && lentRegions[index];
}

AddressSpace::~AddressSpace() {
  setLent(start_, regionSize_, false);
  if (wholeTable_ != 0)
    munmap(at(wholeTable_), tableSize_);
  for (const uint64_t view : views_)
    munmap(at(view), viewSize());
  munmap(at(start_), size());
}

std::byte *AddressSpace::shadow() const {
  return at(firstView() + viewSize() + abi::kRegionMargin + kShadowSkew);
}

uint64_t AddressSpace::records() const {
  return start_ + regionSize_ + abi::kRegionMargin + regionSize_ / kPage * sizeof(void *) +
         kPage / 8;
}

uint64_t AddressSpace::recordsEnd() const { return alignUp(records() + regionSize_ / 16, kPage); }

uint64_t AddressSpace::firstView() const {
  return alignUp(recordsEnd() + tableSize_ / kTagStride, kPageTableSpan) + kUsualStackDepth;
}

uint64_t AddressSpace::addView() {
  if (views_.size() + 1 == zones())
    throw Exhausted("too many threads in one sandbox: raise its memory limit");
  if (wholeTable_ == 0) {
    takeMappings(share_, 1);
    void *whole = duplicate(firstView() + abi::kTableOffset, tableSize_);
    if (whole == MAP_FAILED)
      outOfAddressSpace(errno);
    wholeTable_ = addressOf(whole);
  }
  takeMappings(share_, 4);
  views_.reserve(views_.size() + 1);
  const uint64_t view = mapZeroes(0, viewSize());
  const Table table(at(view + abi::kTableOffset));
  if (!show(table, {0, privateSealTags().first}) || !show(table, firstStackTags())) {
    const int error = errno;
    munmap(at(view), viewSize());
    outOfAddressSpace(error);
  }
  markSparse(view, viewSize());
  views_.push_back(view);
  return view;
}

void AddressSpace::unsharePrivateSeals() {
  const std::lock_guard guard(privateSealsMutex_);
  if (!sharesPrivateSeals_)
    return;
  takeMappings(share_, 2);
  const TagRange tags = privateSealTags();
  if (!overlayZeroes(addressOf(&table()[tags.first]), tags.end - tags.first)) {
    const int error = errno;
    share_.giveBack(2);
    outOfAddressSpace(error);
  }
  sharesPrivateSeals_ = false;
}

} // namespace cheri
