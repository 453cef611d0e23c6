#include "platform/write_watch.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "platform/addresses.h"

namespace cheri::write_watch {
namespace {

// From Linux's documentation of /proc/PID/pagemap and of userfaultfd. Older headers lack them.
constexpr int kUserModeOnly = 1;
constexpr uint64_t kProtectsUnpopulated = 1 << 13;
constexpr uint64_t kLiftsProtection = 1 << 15;
constexpr uint64_t kProtectMatching = 1 << 0;
constexpr uint64_t kRequireWatched = 1 << 1;
constexpr uint64_t kPageIsWritten = 1 << 1;

struct FoundPages {
  AddressRange range;
  uint64_t categories;
};

struct PageScan {
  uint64_t size = sizeof(PageScan);
  uint64_t flags = 0;
  AddressRange range{};
  uint64_t stoppedAt = 0;
  FoundPages *found = nullptr;
  uint64_t room = 0;
  uint64_t mostPages = 0;
  uint64_t inverted = 0;
  uint64_t allOf = kPageIsWritten;
  uint64_t anyOf = 0;
  uint64_t reported = kPageIsWritten;
};
constexpr unsigned long kScanPages = _IOWR('f', 16, PageScan);

/// Opened for the first large sweep, and kept. Both are -1 unless both could be had.
struct WatchFiles {
  int faults = -1;
  int pageMap = -1;
};

const WatchFiles &watchFiles() {
  static const WatchFiles files = [] {
    const int faults = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | kUserModeOnly));
    if (faults < 0)
      return WatchFiles{};
    uffdio_api request{UFFD_API, kProtectsUnpopulated | kLiftsProtection, 0};
    if (ioctl(faults, UFFDIO_API, &request) == 0)
      if (const int pageMap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC); pageMap >= 0)
        return WatchFiles{faults, pageMap};
    close(faults);
    return WatchFiles{};
  }();
  return files;
}

bool findWritten(uint64_t flags, AddressRange range, std::vector<AddressRange> &written) {
  std::array<FoundPages, 128> found{};
  PageScan scan{.flags = flags | kRequireWatched,
                .range = {alignDown(range.start, kPage), alignUp(range.end, kPage)},
                .found = found.data(),
                .room = found.size()};
  for (; scan.range.start < scan.range.end; scan.range.start = scan.stoppedAt) {
    const int count = ioctl(watchFiles().pageMap, kScanPages, &scan);
    if (count < 0 || scan.stoppedAt <= scan.range.start)
      return false;
    for (int index = 0; index < count; ++index)
      written.push_back(found[index].range);
  }
  return true;
}

/// Of three pages, one is written only before, one before and after, and one only after.
bool passesTest() {
  constexpr uint64_t kSize = 3 * kPage;
  void *pages = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return false;
  const uint64_t first = addressOf(pages), end = first + kSize;
  const auto write = [&](uint64_t page) { poke(*at<int>(first + page * kPage), 1); };
  write(0);
  write(1);
  std::vector<AddressRange> before, after;
  if (start({first, end}) && takeWritten({first, end}, before)) {
    write(1);
    write(2);
    if (!listWritten({first, end}, after) || !takeWritten({first, end}, after))
      after.clear();
  }
  munmap(pages, kSize);
  return after.size() == 2 && std::ranges::all_of(after, [&](AddressRange range) {
           return range.start == first + kPage && range.end == end;
         });
}

} // namespace

bool isAvailable() {
  static const bool works = watchFiles().faults >= 0 && passesTest();
  return works;
}

bool start(AddressRange pages) {
  uffdio_register request{{pages.start, pages.end - pages.start}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(watchFiles().faults, UFFDIO_REGISTER, &request) == 0;
}

bool takeWritten(AddressRange range, std::vector<AddressRange> &written) {
  return findWritten(kProtectMatching, range, written);
}

bool listWritten(AddressRange range, std::vector<AddressRange> &written) {
  return findWritten(0, range, written);
}

} // namespace cheri::write_watch
