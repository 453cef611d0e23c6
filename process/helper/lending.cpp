#include "lending.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <mutex>
#include <set>

#include "calls.h"
#include "mapped_files.h"

namespace cheri::helper {
namespace {

constinit Mutex mutex;
/// The pages that have been moved. Null until the first is.
constinit std::atomic<std::set<uint64_t> *> moved = nullptr;

/// Adding zero changes nothing, and Linux says if it could not.
bool isWritable(uint64_t page) {
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

/// It runs on a stack of its own, since the pages may be the thread's.
void move(const wire::Range &pages) {
  static constinit wire::Range moving{};
  alignas(kPage) static constinit std::array<std::byte, 16 * kPage> stack{};
  moving = pages;
  ucontext_t caller{};
  ucontext_t mover{};
  getcontext(&mover);
  sigfillset(&mover.uc_sigmask);
  mover.uc_stack = {stack.data(), 0, stack.size()};
  mover.uc_link = &caller;
  makecontext(
      &mover,
      [] {
        const auto [start, size] = moving;
        const auto offset = static_cast<off_t>(start);
        if (mprotect(at(start), size, PROT_READ) != 0 ||
            syscall(SYS_pwrite64, numberOf(wire::File::Memory), start, size, offset) !=
                static_cast<long>(size) ||
            mmap(at(start), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 numberOf(wire::File::Memory), offset) == MAP_FAILED)
          _exit(EXIT_FAILURE);
      },
      0);
  swapcontext(&caller, &mover);
}

/// False if it meets a shared mapping of the library's own.
bool moveAll(uint64_t start, uint64_t end) {
  // Linux writes a little less than 2 GiB at once.
  constexpr uint64_t kLongestMove = 1 << 30;
  const std::scoped_lock lock(mutex);
  if (moved == nullptr)
    moved = new std::set<uint64_t>;
  std::set<uint64_t> &pages = *moved;
  while (start < end) {
    const bool wasMoved = pages.contains(start);
    uint64_t next = start + kPage;
    while (next < std::min(end, start + kLongestMove) && pages.contains(next) == wasMoved)
      next += kPage;
    // glibc unmaps old stacks without a word.
    if (!isShared(start))
      move({start, next - start});
    else if (!wasMoved)
      return false;
    for (; start < next; start += kPage)
      pages.insert(start);
  }
  return true;
}

/// Their contents stay in the file, for the buffers that Java may still have.
void forget(uint64_t start, uint64_t size) {
  if (moved == nullptr)
    return;
  const std::scoped_lock lock(mutex);
  std::set<uint64_t> &pages = *moved;
  pages.erase(pages.lower_bound(start), pages.lower_bound(start + size));
}

void clear(uint64_t start, uint64_t size) {
  if (moved == nullptr)
    return;
  const std::scoped_lock lock(mutex);
  const std::set<uint64_t> &pages = *moved;
  if (const auto first = pages.lower_bound(start); first != pages.end() && *first < start + size)
    fallocate(numberOf(wire::File::Memory), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(start), static_cast<off_t>(roundUp(size, kPage)));
}

} // namespace

bool isShared(uint64_t page) {
  // Only a shared mapping can be mapped again in this way.
  const long again = syscall(SYS_mremap, page, 0L, kPage, long{MREMAP_MAYMOVE});
  if (again != -1)
    syscall(SYS_munmap, again, kPage);
  return again != -1;
}

bool shareForGood(uint64_t address, uint64_t size) {
  const uint64_t start = address & -kPage;
  const uint64_t end = roundUp(address + size, kPage);
  if (std::unique_lock lock(mutex); !isWritable(start) || !isWritable(end - kPage))
    return false;
  if (!moveAll(start, end))
    fail(FaultKind::Permission, "NewDirectByteBuffer",
         "a helper process cannot give Java a writable shared mapping; map it read-only, or "
         "rebuild the library with cheri-cc");
  return true;
}

bool waitIfBeingLent(uint64_t address) {
  if (moved == nullptr || address == 0)
    return false;
  const std::scoped_lock lock(mutex);
  return moved.load()->contains(address & -kPage) && isWritable(address & -kPage);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CHERI_EXPORT int munmap(void *start, size_t size) noexcept {
  if (addressOf(start) % kPage == 0)
    forget(addressOf(start), size);
  const auto result = static_cast<int>(syscall(SYS_munmap, start, size));
  noteRemapped(addressOf(start), size);
  return result;
}

CHERI_EXPORT void *mmap(void *start, size_t size, int access, int flags, int file,
                        off_t offset) noexcept {
  const long mapped = syscall(SYS_mmap, start, size, long{access}, long{flags}, long{file}, offset);
  if ((flags & MAP_FIXED) != 0)
    noteRemapped(addressOf(start), size);
  return at(mapped);
}

CHERI_EXPORT void *mmap64(void *start, size_t size, int access, int flags, int file,
                          off_t offset) noexcept {
  return mmap(start, size, access, flags, file, offset);
}

// NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions): the C library's is variadic.
CHERI_EXPORT void *mremap(void *start, size_t size, size_t newSize, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void *target = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void *) : nullptr;
  va_end(rest);
  const long result = syscall(SYS_mremap, start, size, newSize, long{flags}, target);
  noteRemapped(addressOf(start), size);
  noteRemapped(addressOf(target), newSize);
  return at(result);
}

/// Private pages read as zeroes after `MADV_DONTNEED`, and allocators count on that. The heap's
/// pages and the moved ones are shared, so they need more.
CHERI_EXPORT int madvise(void *start, size_t size, int advice) noexcept {
  if (advice == MADV_DONTNEED &&
      (setup.arena.contains(addressOf(start)) || setup.offHeap.contains(addressOf(start))))
    advice = MADV_REMOVE;
  else if (advice == MADV_DONTNEED && addressOf(start) % kPage == 0)
    clear(addressOf(start), size);
  return static_cast<int>(syscall(SYS_madvise, start, size, advice));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace cheri::helper
