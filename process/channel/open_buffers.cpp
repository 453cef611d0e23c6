#include "open_buffers.h"

#include "cheri/format.h"
#include "cheri/process/wire.h"

namespace cheri::process {

OpenBuffers::Opened OpenBuffers::open(Thread &thread, Pointer memory) {
  const uint64_t size = thread.remaining(memory);
  const std::optional<Delegated> part = thread.delegated(memory, size);
  const bool isWritable = part && part->access == Access::ReadWrite;
  const Place place{isWritable, memory.address()};

  const std::scoped_lock lock(mutex_);
  if (const auto after = byPlace_.upper_bound(place); after != byPlace_.begin()) {
    Opened &earlier = byNumber_.at(std::prev(after)->second);
    const uint64_t offset = memory.address() - earlier.memory.address();
    const bool isLive = thread.remaining(earlier.memory) == earlier.size;
    if (!isLive && offset == 0 && earlier.size == size && earlier.isWritable == isWritable) {
      // Another buffer has taken the memory of one that was freed.
      thread.expose(memory.word());
      earlier.memory = memory;
      return earlier;
    }
    if (isLive && earlier.isWritable == isWritable && offset + size <= earlier.size)
      return earlier;
  }
  if (byNumber_.size() == wire::kMostOpenBuffers)
    throw Fault(
        FaultKind::JniMisuse,
        cheri::format("a helper cannot hold more than {} direct buffers", byNumber_.size()));
  // Nothing in the proxy's memory names it, so a sweep would take it for a leak.
  thread.expose(memory.word());
  byPlace_[place] = ++lastNumber_;
  return byNumber_[lastNumber_] = {lastNumber_, memory, size, isWritable};
}

Pointer OpenBuffers::find(uint64_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = byNumber_.find(number);
  if (found == byNumber_.end())
    throw Fault(FaultKind::Revoked, "the helper no longer holds that direct buffer");
  return found->second.memory;
}

void OpenBuffers::close(Sandbox &proxy, uint64_t number) {
  std::unique_lock lock(mutex_);
  const auto closed = byNumber_.extract(number);
  if (closed.empty())
    return;
  const Opened &buffer = closed.mapped();
  if (const auto found = byPlace_.find({buffer.isWritable, buffer.memory.address()});
      found != byPlace_.end() && found->second == number)
    byPlace_.erase(found);
  lock.unlock();
  proxy.revoke(buffer.memory);
}

} // namespace cheri::process
