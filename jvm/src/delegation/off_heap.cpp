#include "delegation/off_heap.h"

#include "delegation/buffer_holds.h"
#include "delegation/holding.h"

namespace cheri::jvm {
namespace {

/// It is exposed, so only Java's free, or the end of the sandbox, ends it.
class DelegatedBlock final : public Lendable {
public:
  DelegatedBlock(Instance &instance, std::span<std::byte> block)
      : Lendable(instance, 0), hold_(BufferHold::ofBlock(block)), start_(block.data()) {}

  ~DelegatedBlock() override {
    const std::scoped_lock lock(instance().buffersMutex);
    const auto found = instance().offHeapBlocks.find(start_);
    if (found != instance().offHeapBlocks.end() && found->second.delegation == this)
      instance().offHeapBlocks.erase(found);
  }

  [[nodiscard]] const BufferHold &hold() const { return *hold_; }
  [[nodiscard]] Keeper lend(JNIEnv * /*env*/, std::span<std::byte> /*part*/) const override {
    return hold_->lend();
  }
  void hollow(bool /*wasLeaked*/) noexcept override { hold_->hollow(); }

private:
  std::unique_ptr<BufferHold> hold_;
  const void *start_;
};

/// Null unless the block that starts there is delegated already.
Pointer findBlock(Thread &thread, Instance &instance, const void *start) {
  const std::scoped_lock lock(instance.buffersMutex);
  const auto found = instance.offHeapBlocks.find(start);
  return found != instance.offHeapBlocks.end() &&
                 thread.delegationOf(found->second.memory) == found->second.delegation
             ? found->second.memory
             : Pointer();
}

/// Null if Java has freed the block meanwhile.
Pointer delegateBlock(Thread &thread, Instance &instance, std::span<std::byte> block) {
  auto delegation = std::make_unique<DelegatedBlock>(instance, block);
  // A free closes the block before it looks for holds.
  const auto again = instance.loaded->offHeap().find(reinterpret_cast<uintptr_t>(block.data()));
  if (!again || again->data() != block.data() || again->size() != block.size())
    return {};
  const DelegatedBlock &made = *delegation;
  const Pointer memory =
      thread.delegateShared(block, Access::ReadWrite, "off-heap block", std::move(delegation));
  thread.expose(memory.word());
  {
    const std::scoped_lock lock(instance.buffersMutex);
    instance.offHeapBlocks.insert_or_assign(block.data(),
                                            Instance::KnownBuffer{nullptr, memory, &made});
  }
  made.hold().setDelegation(instance.sandbox, memory);
  return memory;
}

} // namespace

std::optional<Pointer> castOffHeap(Thread &thread, uint64_t address) {
  Instance &instance = Instance::of(thread.sandbox());
  OffHeapArena &arena = instance.loaded->offHeap();
  if (!arena.contains(address))
    return std::nullopt;
  const std::optional<std::span<std::byte>> block = arena.find(address);
  if (!block)
    return arena.mayHaveUsed(address) ? std::optional(Pointer()) : std::nullopt;
  const Pointer known = findBlock(thread, instance, block->data());
  return known.isNull() ? delegateBlock(thread, instance, *block) : known;
}

} // namespace cheri::jvm
