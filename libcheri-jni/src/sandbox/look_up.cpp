#include "sandbox/look_up.h"

#include <algorithm>

#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

/// The nearest live local at or below `address` is the only one that can hold it.
Tag findLocal(const Seat &seat, uint64_t address) {
  const Stack &stack = seat.stack;
  const uint64_t lowest = std::max(peek(seat.context().stackPointer), stack.limit);
  for (uint64_t start = alignDown(std::min(address, stack.top - 1), abi::kLocalAlignment);
       start >= lowest; start -= abi::kLocalAlignment) {
    const Descriptor &local = seat.table()[stack.tagAt(start)];
    if (peek(local.loadEnd) != 0)
      return reaches(local, address) ? stack.tagAt(start) : 0;
  }
  return 0;
}

uint32_t threadLocalIndex(const SandboxState &sandbox, uint64_t block, uint64_t address) {
  const uint64_t alignment = std::max<uint64_t>(sandbox.code.layout.threadLocals.alignment, 1);
  return sandbox.code.inThreadLocals.find(address - alignUp(block, alignment));
}

Tag findThreadLocal(const SandboxState &sandbox, uint64_t block, Tag first, uint64_t address) {
  const uint32_t index = threadLocalIndex(sandbox, block, address);
  return index != abi::kNone ? first + index * kTagStride : 0;
}

Tag orZero(uint32_t found) { return found != abi::kNone ? found : 0; }

Tag findInRegion(const Seat &seat, uint64_t address, Tag hint) {
  SandboxState &sandbox = seat.owner;
  if (address >= sandbox.data && address < sandbox.firstThreadLocals)
    return orZero(sandbox.code.inData.find(address - sandbox.data));
  if (address >= sandbox.firstThreadLocals && address < sandbox.dataEnd)
    return findThreadLocal(sandbox, sandbox.firstThreadLocals, sandbox.firstResident.firstTag,
                           address);
  const std::optional<Heap::Occupant> occupant =
      address < sandbox.data ? std::nullopt : sandbox.heap.occupantOf(address);
  if (!occupant || occupant->use == Use::Stack) {
    for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
      if (covers(each->stack.limit, each->stack.top, address, 0))
        return findLocal(*each, address);
    return 0;
  }
  if (occupant->use == Use::ThreadLocals)
    return findThreadLocal(sandbox, occupant->base, occupant->tag, address);
  if (occupant->use == Use::Mapping)
    return occupant->tag;

  // A pointer to a freed block stays one, although another block has taken its place.
  const Table table = seat.table();
  if (sandbox.heap.owns(hint) && (labelOf(table[hint]) & label::kFreed) != 0 &&
      peek(table[hint].base) == occupant->base)
    return hint;
  const Descriptor &block = table[occupant->tag];
  const uint64_t base = peek(block.base);
  const bool current = occupant->use == Use::Block || base == occupant->base;
  if (current && peek(block.loadEnd) != 0)
    // In the gap after the block, its tag gives the best report, unless the hint has a better one.
    return reaches(block, address) || hint == 0 ? occupant->tag : 0;
  return hint == 0 ? kFreedMarker : 0;
}

Tag findInHost(Seat &seat, uint64_t address, Tag hint) {
  const auto castOutside = seat.owner.options.castOutside;
  const std::optional<Pointer> known =
      castOutside != nullptr ? castOutside(seat, address) : std::nullopt;
  if (!known)
    return seat.owner.shared.findExposed(address);
  return known->isNull() && hint == 0 ? kRevokedMarker : known->word().tag;
}

} // namespace

Tag lookUp(Seat &seat, uint64_t address, Tag hint) {
  if (address < kLowestAddress)
    return hint;
  SandboxState &sandbox = seat.owner;
  const Table table = seat.table();
  if (address >> kSealPrefixShift != 0) {
    const SharedCapabilities::Entry *sealed = sandbox.shared.live(hint);
    if (sealed != nullptr && sealed->rights.sealedAt == address)
      return hint;
    const Tag exposed = sandbox.shared.findExposed(address);
    return exposed != 0 && (exposed != kRevokedMarker || hint == 0) ? exposed : hint;
  }
  if (hint != 0 && reaches(table[hint], address))
    return hint;
  // A sealed or narrowed capability must not regain its parent's rights by way of an integer.
  if (hint >= sandbox.shared.tags().first) {
    const SharedCapabilities::Entry *entry = sandbox.shared.live(hint);
    if ((entry != nullptr && entry->derived()) || seat.privateMemory.find(hint) != nullptr)
      return hint;
  }

  Tag found = 0;
  if (sandbox.space.contains(address)) {
    Tag &recent = seat.lookedUp[(address >> 4 ^ address >> 8) % seat.lookedUp.size()];
    if (hint == 0 && recent != 0 && reaches(table[recent], address + 1) &&
        reaches(table[recent], address))
      return recent;
    found = findInRegion(seat, address, hint);
    if (found != 0)
      recent = found;
  } else if (const Annex *annex = sandbox.space.annexes().find(address)) {
    found = annex->tag;
    if (found == 0 && hint == 0)
      found = kFreedMarker;
  } else {
    found = orZero(sandbox.code.inClass.find(address));
    if (found == 0)
      found = findInHost(seat, address, hint);
  }
  return found != 0 ? found : hint;
}

const abi::Object *threadLocalAt(SandboxState &sandbox, uint64_t address) {
  const std::optional<Heap::Occupant> occupant = sandbox.heap.occupantOf(address);
  const uint32_t index =
      threadLocalIndex(sandbox, occupant ? occupant->base : sandbox.firstThreadLocals, address);
  return index != abi::kNone ? &sandbox.code.layout.threadLocalObjects.data[index] : nullptr;
}

} // namespace cheri
