#include "runs.h"

#include <sys/mman.h>

#include <bit>
#include <mutex>

namespace cheri::helper {
namespace {

/// Past this, the pages of free runs go back to Linux.
constexpr size_t kMostDirtyChunks = (48 << 20) / kChunk;

struct Runs {
  Mutex mutex;
  Run *table = nullptr;
  uint64_t base = 0;
  size_t capacity = 0;
  /// The chunks from here on have never been used.
  std::atomic<size_t> top = 0;
  /// Those from here on fault.
  size_t openChunks = 0;
  size_t usedChunks = 0;
  size_t dirtyChunks = 0;
  bool hasMetQuota = false;
  /// By dirtiness, and then by the logarithm of their size.
  std::array<std::array<Run *, 33>, 2> free{};
};

constinit Runs runs;

void layOut() {
  readSetup();
  const uint64_t start = setup.arena.start + wire::kHeapOffset;
  const uint64_t size = setup.arena.size - wire::kHeapOffset;
  runs.table = at<Run>(start);
  runs.base = roundUp(start + size / kChunk * sizeof(Run), kChunk);
  openArena(start, runs.base - start);
  runs.capacity = (start + size - runs.base) / kChunk;
}

Run *&listOf(const Run &run) { return runs.free[run.isDirty ? 1 : 0][std::bit_width(run.chunks)]; }

Run &describe(Run *first, size_t chunks, Run::Use use, bool isDirty) {
  first[chunks - 1].first = first;
  *first = {first, static_cast<uint32_t>(chunks), use, isDirty, 0, 0, 0, nullptr, nullptr, nullptr};
  return *first;
}

void unlist(const Run &run) {
  run.leaveList(listOf(run));
  runs.dirtyChunks -= run.isDirty ? run.chunks : 0;
}

/// It joins the free neighbours that are as dirty as it is.
void list(Run *first, size_t chunks, bool isDirty) {
  first->use = Run::Use::Free;
  const auto joins = [&](const Run &other) {
    return other.use == Run::Use::Free && other.isDirty == isDirty;
  };
  if (const Run *after = first + chunks; after != runs.table + runs.top && joins(*after)) {
    unlist(*after);
    chunks += after->chunks;
  }
  if (first != runs.table && joins(*first[-1].first)) {
    first = first[-1].first;
    unlist(*first);
    chunks += first->chunks;
  }
  Run &run = describe(first, chunks, Run::Use::Free, isDirty);
  run.joinList(listOf(run));
  runs.dirtyChunks += isDirty ? chunks : 0;
}

void cleanAll() {
  const KeptErrno kept;
  for (Run *&head : runs.free[1]) {
    while (Run *run = head) {
      unlist(*run);
      syscall(SYS_madvise, run->start(), run->chunks * kChunk, MADV_REMOVE);
      list(run, run->chunks, false);
    }
  }
}

Run *raiseTop(size_t chunks) {
  constexpr size_t kStep = (1 << 20) / kChunk;
  if (runs.top + chunks > runs.openChunks) {
    const size_t end = std::min(runs.top + chunks + kStep, runs.capacity);
    openArena(runs.base + runs.openChunks * kChunk, (end - runs.openChunks) * kChunk);
    runs.openChunks = end;
  }
  return runs.table + runs.top.fetch_add(chunks);
}

Run *findFree(size_t chunks) {
  // Each run of a later list is large enough, so there is no need to search one to its end.
  constexpr unsigned kMostTried = 16;
  for (const size_t isDirty : {1, 0}) {
    for (size_t size = std::bit_width(chunks); size < runs.free[isDirty].size(); ++size) {
      unsigned tried = 0;
      for (Run *run = runs.free[isDirty][size]; run != nullptr && tried++ < kMostTried;
           run = run->next)
        if (run->chunks >= chunks)
          return run;
    }
  }
  return nullptr;
}

} // namespace

std::byte *Run::start() const { return at(runs.base + (this - runs.table) * kChunk); }

void Run::joinList(Run *&head) {
  previous = nullptr;
  next = std::exchange(head, this);
  if (next != nullptr)
    next->previous = this;
}

void Run::leaveList(Run *&head) const {
  (previous != nullptr ? previous->next : head) = next;
  if (next != nullptr)
    next->previous = previous;
}

Run *takeRun(size_t chunks, Run::Use use, Quota quota) {
  const std::scoped_lock lock(runs.mutex);
  if (runs.table == nullptr)
    layOut();
  if (quota == Quota::Obey && runs.usedChunks + chunks > setup.quota / kChunk) {
    if (!std::exchange(runs.hasMetQuota, true))
      sendNotice({wire::Notice::Kind::MemoryFull, 0, 0});
    return nullptr;
  }
  Run *run = findFree(chunks);
  if (run == nullptr && chunks > runs.capacity - runs.top) {
    cleanAll();
    run = findFree(chunks);
    if (run == nullptr)
      return nullptr;
  }
  runs.usedChunks += chunks;
  if (run == nullptr)
    return &describe(raiseTop(chunks), chunks, use, false);
  unlist(*run);
  const size_t rest = run->chunks - chunks;
  describe(run, chunks, use, run->isDirty);
  if (rest != 0)
    list(run + chunks, rest, run->isDirty);
  return run;
}

void giveRun(Run &run) {
  const std::scoped_lock lock(runs.mutex);
  runs.usedChunks -= run.chunks;
  list(&run, run.chunks, true);
  if (runs.dirtyChunks > kMostDirtyChunks)
    cleanAll();
}

void markInside(Run &run, const void *inside) {
  runs.table[(addressOf(inside) - runs.base) / kChunk].first = &run;
}

Run *runOf(const void *pointer) {
  const uint64_t chunk = (addressOf(pointer) - runs.base) / kChunk;
  if (chunk >= runs.top.load(std::memory_order_relaxed))
    return nullptr;
  Run *run = runs.table[chunk].first;
  const bool holdsIt = run != nullptr && run->use != Run::Use::Free &&
                       chunk - static_cast<size_t>(run - runs.table) < run->chunks;
  return holdsIt ? run : nullptr;
}

} // namespace cheri::helper
