#include "open_buffers.h"

#include "cheri/format.h"
#include "cheri/process/wire.h"

namespace cheri::process {

OpenBuffers::Opened OpenBuffers::open(Thread &thread, Pointer memory) {
  const uint64_t size = thread.remaining(memory);
  const std::optional<Delegated> part = thread.delegated(memory, size);
  const bool isWritable = part && part->access == Access::ReadWrite;
  const Thread *owner = thread.delegationOf(memory) == nullptr ? &thread : nullptr;
  const Place place{owner, isWritable, memory.address()};

  const std::scoped_lock lock(mutex_);
  if (const auto after = byPlace_.upper_bound(place); after != byPlace_.begin()) {
    Opened &earlier = byNumber_.at(std::prev(after)->second);
    const uint64_t offset = memory.address() - earlier.memory.address();
    const bool isLive = thread.remaining(earlier.memory) == earlier.size;
    const bool isAlike = earlier.owner == owner && earlier.isWritable == isWritable;
    if (!isLive && isAlike && offset == 0 && earlier.size == size) {
      // Another buffer has taken the memory of one that was freed.
      thread.expose(memory.word());
      earlier.memory = memory;
      return earlier;
    }
    if (isLive && isAlike && offset + size <= earlier.size)
      return earlier;
  }
  if (byNumber_.size() == wire::kMostOpenBuffers)
    throw Fault(
        FaultKind::JniMisuse,
        cheri::format("a helper cannot hold more than {} direct buffers", byNumber_.size()));
  // Nothing in the proxy's memory names it, so a sweep would take it for a leak.
  thread.expose(memory.word());
  byPlace_[place] = ++lastNumber_;
  return byNumber_[lastNumber_] = {lastNumber_, memory, size, isWritable, owner};
}

Pointer OpenBuffers::find(uint64_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = byNumber_.find(number);
  if (found == byNumber_.end())
    throw Fault(FaultKind::Revoked, "the helper no longer holds that direct buffer");
  return found->second.memory;
}

bool OpenBuffers::close(Thread &thread, uint64_t number, bool onlyIfFreed) {
  std::unique_lock lock(mutex_);
  const auto open = byNumber_.find(number);
  if (open == byNumber_.end())
    return true;
  const Opened buffer = open->second;
  if (onlyIfFreed && thread.remaining(buffer.memory) == buffer.size)
    return false;
  byNumber_.erase(open);
  if (const auto found = byPlace_.find({buffer.owner, buffer.isWritable, buffer.memory.address()});
      found != byPlace_.end() && found->second == number)
    byPlace_.erase(found);
  lock.unlock();
  if (buffer.owner == nullptr)
    thread.sandbox().revoke(buffer.memory);
  return true;
}

} // namespace cheri::process
