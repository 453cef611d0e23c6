#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "capability/address_space.h"
#include "cheri/lent_files.h"

namespace cheri {
namespace {

// Of the whole process.
constexpr uint64_t kMostBytes = uint64_t{16} << 40;
/// Each takes at least this much, which also limits their number.
constexpr uint64_t kLeastBytes = uint64_t{4} << 30;

constinit std::atomic<uint64_t> viewedBytes = 0;

} // namespace

std::shared_ptr<std::byte> viewFile(int file, uint64_t offset, uint64_t size) {
  // A page of zeroes cannot be put over part of a huge one.
  if (struct statfs system{}; fstatfs(file, &system) != 0 || system.f_type == HUGETLBFS_MAGIC) {
    errno = ENODEV;
    return nullptr;
  }
  errno = ENOMEM;
  if (size > kMostBytes)
    return nullptr;
  const uint64_t room = std::bit_ceil(std::max(size, kLeastBytes));
  const uint64_t start = (viewedBytes += room) <= kMostBytes ? reserveAnnex(room) : 0;
  if (start == 0) {
    viewedBytes -= room;
    return nullptr;
  }
  std::shared_ptr<std::byte> view(at<std::byte>(start), [start, room](std::byte * /*unused*/) {
    releaseAnnex(start, room);
    viewedBytes -= room;
  });
  return overlayFileToRead(start, size, file, offset) ? view : nullptr;
}

} // namespace cheri
