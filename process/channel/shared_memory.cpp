#include "shared_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <random>

#include "cheri/format.h"

namespace cheri::process {
namespace {

/// A view outside the arena starts at a multiple of this and is twice as long, so it holds any
/// buffer that starts in its first half.
constexpr uint64_t kViewStep = uint64_t{2} << 30;
constexpr size_t kMostViews = 64;
constexpr size_t kLeastCopies = 64;
constexpr uint64_t kArenaAlignment = 2 << 20;

/// Arenas follow one another from a random start, so that no recent two overlap.
void placeArena(wire::Setup &setup, uint64_t size) {
  static std::mutex mutex;
  static decltype(setup.otherHeaps) heaps{};
  static std::mt19937_64 random{std::random_device()()};
  static uint64_t next = wire::kFirstArena + random() % (wire::kArenasEnd - wire::kFirstArena);
  const std::scoped_lock lock(mutex);
  next = (next + kArenaAlignment + random() % kViewStep) & -kArenaAlignment;
  if (next + size > wire::kArenasEnd)
    next = wire::kFirstArena + (next - wire::kFirstArena) % kViewStep;
  setup.arena = {std::exchange(next, next + size), size};
  setup.otherHeaps = heaps;
  std::shift_right(heaps.begin(), heaps.end(), 1);
  heaps.front() = {setup.arena.start + wire::kHeapOffset, size - wire::kHeapOffset};
}

} // namespace

SharedMemory::SharedMemory(Thread &thread, const Library &library, uint64_t quota,
                           const OffHeap &offHeap)
    : host_(library.host()), offHeap_(offHeap), file_(sparseFile(wire::kMemoryFileSize)) {
  quota = std::min(quota, SandboxOptions::kMostMemory);
  // There is room for fragmentation, and for the copies of the largest arrays.
  const uint64_t size = (wire::kHeapOffset + 2 * quota + 2 * kViewStep) & -kArenaAlignment;
  wire::Setup setup{};
  placeArena(setup, size);
  arena_ = map(thread, setup.arena.start, size);

  setup.quota = quota;
  setup.offHeap = {reinterpret_cast<uintptr_t>(offHeap.memory.data()), offHeap.memory.size()};
  std::string paths;
  for (const Library::Image &image : library.images())
    paths += image.path + '\0';
  if (paths.size() >= setup.libraryPaths.size())
    throw LoadError("the paths of the library and of those that it needs are too long");
  std::ranges::copy(paths, setup.libraryPaths.begin());
  if (pwrite(file(), &setup, sizeof setup, 0) != sizeof setup)
    failToLoad("write to a memfd");
}

SharedMemory::View SharedMemory::map(Thread &thread, uint64_t address, uint64_t size) const {
  void *mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file(),
                      static_cast<off_t>(address));
  if (mapped == MAP_FAILED)
    failToLoad("map its memory");
  // A core dump would fill every hole.
  madvise(mapped, size, MADV_DONTDUMP);
  std::shared_ptr<const void> mapping(mapped, [size](void *start) { munmap(start, size); });
  auto *bytes = static_cast<std::byte *>(mapped);
  const Pointer whole =
      host_.share(thread, {bytes, size}, Access::ReadWrite,
                  [loans = loans_, address, bytes, mapping](std::span<std::byte> part) {
                    return loans->lend(address + (part.data() - bytes), part, mapping);
                  });
  thread.expose(whole.word());
  return {address, size, bytes, whole, std::move(mapping)};
}

Pointer SharedMemory::lend(Thread &thread, uint64_t address) {
  if (offHeap_.contains(address))
    return thread.castHandle(address);
  if (address >= wire::kMemoryFileSize - 2 * kViewStep)
    throw Fault(FaultKind::Bounds, cheri::format("{:#x} is no address of the helper's", address));
  const std::scoped_lock lock(mutex_);
  const View &view = isInArena(address) ? arena_ : viewOutsideArena(thread, address);
  return view.whole + (address - view.address);
}

const SharedMemory::View &SharedMemory::viewOutsideArena(Thread &thread, uint64_t address) {
  const uint64_t start = address & -kViewStep;
  if (const auto found = views_.find(start); found != views_.end())
    return found->second;
  if (views_.size() == kMostViews)
    throw Fault(FaultKind::Permission, "the library has made direct buffers over too many distant "
                                       "places; make them over memory from malloc");
  return views_.emplace(start, map(thread, start, 2 * kViewStep)).first->second;
}

Pointer SharedMemory::lendCopy(Thread &thread, uint64_t address, uint64_t size, uint64_t original) {
  const auto [memory, life] = host_.shareCopy(thread, pointerTo(address), size);
  noteCopy(memory.address(), {{original, size}, life});
  return memory;
}

Pointer SharedMemory::lendFile(Thread &thread, uint64_t address, uint64_t size) {
  const FileViews::View view = files.find({address, size});
  noteCopy(reinterpret_cast<uintptr_t>(view.bytes.get()), {view.original, view.bytes});
  return host_.share(thread, {view.bytes.get() + (address - view.original.start), size},
                     Access::Read,
                     [bytes = view.bytes](std::span<std::byte> /*part*/) { return bytes; });
}

void SharedMemory::noteCopy(uint64_t address, Copy copy) {
  const std::scoped_lock lock(mutex_);
  if (copies_.size() >= mostCopies_) {
    std::erase_if(copies_, [](const auto &each) { return each.second.life.expired(); });
    mostCopies_ = kLeastCopies + 2 * copies_.size();
  }
  // Whatever started in its place is dead.
  copies_.erase(copies_.lower_bound(address), copies_.lower_bound(address + copy.original.size));
  copies_.insert_or_assign(address, std::move(copy));
}

std::optional<uint64_t> SharedMemory::helperAddressOf(uint64_t address) {
  if (offHeap_.contains(address))
    return address;
  if (const uint64_t offset = address - arena_.whole.address(); offset < arena_.size)
    return arena_.address + offset;
  const std::scoped_lock lock(mutex_);
  for (const auto &[start, view] : views_)
    if (const uint64_t offset = address - view.whole.address(); offset < view.size)
      return start + offset;
  if (const auto after = copies_.upper_bound(address); after != copies_.begin())
    if (const auto &[start, copy] = *std::prev(after);
        address - start < copy.original.size && !copy.life.expired())
      return copy.original.start + (address - start);
  return std::nullopt;
}

void SharedMemory::freeUnlent() {
  files.clear();
  // Threads may still be reading their mailboxes.
  loans_->freeTheRest(file(), {arena_.address, wire::kWindowsOffset});
}

} // namespace cheri::process
