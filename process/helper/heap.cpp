#include "heap.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "thread_end.h"

namespace cheri::helper {
namespace {

constexpr size_t kLargestInSlab = 32 << 10;
constexpr size_t kClasses = 40;

/// Steps of 16 up to 128, and then four steps to each power of two.
constexpr size_t classOf(size_t size) {
  if (size <= 128)
    return size == 0 ? 0 : (size - 1) / 16;
  const size_t shift = std::bit_width(size - 1) - 3;
  return 4 * (shift - 4) + ((size - 1) >> shift);
}

constexpr uint32_t sizeOf(size_t sizeClass) {
  return sizeClass < 8 ? 16 * (sizeClass + 1) : (sizeClass % 4 + 5) << (sizeClass / 4 + 3);
}

static_assert(classOf(129) == 8 && sizeOf(8) == 160 && classOf(kLargestInSlab) == kClasses - 1 &&
              sizeOf(kClasses - 1) == kLargestInSlab);

/// How many blocks move between a thread and the slabs at once.
constexpr auto kBatches = [] {
  std::array<uint8_t, kClasses> batches{};
  for (size_t sizeClass = 0; sizeClass < kClasses; ++sizeClass)
    batches[sizeClass] = std::clamp<uint32_t>((16 << 10) / sizeOf(sizeClass), 1, 32);
  return batches;
}();

/// Neither word is an address, so a virtual call on a freed object crashes at once.
struct FreeBlock {
  static constexpr uint64_t kScramble = 0xdead'5ca1'ab1e'f4ee;

  static void push(void *&head, void *block) {
    *static_cast<FreeBlock *>(block) = {addressOf(head) ^ kScramble, ~addressOf(block) ^ kScramble};
    head = block;
  }
  static void *pop(void *&head) {
    auto *block = static_cast<FreeBlock *>(head);
    if (!isFree(block))
      die("the heap is corrupt: a block was written to after it was freed");
    head = at(block->next ^ kScramble);
    block->mark = 0;
    return block;
  }
  static bool isFree(const void *block) {
    return static_cast<const FreeBlock *>(block)->mark == (~addressOf(block) ^ kScramble);
  }

  uint64_t next;
  uint64_t mark;
};

struct alignas(64) SizeClass {
  Mutex mutex;
  Run *slabsWithRoom = nullptr;
};

struct Cache {
  enum class State : uint8_t { New, InUse, Left };
  struct Bin {
    void *blocks;
    uint32_t count;
  };

  std::array<Bin, kClasses> bins;
  State state;
};

constinit std::array<SizeClass, kClasses> sizeClasses;
constinit thread_local Cache cache{};

bool isFull(const Run &slab) { return slab.taken == slab.chunks * kChunk / sizeOf(slab.sizeClass); }

Run *newSlab(size_t sizeClass, Quota quota) {
  Run *slab = takeRun(sizeOf(sizeClass) <= kChunk / 8 ? 1 : 4, Run::Use::Slab, quota);
  if (slab == nullptr)
    return nullptr;
  for (size_t chunk = 0; chunk < slab->chunks; ++chunk)
    markInside(*slab, slab->start() + chunk * kChunk);
  slab->sizeClass = static_cast<uint8_t>(sizeClass);
  slab->joinList(sizeClasses[sizeClass].slabsWithRoom);
  return slab;
}

void startCaching() {
  if (cache.state != Cache::State::New)
    return;
  cache.state = Cache::State::InUse;
  awaitThreadEnd();
}

[[gnu::noinline]] void refill(size_t sizeClass, Quota quota) {
  startCaching();
  SizeClass &shared = sizeClasses[sizeClass];
  Cache::Bin &bin = cache.bins[sizeClass];
  const std::scoped_lock lock(shared.mutex);
  Run *slab = shared.slabsWithRoom != nullptr ? shared.slabsWithRoom : newSlab(sizeClass, quota);
  if (slab == nullptr)
    return;
  const uint32_t wanted = cache.state == Cache::State::Left ? 1 : kBatches[sizeClass];
  for (; bin.count < wanted && !isFull(*slab); ++bin.count, ++slab->taken)
    FreeBlock::push(bin.blocks, slab->freeBlocks != nullptr
                                    ? FreeBlock::pop(slab->freeBlocks)
                                    : slab->start() + size_t{slab->carved++} * sizeOf(sizeClass));
  if (isFull(*slab))
    slab->leaveList(shared.slabsWithRoom);
}

[[gnu::noinline]] void drain(size_t sizeClass, uint32_t kept) {
  SizeClass &shared = sizeClasses[sizeClass];
  Cache::Bin &bin = cache.bins[sizeClass];
  const std::scoped_lock lock(shared.mutex);
  for (; bin.count > kept; --bin.count) {
    void *block = FreeBlock::pop(bin.blocks);
    Run &slab = *runOf(block);
    if (isFull(slab))
      slab.joinList(shared.slabsWithRoom);
    FreeBlock::push(slab.freeBlocks, block);
    if (--slab.taken == 0) {
      slab.leaveList(shared.slabsWithRoom);
      giveRun(slab);
    }
  }
}

[[gnu::noinline]] void *allocateRun(size_t size, Quota quota, size_t alignment) {
  if (size > setup.arena.size && setup.arena.size != 0)
    size = setup.arena.size;
  const size_t extra = alignment > kChunk ? alignment : 0;
  Run *run = takeRun(std::max<size_t>((size + kChunk - 1) / kChunk, 1) + extra / kChunk,
                     Run::Use::Block, quota);
  if (run == nullptr)
    return nullptr;
  void *block = at(roundUp(addressOf(run->start()), alignment));
  markInside(*run, block);
  return block;
}

Run &ownerOf(const void *block) {
  Run *run = runOf(block);
  if (run == nullptr)
    die("free or realloc of a block that was freed already, or that malloc did not give");
  const auto offset = static_cast<uint32_t>(static_cast<const std::byte *>(block) - run->start());
  if (offset % (run->use == Run::Use::Slab ? sizeOf(run->sizeClass) : kChunk) != 0)
    die("free or realloc of a pointer that is not the start of a block");
  return *run;
}

} // namespace

void *allocate(size_t size, Quota quota, size_t alignment) {
  if (size > kLargestInSlab || alignment > kLargestInSlab) [[unlikely]]
    return allocateRun(size, quota, alignment);
  // A block whose size is a power of two is aligned to that.
  const size_t sizeClass =
      classOf(alignment > 16 ? std::bit_ceil(std::max(size, alignment)) : size);
  Cache::Bin &bin = cache.bins[sizeClass];
  if (bin.count == 0) [[unlikely]] {
    refill(sizeClass, quota);
    if (bin.count == 0)
      return nullptr;
  }
  --bin.count;
  return FreeBlock::pop(bin.blocks);
}

void *allocateZeroed(size_t size) {
  void *block = allocate(size, Quota::Obey);
  if (block != nullptr && (size <= kLargestInSlab || runOf(block)->isDirty))
    std::memset(block, 0, size);
  return block;
}

void release(void *block) {
  Run &run = ownerOf(block);
  if (run.use == Run::Use::Block) [[unlikely]] {
    FreeBlock::push(run.freeBlocks, block);
    return giveRun(run);
  }
  if (FreeBlock::isFree(block)) [[unlikely]]
    die("double free");
  const size_t sizeClass = run.sizeClass;
  Cache::Bin &bin = cache.bins[sizeClass];
  FreeBlock::push(bin.blocks, block);
  if (++bin.count > 2U * kBatches[sizeClass] || cache.state != Cache::State::InUse) [[unlikely]] {
    startCaching();
    drain(sizeClass, cache.state == Cache::State::Left ? 0 : kBatches[sizeClass]);
  }
}

size_t usableSize(const void *block) {
  const Run &run = ownerOf(block);
  return run.use == Run::Use::Slab
             ? sizeOf(run.sizeClass)
             : run.start() + run.chunks * kChunk - static_cast<const std::byte *>(block);
}

void leaveHeap() {
  cache.state = Cache::State::Left;
  for (size_t sizeClass = 0; sizeClass < kClasses; ++sizeClass)
    if (cache.bins[sizeClass].count != 0)
      drain(sizeClass, 0);
}

} // namespace cheri::helper
