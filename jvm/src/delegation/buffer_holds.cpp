#include "delegation/buffer_holds.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "host/hotspot.h"

namespace cheri::jvm {
namespace {

struct DelegatedTo {
  std::weak_ptr<Sandbox> sandbox;
  Pointer memory;
};

/// The memory that one cleaner, or one call of `Unsafe.freeMemory`, frees.
struct Allocation {
  size_t size = 0;
  /// Weak: the buffer that owns the memory, and those that sandboxes have made over it.
  Global owner;
  std::vector<Global> views;
  std::unordered_map<const BufferHold *, DelegatedTo> holds;
  /// It was freed by hand.
  bool isFreed = false;
  /// The sandboxes have been swept since the owner and the views were collected.
  bool isSwept = false;

  [[nodiscard]] bool isUnused() const { return holds.empty() && views.empty(); }
  [[nodiscard]] Release wait() const {
    const auto isHollow = [](const auto &each) { return each.first->isHollow(); };
    return views.empty() && std::ranges::all_of(holds, isHollow) ? Release::Hollow : Release::Wait;
  }
  void pruneViews(JNIEnv *env) {
    std::erase_if(views, [&](const Global &view) { return view.isCollected(env); });
  }
};

struct HeldMemory {
  std::mutex mutex;
  std::map<const std::byte *, Allocation> byStart;
};

/// Never destroyed, since threads may be in sandboxes while the process exits.
HeldMemory &heldMemory = *new HeldMemory;

} // namespace

BufferHold::BufferHold(const std::byte *start) : start_(start) {
  heldMemory.byStart[start].holds[this];
}

BufferHold::~BufferHold() {
  decltype(heldMemory.byStart)::node_type unused; // Destroyed after the lock is released.
  const std::scoped_lock lock(heldMemory.mutex);
  const auto found = heldMemory.byStart.find(start_);
  found->second.holds.erase(this);
  if (found->second.isUnused())
    unused = heldMemory.byStart.extract(found);
}

std::unique_ptr<BufferHold> BufferHold::ofOwner(JNIEnv *env, jobject owner) {
  const auto *start = static_cast<const std::byte *>(directAddressOf(env, owner));
  const jlong size = directCapacityOf(env, owner);
  Global weak = Global::weak(env, owner);
  propagate(env);
  const std::scoped_lock lock(heldMemory.mutex);
  auto hold = std::make_unique<BufferHold>(start);
  // An owner that is there already is this one, or else this one was freed long ago.
  if (Allocation &allocation = heldMemory.byStart[start]; !allocation.owner) {
    allocation.size = size;
    allocation.owner = std::move(weak);
  }
  return hold;
}

std::unique_ptr<BufferHold> BufferHold::ofBlock(std::span<const std::byte> block) {
  const std::scoped_lock lock(heldMemory.mutex);
  auto hold = std::make_unique<BufferHold>(block.data());
  if (Allocation &allocation = heldMemory.byStart[block.data()]; !allocation.owner)
    allocation.size = block.size();
  return hold;
}

std::unique_ptr<BufferHold> BufferHold::within(std::span<std::byte> memory) {
  const std::scoped_lock lock(heldMemory.mutex);
  const auto above = heldMemory.byStart.upper_bound(memory.data());
  if (above == heldMemory.byStart.begin())
    return nullptr;
  const auto &[start, allocation] = *std::prev(above);
  if (std::greater()(memory.data() + memory.size(), start + allocation.size))
    return nullptr;
  if (allocation.isFreed)
    refuseFreedBuffer();
  return std::make_unique<BufferHold>(start);
}

void BufferHold::setDelegation(Sandbox &sandbox, Pointer memory) const {
  const std::scoped_lock lock(heldMemory.mutex);
  heldMemory.byStart[start_].holds[this] = {sandbox.weak_from_this(), memory};
}

Keeper BufferHold::lend() const {
  std::unique_lock lock(heldMemory.mutex);
  const auto hold = std::make_shared<BufferHold>(start_);
  lock.unlock();
  return [hold](JNIEnv *env, jobject buffer) {
    Global view = Global::weak(env, buffer);
    propagate(env);
    const std::scoped_lock relock(heldMemory.mutex);
    Allocation &allocation = heldMemory.byStart[hold->start_];
    if (std::vector<Global> &views = allocation.views; views.size() == views.capacity()) {
      allocation.pruneViews(env);
      views.reserve(2 * views.size());
    }
    allocation.views.push_back(std::move(view));
    allocation.isSwept = false;
  };
}

void refuseFreedBuffer() {
  throw Fault(FaultKind::Revoked, "Java has freed the buffer's memory, with its cleaner or with "
                                  "Unsafe; free a buffer only after its last use");
}

Release releaseBuffer(JNIEnv *env, const std::byte *start, bool byHand) {
  std::unique_lock lock(heldMemory.mutex);
  const auto found = heldMemory.byStart.find(start);
  if (found == heldMemory.byStart.end())
    return Release::Free;
  Allocation &allocation = found->second;
  allocation.pruneViews(env);
  if (allocation.isUnused()) {
    heldMemory.byStart.erase(found);
    return Release::Free;
  }
  const bool isFreed = allocation.isFreed |= byHand || !allocation.owner.isCollected(env);
  if (!isFreed && (!allocation.views.empty() || std::exchange(allocation.isSwept, true)))
    return allocation.wait();
  const std::vector<std::pair<const BufferHold *, DelegatedTo>> holds(allocation.holds.begin(),
                                                                      allocation.holds.end());
  lock.unlock();

  constexpr std::chrono::milliseconds kPatience{100};
  bool isSwept = true;
  for (const auto &[hold, delegation] : holds) {
    if (const std::shared_ptr<Sandbox> sandbox = delegation.sandbox.lock(); sandbox && isFreed)
      sandbox->revoke(delegation.memory);
    else if (sandbox != nullptr)
      isSwept &= sandbox->revokeIfLeaked(delegation.memory, kPatience);
  }
  lock.lock();
  const auto left = heldMemory.byStart.find(start);
  if (left == heldMemory.byStart.end())
    return Release::Free;
  left->second.isSwept &= isSwept;
  return left->second.wait();
}

} // namespace cheri::jvm
