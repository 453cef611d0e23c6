#include "fault/diagnosis.h"

#include <optional>

#include "capability/stale_addresses.h"
#include "cheri/format.h"
#include "sandbox/inspection.h"
#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

std::string bytes(uint64_t count) {
  return cheri::format("{} byte{}", count, count == 1 ? "" : "s");
}

std::string_view noun(const Inspection &object) {
  switch (object.origin) {
  case Origin::Function:
    return "function";
  case Origin::Global:
    return "global";
  case Origin::Constant:
    return "constant";
  case Origin::ThreadLocal:
    return "thread-local";
  case Origin::Local:
    return "local";
  case Origin::Block:
    return "heap block";
  case Origin::Mapping:
    return "mapping";
  case Origin::Delegated:
    return object.name != nullptr ? object.name : "delegated memory";
  case Origin::HostSealed:
    return object.name;
  case Origin::SealingKey:
    return "sealing key";
  case Origin::None:
  case Origin::Unknown:
    break;
  }
  return "capability";
}

/// "the 16-byte local 'name' at 0x1000"
std::string describe(const Inspection &object, Tag tag) {
  const Rights &rights = object.rights;
  const bool memory = object.origin != Origin::Function && object.origin != Origin::HostSealed;
  std::string text = "the ";
  if (memory && rights.end != 0)
    text += cheri::format("{}-byte ", rights.end - rights.base);
  if (rights.root != 0 && rights.root != tag)
    text += "part of the ";
  text += noun(object);
  if (object.origin != Origin::Delegated && object.origin != Origin::HostSealed &&
      object.name != nullptr && *object.name != '\0')
    text += cheri::format(" '{}'", object.name);
  if (memory && rights.base != 0)
    text += cheri::format(" at {:#x}", rights.base);
  return text;
}

std::string position(const Rights &rights, uint64_t address, uint64_t size) {
  if (static_cast<int64_t>(address - rights.base) < 0)
    return "is " + bytes(rights.base - address) + " before the start of";
  if (address >= rights.end)
    return "is " + bytes(address - rights.end) + " past the end of";
  return "runs " + bytes(size - (rights.end - address)) + " past the end of";
}

Fault revoked(std::string_view use, const Inspection &object, Word pointer) {
  const std::string what = describe(object, pointer.tag);
  std::string text;
  switch (object.origin) {
  case Origin::Block:
    text = cheri::format("use after free: {} uses {}, which has been freed", use, what);
    break;
  case Origin::Local:
    text = cheri::format("use after return: {} uses {}, which is out of scope", use, what);
    break;
  case Origin::HostSealed:
    text = cheri::format("{} uses a local {} that has been deleted, has outlived its call, or "
                         "belongs to another thread",
                         use, object.name);
    break;
  case Origin::Delegated:
    text = cheri::format("use after release: {} uses {}, which has been revoked", use, what);
    break;
  default:
    text = cheri::format("{} uses a capability that has been revoked: what it named has been "
                         "released, deleted or freed",
                         use);
  }
  return {FaultKind::Revoked, object.why != nullptr ? text + ": " + object.why : text};
}

/// What is wrong with a capability whatever it is used for. `use` names the address.
std::optional<Fault> unusable(const Seat &seat, std::string_view use, const Inspection &object,
                              Word pointer) {
  if (object.origin == Origin::None && stale::contains(pointer.value) &&
      !seat.owner.uses(pointer.value))
    return staleHandle(use);
  // Zeroing a pointer as data leaves its tag.
  if (object.origin == Origin::None || pointer.value == 0)
    return untagged(use, pointer.value);
  if (!object.live)
    return revoked(use, object, pointer);
  return std::nullopt;
}

bool allowed(const Seat &seat, const abi::Site &site, Word pointer, uint64_t size) {
  const Descriptor &descriptor = seat.table()[pointer.tag];
  return covers(peek(descriptor.base),
                peek(site.check == abi::Check::Store ? descriptor.storeEnd : descriptor.loadEnd),
                pointer.value + site.offset, site.size != 0 ? site.size : size);
}

} // namespace

Fault untagged(std::string_view use, uint64_t address) {
  if (address < kLowestAddress)
    return {FaultKind::Tag, cheri::format("{} uses a null pointer", use)};
  return {
      FaultKind::Tag,
      cheri::format("{} uses a pointer with no tag: it was rebuilt from bytes, or from an address "
                    "that this sandbox never issued, such as the host's",
                    use)};
}

Fault staleHandle(std::string_view use) {
  return {FaultKind::Revoked,
          cheri::format("{} uses a handle from an earlier sandbox: what it named ended with that "
                        "sandbox, so create it again",
                        use),
          {.usedStaleHandle = true}};
}

Fault refusedAccess(const Seat &seat, Access access, Word pointer, uint64_t size) {
  const bool store = access == Access::ReadWrite;
  const std::string use =
      cheri::format("{} of {} at {:#x}", store ? "store" : "load", bytes(size), pointer.value);
  const Inspection object = inspect(seat, pointer);
  const Rights &rights = object.rights;
  if (pointer.value < kPage)
    return untagged(use, pointer.value);
  if (std::optional<Fault> fault = unusable(seat, use, object, pointer))
    return *fault;
  const std::string what = describe(object, pointer.tag);
  if (rights.sealed())
    return {FaultKind::Seal, cheri::format("{} goes through {}, which is sealed", use, what)};
  if (!rights.allows(store ? CHERI_PERM_STORE : CHERI_PERM_LOAD))
    return {FaultKind::Permission, cheri::format("{} is not permitted: {} is {}", use, what,
                                                 store ? "read-only" : "not readable")};
  if (!covers(rights.base, rights.end, pointer.value, size))
    return {FaultKind::Bounds,
            cheri::format("{} {} {}", use, position(rights, pointer.value, size), what)};
  return {FaultKind::Revoked, cheri::format("{} came while another thread changed {}", use, what)};
}

Fault refusedCall(const Seat &seat, Word target) {
  const std::string use = cheri::format("call to {:#x}", target.value);
  const Inspection object = inspect(seat, target);
  if (std::optional<Fault> fault = unusable(seat, use, object, target))
    return *fault;
  const std::string what = describe(object, target.tag);
  if (!object.rights.sealed())
    return {FaultKind::Permission,
            cheri::format("{} is not permitted: {} is data, and not executable", use, what)};
  if (object.origin != Origin::Function)
    return {FaultKind::Seal, cheri::format("{} goes through {}, which is sealed", use, what)};
  if (object.rights.sealedAt != target.value)
    return {FaultKind::Seal, cheri::format("{} uses an altered pointer to {}", use, what)};
  return {FaultKind::Seal, cheri::format("{} does not match the signature of {}", use, what)};
}

Fault refusedUnseal(const Seat &seat, Word sealed, SealType type) {
  const std::string_view wanted = seat.owner.options.sealedNames[static_cast<size_t>(type)];
  const std::string use = cheri::format("the {} {:#x}", wanted, sealed.value);
  const Inspection object = inspect(seat, sealed);
  if (seat.owner.shared.isForeign(sealed.value))
    return staleHandle(use);
  if (object.origin == Origin::None || sealed.value == 0)
    return {FaultKind::Tag,
            use + (sealed.value == 0 ? " is null"
                                     : " has no tag: it was forged, or rebuilt from bytes")};
  if (!object.live)
    return revoked(use, object, sealed);
  if (object.rights.type != objectTypeOf(type))
    return {FaultKind::Seal, cheri::format("{} {:#x} was given where a {} is needed",
                                           describe(object, sealed.tag), sealed.value, wanted)};
  return {FaultKind::Seal, use + " has been altered: it is valid only at its exact address"};
}

Fault notABlock(const Seat &seat, std::string_view function, Word pointer) {
  const std::string use = cheri::format("{} of {:#x}", function, pointer.value);
  const Inspection object = inspect(seat, pointer);
  const std::string what = describe(object, pointer.tag);
  if (function == "free" && object.origin == Origin::Block && !object.live)
    return {FaultKind::Revoked, cheri::format("double free: {} has already been freed", what)};
  if (std::optional<Fault> fault = unusable(seat, use, object, pointer))
    return *fault;
  if (object.origin != Origin::Block || object.rights.root != pointer.tag)
    return {object.rights.sealed() ? FaultKind::Seal : FaultKind::Permission,
            cheri::format("{} is not permitted: {} did not come from malloc", use, what)};
  if (pointer.value != object.rights.base)
    return {FaultKind::Bounds, cheri::format("{}, which is not the start of {}", use, what)};
  return {FaultKind::Revoked, cheri::format("{} came while another thread changed {}", use, what)};
}

Fault failedCheck(const Seat &seat, uint32_t &site, Word pointer, uint64_t size) {
  const abi::Site *sites = seat.owner.code.layout.sites.data;
  while (sites[site].continues && allowed(seat, sites[site], pointer, size))
    ++site;
  const abi::Site &failed = sites[site];
  switch (failed.check) {
  case abi::Check::Load:
  case abi::Check::Store:
    return refusedAccess(seat, failed.check == abi::Check::Store ? Access::ReadWrite : Access::Read,
                         {pointer.value + failed.offset, pointer.tag},
                         failed.size != 0 ? failed.size : size);
  case abi::Check::Call:
    return refusedCall(seat, pointer);
  case abi::Check::Alignment:
    return {FaultKind::Abort, cheri::format("atomic access at {:#x} is misaligned", pointer.value)};
  case abi::Check::NativeStack:
    return {FaultKind::StackOverflow,
            "calls are nested too deeply for the thread's stack: look for "
            "endless recursion, or give the thread a bigger stack"};
  case abi::Check::SandboxStack:
    return {FaultKind::StackOverflow,
            cheri::format("locals need more than the sandbox stack's {} KiB: look for endless "
                          "recursion or a huge local array",
                          (seat.stack.top - seat.stack.limit) >> 10)};
  case abi::Check::DivisionByZero:
    return {FaultKind::Arithmetic, "integer division by zero"};
  case abi::Check::DivisionOverflow:
    return {FaultKind::Arithmetic, "integer division overflows: the least value divided by -1"};
  case abi::Check::Unreachable:
    return {FaultKind::Abort, "reached code that has undefined behaviour or is marked unreachable"};
  case abi::Check::Trap:
    return {FaultKind::Abort, "the program trapped"};
  case abi::Check::Unwind:
    break;
  }
  return {FaultKind::Abort, "an exception or a longjmp found no handler in the current call"};
}

} // namespace cheri
