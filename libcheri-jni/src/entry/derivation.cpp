#include "entry/derivation.h"

#include <optional>

#include "capability/intersection.h"
#include "cheri/format.h"
#include "sandbox/inspection.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/sweep.h"

namespace cheri {
namespace {

/// These leave room for the capabilities that a program cannot do without. What is derived from a
/// pin stays until its release, and is found by a linear search.
constexpr uint32_t kMostMembers = SandboxOptions::kMostReferences / 4;
constexpr size_t kMostPinnedMembers = 64;
constexpr size_t kLongestMemberName = 4096;

bool isValid(const Inspection &capability, uint64_t address) {
  return capability.live && (!capability.rights.sealed() || capability.rights.sealedAt == address);
}

/// The object type that `key` authorises with `permission`.
std::optional<uint64_t> typeOf(const Seat &seat, Word key, uint32_t permission) {
  const Inspection found = inspect(seat, key);
  if (!found.live || !found.rights.allows(permission) ||
      !covers(found.rights.base, found.rights.end, key.value, 1))
    return std::nullopt;
  return key.value;
}

std::optional<Rights> narrowed(const Seat &seat, CheriMachineCall operation, Rights rights,
                               uint64_t address, Word operand) {
  if (operation == CHERI_MACHINE_UNSEAL) {
    if (typeOf(seat, operand, CHERI_PERM_UNSEAL) != rights.type)
      return std::nullopt;
    rights.type = CHERI_OTYPE_UNSEALED;
    rights.sealedAt = 0;
  } else if (rights.sealed()) {
    return std::nullopt;
  } else if (operation == CHERI_MACHINE_SEAL) {
    const std::optional<uint64_t> type = typeOf(seat, operand, CHERI_PERM_SEAL);
    if (!type)
      return std::nullopt;
    rights.type = *type;
    rights.sealedAt = address;
  } else if (operation == CHERI_MACHINE_AND_PERMISSIONS) {
    rights.permissions &= operand.value;
  } else {
    if (!covers(rights.base, rights.end, address, operand.value))
      return std::nullopt;
    rights.base = address;
    rights.end = address + operand.value;
  }
  return rights;
}

Tag publish(Seat &seat, const Rights &rights) {
  if (seat.privateMemory.tags().contains(rights.root))
    return seat.privateMemory.derive(rights);
  SandboxState &sandbox = seat.owner;
  if (sandbox.space.pinTags().contains(rights.root))
    throw Fault(FaultKind::Permission, "only the thread that holds a pinned array can derive a "
                                       "capability from it: derive it there, and pass that on");
  makeRoomToShare(seat);
  const Tag tag = sandbox.shared.derive(rights);
  if (sandbox.heap.owns(rights.root)) {
    Descriptor &root = seat.table()[rights.root];
    // Tags that are stored through the child must be seen through the root.
    expectTags(root, seat.context().tagMask);
    // Either a racing `free` sees the flag, or this sees that the block has gone.
    if ((labelOf(root) & label::kUseMask) == label::kBlock)
      addFlag(root, label::kHasDerived);
    if (!inspect(seat, {rights.base, rights.root}).live)
      sandbox.shared.revoke(tag, &seat);
  }
  return tag;
}

bool hasRoomForMember(Seat &seat, Tag root) {
  if (seat.privateMemory.tags().contains(root))
    return seat.privateMemory.liveCount() < kMostPinnedMembers;
  if (seat.owner.space.pinTags().contains(root))
    return false;
  if (seat.owner.shared.derivedCount() < kMostMembers)
    return true;
  // The count has stopped growing, so each refusal brings the next collection nearer instead.
  --seat.owner.derivedLimit;
  return false;
}

} // namespace

uint64_t fieldOf(const Seat &seat, Word capability, uint64_t field) {
  const Inspection found = inspect(seat, capability);
  if (!isValid(found, capability.value) || capability.value == 0)
    return 0;
  switch (field) {
  case CHERI_FIELD_TAG:
    return 1;
  case CHERI_FIELD_BASE:
    return found.rights.base;
  case CHERI_FIELD_LENGTH:
    return found.rights.end - found.rights.base;
  case CHERI_FIELD_PERMISSIONS:
    return found.rights.permissions;
  case CHERI_FIELD_TYPE:
    return found.rights.type;
  default:
    return 0;
  }
}

Word newSealingKey(Seat &seat) {
  collectDerived(seat);
  const uint64_t type = ++seat.owner.lastObjectType;
  return {type, publish(seat, {.permissions = CHERI_PERM_SEAL | CHERI_PERM_UNSEAL,
                               .base = type,
                               .end = type + 1})};
}

Word derive(Seat &seat, CheriMachineCall operation, Word parent, Word operand) {
  collectDerived(seat);
  const Inspection found = inspect(seat, parent);
  // A revoked capability stays itself, for the sake of the report.
  if (!found.live)
    return parent;
  const std::optional<Rights> rights =
      isValid(found, parent.value) ? narrowed(seat, operation, found.rights, parent.value, operand)
                                   : std::nullopt;
  if (!rights)
    return integer(parent.value);
  // Unsealing gives back the very capability that was sealed, which `free` accepts.
  if (rights->root != 0 && *rights == inspect(seat, {parent.value, rights->root}).rights)
    return {parent.value, rights->root};
  return {parent.value, publish(seat, *rights)};
}

Word narrowToMember(Seat &seat, Word member, uint64_t length) {
  collectDerived(seat);
  const Inspection found = inspect(seat, member);
  if (!found.live || found.rights.sealed())
    return member;
  const Rights rights = intersection(found.rights, member.value, length);
  if (rights == found.rights || !hasRoomForMember(seat, rights.root))
    return member;
  return {member.value, publish(seat, rights)};
}

Fault outsideMember(Seat &seat) {
  const std::string name = seat.copyString(Pointer(seat.argument(0)), kLongestMemberName);
  const uint64_t size = seat.argument(3).value;
  return {FaultKind::Bounds,
          cheri::format("{} of {} byte{} at offset {} is outside the {}-byte member '{}'",
                        seat.argument(4).value != 0 ? "store" : "load", size, size == 1 ? "" : "s",
                        static_cast<int64_t>(seat.argument(2).value), seat.argument(1).value,
                        printable(name.substr(0, name.find(' '))))};
}

} // namespace cheri
