#include "cheri/capability.h"

#include <algorithm>
#include <cerrno>

#include "cheri/format.h"
#include "entry/allocation.h"
#include "entry/annex_tags.h"
#include "entry/cast.h"
#include "fault/diagnosis.h"
#include "sandbox/inspection.h"
#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/sweep.h"

namespace cheri {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Seat &seat, Access access, Pointer pointer,
                                                   uint64_t size) {
  throw refusedAccess(seat, access, pointer.word(), size);
}

std::span<std::byte> checked(const Seat &seat, Access access, Pointer pointer, uint64_t size) {
  if (size == 0)
    return {};
  const Descriptor &descriptor = seat.table()[pointer.word().tag];
  const uint64_t end = peek(access == Access::Read ? descriptor.loadEnd : descriptor.storeEnd);
  const uint64_t allowed = maskIfCovered(peek(descriptor.base), end, pointer.address(), size);
  if (allowed == 0) [[unlikely]]
    refuse(seat, access, pointer, size);
  return {at(pointer.address() & allowed), size & allowed};
}

/// The tag of the word that `pointer` names.
Tag tagAt(const Seat &seat, Pointer pointer) {
  if (!mayHoldTags(seat.table()[pointer.word().tag]))
    return 0;
  const Annex *annex = seat.owner.space.annexes().find(pointer.address());
  return peek((annex != nullptr ? annex->shadow.tags() : seat.owner.shadow)[pointer.address()]);
}

/// A handle that comes back from the host as an integer has no tag until it is cast.
Word withExposedTag(SharedCapabilities &shared, Word word) {
  return word.tag != 0 ? word : Word{word.value, shared.findExposed(word.value)};
}

/// The live delegation that `word` is the sealed capability of, or null.
const SharedCapabilities::Entry *sealedEntry(const SharedCapabilities &shared, Word word,
                                             SealType type) {
  const SharedCapabilities::Entry *entry = shared.live(word.tag);
  return entry != nullptr && entry->rights.type == objectTypeOf(type) &&
                 entry->rights.sealedAt == word.value
             ? entry
             : nullptr;
}

[[gnu::noinline]] Delegation &unsealHandleOrRefuse(const Seat &seat, Word sealed, SealType type) {
  SharedCapabilities &shared = seat.owner.shared;
  const Word word = withExposedTag(shared, sealed);
  const SharedCapabilities::Entry *entry = sealedEntry(shared, word, type);
  if (entry == nullptr)
    throw refusedUnseal(seat, word, type);
  return *entry->delegation;
}

[[gnu::noinline]] void exposeAddress(Seat &seat, Word word) {
  SandboxState &sandbox = seat.owner;
  if (!sandbox.space.owns(word.value)) {
    sandbox.shared.expose(word);
    return;
  }
  const Tag tag = lookUp(seat, word.value, 0);
  if (!sandbox.heap.owns(tag))
    return;
  Descriptor &block = seat.table()[tag];
  const uint16_t use = labelOf(block) & (label::kUseMask | label::kExposed);
  if (use == label::kBlock || use == label::kMapping) {
    addFlag(block, label::kExposed);
    sandbox.noteExposed(block);
    sandbox.resettable = false;
  }
}

/// What keeps `bytes`, which are the sandbox's own or its class's, as they are.
std::shared_ptr<const void> ownerOfLoan(Seat &seat, std::span<std::byte> bytes) {
  SandboxState &sandbox = seat.owner;
  const std::shared_ptr<Sandbox> self = sandbox.weak_from_this().lock();
  const Tag tag = lookUp(seat, addressOf(bytes.data()), 0);
  if (const Descriptor &block = seat.table()[tag];
      sandbox.heap.owns(tag) && (labelOf(block) & label::kUseMask) == label::kBlock)
    return sandbox.blockLoans.lend(std::shared_ptr<BlockLoans>(self, &sandbox.blockLoans),
                                   sandbox.ground, peek(block.base));
  return sandbox.mappings.lend(std::shared_ptr<Mappings>(self, &sandbox.mappings), sandbox.ground,
                               bytes);
}

bool changeMapping(Seat &seat, Tag tag, bool changed) {
  if (changed) {
    seat.owner.resettable = false;
    seat.owner.shared.revokeDerived({tag, tag + kTagStride});
  }
  return changed;
}

} // namespace

std::span<const std::byte> Capabilities::readable(Pointer pointer, uint64_t size) const {
  return checked(seatOf(*this), Access::Read, pointer, size);
}

std::span<std::byte> Capabilities::writable(Pointer pointer, uint64_t size) const {
  return checked(seatOf(*this), Access::ReadWrite, pointer, size);
}

uint64_t Capabilities::remaining(Pointer pointer) const {
  const Descriptor &descriptor = seatOf(*this).table()[pointer.word().tag];
  const uint64_t end = peek(descriptor.loadEnd);
  return (end - pointer.address()) &
         maskIfCovered(peek(descriptor.base), end, pointer.address(), 0);
}

std::string Capabilities::copyString(Pointer from, size_t limit) const {
  const uint64_t available = std::min(remaining(from), limit);
  const char *start = at<char>(from.address() & maskIfBelow(0, available));
  std::string text(start, available != 0 ? strnlen(start, available) : 0);
  if (text.size() == available && available < limit)
    refuse(seatOf(*this), Access::Read, from, available + 1);
  // Another thread may have written a terminator between the search and the copy.
  text.resize(std::strlen(text.c_str()));
  return text;
}

Pointer Capabilities::loadCapability(Pointer from) const {
  const auto address = load<uint64_t>(from);
  return Pointer({address, tagAt(seatOf(*this), from)});
}

void Capabilities::storeCapability(Pointer to, Pointer value) const {
  const Seat &self = seatOf(*this);
  store(to, value.address());
  Descriptor &descriptor = self.table()[to.word().tag];
  expectTags(descriptor, self.context().tagMask);
  if (!mayHoldTags(descriptor))
    return;
  if (self.owner.space.contains(to.address()))
    poke(self.owner.shadow[to.address()], value.word().tag);
  else
    storeTagInAnnex(self.owner, to.address(), value.word().tag);
}

Pointer Capabilities::allocate(uint64_t size) {
  return Pointer(cheri::allocate(seatOf(*this), {.size = size, .zeroed = true}));
}

Pointer Capabilities::map(uint64_t size, Access access, std::optional<FileRange> file) {
  Seat &self = seatOf(*this);
  if (!ensureDescriptor(self)) {
    errno = ENOMEM;
    return {};
  }
  self.owner.resettable = false;
  const Pointer mapping(self.owner.mappings.map(self.cache.tags, size, access, file, [&] {
    for (Seat *each = self.owner.seats; each != nullptr; each = each->next)
      if (each != &self && each->occupancy.observe() == Activity::Busy)
        return false;
    return true;
  }));
  // An annex's descriptor comes from no batch of this seat's.
  if (!mapping.isNull() && !self.owner.space.contains(mapping.address()))
    self.recentBlocks.add({mapping.word().tag, 1});
  if (mapping.isNull() && errno == ENOMEM && !(file && file->shared) &&
      size > self.owner.quota.limit() - self.owner.quota.used()) {
    reportMemoryFull(self.owner, size);
    errno = ENOMEM;
  }
  return mapping;
}

bool Capabilities::unmap(Pointer start, uint64_t size) {
  Seat &self = seatOf(*this);
  return changeMapping(self, start.word().tag, self.owner.mappings.unmap(start.word(), size));
}

bool Capabilities::protect(Pointer start, uint64_t size, Access access) {
  Seat &self = seatOf(*this);
  return changeMapping(self, start.word().tag,
                       self.owner.mappings.protect(start.word(), size, access));
}

Loan Capabilities::lend(Pointer start, uint64_t size) {
  Seat &self = seatOf(*this);
  SandboxState &sandbox = self.owner;
  const std::span<std::byte> bytes = checked(self, Access::Read, start, size);
  if (size == 0)
    return {{at(sandbox.data), 0}, Access::ReadWrite, sandbox.ground};
  // The address decides: the kind of a descriptor could change under a race, but not this.
  const bool isOwn = sandbox.space.owns(start.address());
  if (!isOwn && !sandbox.code.objectTags.contains(inspect(self, start.word()).rights.root))
    throw Fault(FaultKind::Permission, "a sandbox can lend only its own memory, and this was "
                                       "delegated to it: copy it into a heap block");
  sandbox.resettable = false;
  sandbox.space.markLent();
  // The borrower names the block, although the sandbox may not.
  if (isOwn)
    exposeAddress(self, start.word());
  const bool writable = isOwn && peek(self.table()[start.word().tag].storeEnd) != 0;
  return {bytes, writable ? Access::ReadWrite : Access::Read, ownerOfLoan(self, bytes)};
}

std::optional<Delegated> Capabilities::delegated(Pointer start, uint64_t size) const {
  const Seat &self = seatOf(*this);
  const std::span<std::byte> bytes = checked(self, Access::Read, start, size);
  const Inspection found = inspect(self, start.word());
  if (found.origin != Origin::Delegated || !found.live)
    return std::nullopt;
  const Tag root = found.rights.root;
  return Delegated{Pointer({inspect(self, {found.rights.base, root}).rights.base, root}), bytes,
                   found.rights.allows(CHERI_PERM_STORE) ? Access::ReadWrite : Access::Read};
}

[[gnu::always_inline]] bool Capabilities::mayBeHandle(uint64_t number) {
  return number >= kLowestAddress;
}

[[gnu::always_inline]] void Capabilities::expose(Word word) {
  if (mayBeHandle(word.value))
    exposeAddress(seatOf(*this), word);
}

std::optional<Pointer> Capabilities::ownPointer(uint64_t address) {
  Seat &self = seatOf(*this);
  if (!self.owner.space.owns(address))
    return std::nullopt;
  return Pointer({address, lookUp(self, address, 0)});
}

[[gnu::noinline]] Pointer Capabilities::castHandle(uint64_t address) {
  return Pointer({address, cast(seatOf(*this), address, 0)});
}

[[gnu::always_inline, gnu::flatten]] Pointer
Capabilities::delegatePrivate(std::span<std::byte> memory, Access access, const char *what) {
  Seat &self = seatOf(*this);
  const Rights rights = Rights::over(memory, access);
  return Pointer({rights.base, self.privateMemory.delegate(rights, what)});
}

[[gnu::always_inline]] Pointer Capabilities::sealPrivate(SealType type, Payload payload) {
  return Pointer(seatOf(*this).privateSeals.seal(type, payload));
}

[[gnu::always_inline]] Payload *Capabilities::unsealPrivate(Pointer sealed, SealType type) {
  Seat &self = seatOf(*this);
  PrivateSeals::Entry *entry = self.privateSeals.find(sealed.word());
  if (entry != nullptr && entry->type == type) [[likely]]
    return &entry->payload;
  return nullptr;
}

[[gnu::always_inline]] void Capabilities::revokePrivate(Pointer capability, const char *why) {
  Seat &self = seatOf(*this);
  const Tag tag = capability.word().tag;
  if (!self.privateMemory.revokeIfLatest(tag, why)) {
    if (!self.privateMemory.tags().contains(tag))
      return self.privateSeals.revoke(capability.word());
    self.privateMemory.revoke(tag, why);
  }
  self.settlePins();
}

void Capabilities::suspendPrivate(Pointer memory) {
  seatOf(*this).privateMemory.setSuspended(memory.word().tag, true);
  seatOf(*this).settlePins();
}

void Capabilities::resumePrivate(Pointer memory) {
  seatOf(*this).privateMemory.setSuspended(memory.word().tag, false);
}

SealMark Capabilities::pushSeals() { return seatOf(*this).privateSeals.push(); }
void Capabilities::popSeals(SealMark mark) { seatOf(*this).privateSeals.pop(mark); }

[[gnu::flatten]] Pointer Capabilities::delegateShared(std::span<std::byte> memory, Access access,
                                                      const char *what,
                                                      std::unique_ptr<Delegation> delegation) {
  Seat &self = seatOf(*this);
  [[clang::noinline]] makeRoomToShare(self);
  return Pointer(
      self.owner.shared.delegate(self, Rights::over(memory, access), what, std::move(delegation)));
}

Pointer Capabilities::sealShared(SealType type, std::unique_ptr<Delegation> delegation,
                                 Lifetime lifetime) {
  Seat &self = seatOf(*this);
  makeRoomToShare(self);
  return Pointer(self.owner.shared.seal(type, std::move(delegation), lifetime));
}

[[gnu::always_inline]] Delegation &Capabilities::unsealShared(Pointer sealed, SealType type) const {
  const Seat &self = seatOf(*this);
  if (const SharedCapabilities::Entry *entry = sealedEntry(self.owner.shared, sealed.word(), type))
      [[likely]]
    return *entry->delegation;
  return unsealHandleOrRefuse(self, sealed.word(), type);
}

Delegation *Capabilities::delegationOf(Pointer pointer) const {
  const SharedCapabilities::Entry *entry = seatOf(*this).owner.shared.live(pointer.word().tag);
  return entry != nullptr && entry->what != nullptr ? entry->delegation.get() : nullptr;
}

bool Capabilities::revokeShared(Pointer capability) {
  Seat &self = seatOf(*this);
  SharedCapabilities &shared = self.owner.shared;
  return shared.revoke(withExposedTag(shared, capability.word()).tag,
                       self.borrowers == 0 ? &self : nullptr);
}

uint64_t Capabilities::nameSealed(Pointer sealed) {
  Seat &self = seatOf(*this);
  if (self.privateSeals.tags().contains(sealed.word().tag))
    return self.privateSeals.name(sealed.word());
  self.owner.shared.expose(sealed.word());
  return sealed.address();
}

Pointer Capabilities::findSealed(uint64_t name) const {
  const Seat &self = seatOf(*this);
  if (name >> kSealPrefixShift == kPrivateSealPrefix)
    return Pointer(self.privateSeals.named(name));
  return Pointer({name, self.owner.shared.findSealed(name)});
}

const abi::Function &SandboxClass::function(Pointer entry) const {
  const ClassState &self = stateOf(*this);
  const auto [address, tag] = entry.word();
  if (tag == 0 || address == 0)
    throw untagged(cheri::format("call to {:#x}", address), address);
  if (!self.functionTags.contains(tag))
    throw Fault(FaultKind::Permission,
                cheri::format("call to {:#x}, which is no function", address));
  const abi::Function &function =
      self.layout.functions.data[confine(self.functionTags.indexOf(tag), self.functionTags.size())];
  if (addressOf(function.code) != address)
    throw Fault(FaultKind::Seal, cheri::format("call to {:#x} through an altered pointer to '{}'",
                                               address, function.name));
  return function;
}

void Sandbox::revoke(Pointer memory) {
  SharedCapabilities &shared = stateOf(*this).shared;
  shared.revoke(memory.word().tag, nullptr, memory.address());
  shared.collect(SharedCapabilities::Haste::Thorough);
}

bool Sandbox::revokeIfLeaked(Pointer memory, std::chrono::nanoseconds patience) {
  if (stateOf(*this).shared.statusOf(memory.word()) == SharedCapabilities::Status::Live)
    return !wantsSweep() || sweep(patience);
  revoke(memory);
  return true;
}

Sandbox::Unreturned Sandbox::unreturned() {
  Unreturned all = stateOf(*this).mappings.unreturned();
  all.bytes += stateOf(*this).blockLoans.unreturnedBytes();
  return all;
}

} // namespace cheri
