#include "heap/file_view.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "capability/address_space.h"
#include "capability/stale_addresses.h"
#include "cheri/lent_files.h"

namespace cheri {
namespace {

// Of the whole process.
constexpr uint64_t kMostBytes = uint64_t{16} << 40;
/// Each takes at least this much, which also limits their number.
constexpr uint64_t kLeastBytes = uint64_t{4} << 30;

constinit std::atomic<uint64_t> viewedBytes = 0;

/// Each may take two of the process's mappings.
constexpr uint64_t kMostLonePages = 256;
constinit std::atomic<uint64_t> lonePages = 0;

/// The end of the view that is in each granule, or zero.
std::array<std::atomic<uint64_t>, (uint64_t{1} << 47) / stale::kGranule> viewEnds;

void noteEnd(uint64_t start, uint64_t size, uint64_t end) {
  std::fill_n(&viewEnds[start / stale::kGranule], alignUp(size, stale::kGranule) / stale::kGranule,
              end);
}

} // namespace

uint64_t bytesToReplace(uint64_t page) {
  const uint64_t index = page / stale::kGranule;
  const uint64_t end = index < viewEnds.size() ? viewEnds[index].load() : 0;
  return page < end && ++lonePages > kMostLonePages ? end - page : kPage;
}

uint64_t roomForView(uint64_t size) { return std::bit_ceil(std::max(size, kLeastBytes)); }

std::shared_ptr<std::byte> viewFile(int file, uint64_t offset, uint64_t size) {
  // A page of zeroes cannot be put over part of a huge one.
  if (struct statfs system{}; fstatfs(file, &system) != 0 || system.f_type == HUGETLBFS_MAGIC) {
    errno = ENODEV;
    return nullptr;
  }
  errno = ENOMEM;
  if (size > kMostBytes)
    return nullptr;
  const uint64_t room = roomForView(size);
  const uint64_t start = (viewedBytes += room) <= kMostBytes ? reserveAnnex(room) : 0;
  if (start == 0) {
    viewedBytes -= room;
    return nullptr;
  }
  noteEnd(start, size, start + alignUp(size, kPage));
  std::shared_ptr<std::byte> view(at<std::byte>(start), [=](std::byte * /*unused*/) {
    noteEnd(start, size, 0);
    releaseAnnex(start, room);
    viewedBytes -= room;
  });
  return overlayFileToRead(start, size, file, offset) ? view : nullptr;
}

} // namespace cheri
