#include "delegation/charged_memory.h"

#include "delegation/call.h"
#include "host/collector.h"
#include "host/pages.h"
#include "sandboxes/quotas.h"

namespace cheri::jvm {
namespace {

[[gnu::cold, gnu::noinline]] void chargeAfterCollecting(Thread &thread, size_t size,
                                                        size_t charge) {
  Instance &instance = Instance::of(thread.sandbox());
  instance.pressure.sweep(thread);
  if (instance.sandbox.charge(charge))
    return;
  if (Call &call = CallStack::currentCall(); instance.hasLentCopies && call.pins().count() == 0)
    call.inJava([&] { collectGarbage(call.env()); });
  if (!instance.sandbox.charge(charge))
    exceedMemory(instance, size);
}

} // namespace

ChargedMemory::ChargedMemory(Thread &thread, size_t size)
    : sandbox_(&thread.sandbox()), size_(size),
      large_(size > kSmall ? std::make_unique_for_overwrite<std::byte[]>(size) : nullptr) {
  if (!thread.sandbox().charge(size + kSmall))
    chargeAfterCollecting(thread, size, size + kSmall);
}

ChargedMemory::~ChargedMemory() {
  if (Sandbox *sandbox = sandbox_; isHollow_)
    Instance::of(*sandbox).hollowBytes -= size_ + kSmall;
  else if (sandbox != nullptr)
    sandbox->refund(size_ + kSmall);
}

void ChargedMemory::hollow(const std::shared_ptr<ChargedMemory> &memory) noexcept {
  Sandbox &sandbox = *memory->sandbox_;
  std::atomic<uint64_t> &hollowBytes = Instance::of(sandbox).hollowBytes;
  const uint64_t charge = memory->size_ + kSmall;
  if (memory.use_count() != 1 || hollowBytes + charge > sandbox.options().memory)
    return;
  hollowBytes += charge;
  memory->isHollow_ = true;
  discardPages(memory->bytes());
  sandbox.refund(charge);
}

Keeper ChargedMemory::lend(std::shared_ptr<ChargedMemory> memory) {
  Sandbox &sandbox = *memory->sandbox_;
  Instance::of(sandbox).hasLentCopies = true;
  const void *address = memory.get();
  std::shared_ptr<const void> loan(
      address,
      [memory = std::move(memory), lender = sandbox.weak_from_this()](const void *) mutable {
        const std::shared_ptr<Sandbox> alive = lender.lock();
        if (alive == nullptr)
          memory->sandbox_ = nullptr;
        memory.reset();
      });
  return keeperOf(std::move(loan));
}

} // namespace cheri::jvm
