#include "setup.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace cheri::helper {
namespace {

constinit std::atomic<const char *> givenLastWords = nullptr;

void mapShared(wire::Range range, int file, uint64_t offset, int access) {
  void *mapped = mmap(at(range.start), range.size, access, MAP_SHARED | MAP_NORESERVE, file,
                      static_cast<off_t>(offset));
  if (mapped != at(range.start))
    _exit(EXIT_FAILURE);
}

} // namespace

constinit wire::Setup setup{};
constinit int firstFile = STDERR_FILENO + 1;

void readSetup() {
  if (setup.arena.size != 0)
    return;
  if (pread(numberOf(wire::File::Memory), &setup, sizeof setup, 0) != sizeof setup)
    _exit(EXIT_FAILURE);
  mapShared(setup.arena, numberOf(wire::File::Memory), setup.arena.start, PROT_NONE);
  openArena(setup.arena.start, wire::kMailboxesOffset);
  if (setup.offHeap.size != 0)
    mapShared(setup.offHeap, numberOf(wire::File::OffHeap), 0, PROT_READ | PROT_WRITE);
}

void openArena(uint64_t start, uint64_t size) {
  if (mprotect(at(start), size, PROT_READ | PROT_WRITE) != 0)
    die("the process has too many mappings");
}

bool isStale(uint64_t address) {
  return !setup.arena.contains(address) &&
         std::ranges::any_of(setup.otherHeaps,
                             [&](const wire::Range &heap) { return heap.contains(address); });
}

void die(const char *message) {
  givenLastWords = message;
  abort();
}

const char *lastWords() { return givenLastWords; }

void sendNotice(const wire::Notice &notice) {
  while (write(numberOf(wire::File::Control), &notice, sizeof notice) < 0)
    if (errno != EINTR)
      die("the library has closed the socket to the JVM");
}

void Mutex::lockSlowly() {
  const KeptErrno kept;
  while (state_.exchange(kWanted, std::memory_order_acquire) != kFree)
    syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kWanted, nullptr);
}

void Mutex::wake() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

void *findOriginal(const char *name) { return dlsym(RTLD_NEXT, name); }

} // namespace cheri::helper
