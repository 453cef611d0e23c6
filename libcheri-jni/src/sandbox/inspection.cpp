#include "sandbox/inspection.h"

#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

Inspection fromDescriptor(Origin origin, Tag tag, const Descriptor &descriptor, const char *name) {
  const uint64_t end = peek(descriptor.loadEnd);
  const bool holdsTags = (peek(descriptor.tagMask) & ~labelled(0, UINT16_MAX)) != 0;
  const uint32_t permissions =
      permissionsFor(peek(descriptor.storeEnd) != 0 ? Access::ReadWrite : Access::Read) |
      (holdsTags ? kTagPermissions : 0);
  return {origin, end != 0, {tag, permissions, peek(descriptor.base), end}, name};
}

Inspection fromPool(SandboxState &sandbox, Tag tag, const Descriptor &descriptor) {
  const uint16_t label = labelOf(descriptor);
  Inspection found = fromDescriptor(Origin::Block, tag, descriptor, nullptr);
  Rights &rights = found.rights;
  if ((label & label::kFreed) != 0) {
    const uint16_t size = label & label::kUnknownSize;
    found.live = false;
    rights.end = size != label::kUnknownSize ? rights.base + size : 0;
  } else if (label == label::kThreadLocal) {
    const abi::Object *object = threadLocalAt(sandbox, rights.base);
    found.origin = Origin::ThreadLocal;
    found.name = object != nullptr ? object->name : nullptr;
  } else if ((label & label::kUseMask) == label::kMapping) {
    found.origin = Origin::Mapping;
    if ((label & label::kDetached) != 0)
      found.why = "its file was cut short under a buffer that Java then read; map the file again";
    else if (const auto bounds = sandbox.mappings.boundsOf(tag); bounds && !found.live) {
      found.live = true;
      rights = {.root = tag, .base = bounds->base, .end = bounds->end};
    }
  }
  return found;
}

const char *sealedName(const SandboxState &sandbox, uint64_t objectType) {
  return sandbox.options.sealedNames[objectType - CHERI_OTYPE_FIRST_HOST];
}

Inspection fromShared(const Seat &seat, Tag tag) {
  SharedCapabilities &shared = seat.owner.shared;
  const SharedCapabilities::Entry *entry = shared.live(tag);
  if (entry == nullptr) {
    const char *name = shared.nameOf(tag);
    return {.origin = name != nullptr ? Origin::Delegated : Origin::Unknown, .name = name};
  }
  Inspection found{Origin::HostSealed, true, entry->rights, entry->what};
  if (found.rights.root != 0) {
    const Inspection root = inspect(seat, {found.rights.base, found.rights.root});
    found.origin = root.origin;
    found.name = root.name;
  } else if (entry->derived()) {
    found.origin = Origin::SealingKey;
  } else {
    found.origin = entry->what != nullptr ? Origin::Delegated : Origin::HostSealed;
    if (found.origin == Origin::HostSealed)
      found.name = sealedName(seat.owner, found.rights.type);
    found.rights.root = tag;
  }
  return found;
}

Inspection fromPrivateMemory(const PrivateMemory &memory, Tag tag) {
  const PrivateMemory::History history = memory.historyOf(tag);
  Inspection found{.origin = Origin::Delegated, .name = history.what, .why = history.why};
  if (const PrivateMemory::Entry *delegation = memory.find(tag)) {
    found.live = !delegation->suspended;
    found.rights = delegation->rights;
    if (found.rights.root == 0)
      found.rights.root = tag;
    if (delegation->suspended)
      found.why = "it is unpinned while its holder calls out of the sandbox";
  }
  return found;
}

} // namespace

Inspection inspect(const Seat &seat, Word capability) {
  SandboxState &sandbox = seat.owner;
  const ClassState &code = sandbox.code;
  const Tag tag = capability.tag;
  const Descriptor &descriptor = seat.table()[tag];
  if (tag == 0)
    return {};
  if (tag == kFreedMarker)
    return {.origin = Origin::Block};
  if (code.functionTags.contains(tag)) {
    const abi::Function &function = code.layout.functions.data[code.functionTags.indexOf(tag)];
    Rights rights = Rights::sealedAs(CHERI_OTYPE_SENTRY, addressOf(function.code));
    rights.permissions = CHERI_PERM_EXECUTE;
    return {Origin::Function, true, rights, function.name};
  }
  if (code.objectTags.contains(tag)) {
    const abi::Object &object = code.layout.objects.data[code.objectTags.indexOf(tag)];
    const bool variable = object.storage == abi::Storage::Variable;
    return fromDescriptor(variable ? Origin::Global : Origin::Constant, tag, descriptor,
                          object.name);
  }
  if (sandbox.heap.owns(tag))
    return fromPool(sandbox, tag, descriptor);
  if (sandbox.shared.tags().contains(tag))
    return fromShared(seat, tag);
  if (seat.privateMemory.tags().contains(tag))
    return fromPrivateMemory(seat.privateMemory, tag);
  if (sandbox.space.pinTags().contains(tag))
    return fromDescriptor(Origin::Delegated, tag, descriptor, "pin of another thread");
  if (seat.privateSeals.tags().contains(tag)) {
    const PrivateSeals::Entry *entry = seat.privateSeals.intendedBy(capability);
    if (entry == nullptr)
      return {.origin = Origin::HostSealed, .name = sealedName(sandbox, CHERI_OTYPE_FIRST_HOST)};
    const uint64_t type = objectTypeOf(entry->type);
    return {Origin::HostSealed, true, Rights::sealedAs(type, entry->address),
            sealedName(sandbox, type)};
  }
  for (const Seat *each = sandbox.seats; each != nullptr; each = each->next)
    if (each->stack.tags().contains(tag)) {
      const auto names = items(code.layout.localNames);
      const uint16_t label = labelOf(descriptor);
      return fromDescriptor(Origin::Local, tag, descriptor,
                            label < names.size() ? names[label] : nullptr);
    }
  return {.origin = Origin::Unknown};
}

} // namespace cheri
