#include "entry/context_functions.h"

#include <bit>

#include "cheri/format.h"
#include "entry/allocation.h"
#include "entry/annex_tags.h"
#include "entry/cast.h"
#include "entry/derivation.h"
#include "entry/tag_copy.h"
#include "fault/diagnosis.h"
#include "fault/run.h"
#include "sandbox/look_up.h"
#include "sandbox/sandbox_state.h"

namespace cheri {
namespace {

constexpr size_t kLongestAbortMessage = 2048;

/// The way out of sandboxed code and back. Stops are delivered on the way back.
template <typename Body> Word callOut(Seat &seat, Place place, const Body &body) {
  HostThread &host = *seat.host;
  Run &run = *host.run;
  host.moveTo(place);
  run.isEventful = true;
  run.floats.leaveSandbox();
  const Word result = run.guard(body);
  run.enterSandbox();
  return result;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseGate() {
  throw Fault(FaultKind::Abort, "this sandbox has no system calls");
}

Word serveGate(abi::Context *context, uint32_t operation) {
  Seat &seat = Seat::of(context);
  return callOut(seat, Place::Gate, [&] {
    const Service gate = seat.owner.options.gate;
    if (gate == nullptr)
      refuseGate();
    seat.noteEpoch();
    return gate(seat, operation);
  });
}

Word refuseJni(Thread & /*seat*/, uint32_t /*operation*/) {
  throw Fault(FaultKind::Abort, "this sandbox has no host that serves the JNI");
}

Word forwardJni(abi::Context *context, uint32_t operation) {
  return Seat::of(context).owner.options.jni(context, operation);
}

[[gnu::noinline]] Word allocateSlowly(Seat &seat, uint64_t size) {
  return callOut(seat, Place::Machine, [&] { return allocate(seat, {.size = size}); });
}

template <bool kHardened> Word serveAllocate(abi::Context *context, uint32_t /*operation*/) {
  Seat &seat = Seat::of(context);
  const uint64_t size = context->arguments[0].value;
  if (size < kSmallestLargeBlock) [[likely]] {
    HostThread &host = *seat.host;
    host.moveTo(Place::Machine);
    const unsigned sizeClass =
        kHardened ? confine(sizeClassOf(size), kSizeClasses) : sizeClassOf(size);
    const Word block = seat.owner.heap.allocateCached(seat.cache, size, sizeClass);
    host.moveTo(Place::Sandbox);
    if (block.value != 0) [[likely]]
      return block;
  }
  return allocateSlowly(seat, size);
}

template <typename Block> [[gnu::noinline]] Word freeSlowly(Seat &seat, Block block) {
  return callOut(seat, Place::Machine, [&] {
    if constexpr (std::is_same_v<Block, ClaimedBlock>)
      seat.owner.free(seat.cache, block);
    else
      free(seat, block);
    return Word{};
  });
}

template <bool kHardened> Word serveFree(abi::Context *context, uint32_t /*operation*/) {
  Seat &seat = Seat::of(context);
  const Word block = context->arguments[0];
  if (block.value == 0)
    return {};
  HostThread &host = *seat.host;
  Heap &heap = seat.owner.heap;
  host.moveTo(Place::Machine);
  const std::optional<ClaimedBlock> claimed = heap.claim(block);
  if (!claimed) [[unlikely]]
    return freeSlowly(seat, block);
  if (kHardened)
    speculationBarrier();
  if (!heap.freeCached(seat.cache, *claimed)) [[unlikely]]
    return freeSlowly(seat, *claimed);
  host.moveTo(Place::Sandbox);
  return {};
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseOperation(uint32_t operation) {
  throw Fault(FaultKind::Abort, cheri::format("the machine has no operation {}", operation));
}

void setHook(Seat &seat, uint64_t hook, Word function) {
  if (hook >= CHERI_HOOK_COUNT)
    throw Fault(FaultKind::Abort, cheri::format("the machine has no hook {}", hook));
  seat.setHook(static_cast<CheriHook>(confine(hook, CHERI_HOOK_COUNT)),
               seat.owner.code.function(Pointer(function)));
}

Word machineCall(Seat &seat, uint32_t operation) {
  const Word first = seat.argument(0);
  const Word second = seat.argument(1);
  if (operation >= CHERI_MACHINE_CALL_COUNT)
    refuseOperation(operation);
  switch (confine(operation, CHERI_MACHINE_CALL_COUNT)) {
  case CHERI_MACHINE_ALLOCATE_ZEROED:
    return allocate(seat, {.size = first.value, .zeroed = true});
  case CHERI_MACHINE_ALLOCATE_ALIGNED:
    return std::has_single_bit(first.value)
               ? allocate(seat, {.size = second.value, .alignment = first.value})
               : Word{};
  case CHERI_MACHINE_REALLOCATE:
    return reallocate(seat, first, second.value);
  case CHERI_MACHINE_USABLE_SIZE:
    return integer(usableSize(seat, first));
  case CHERI_MACHINE_ABORT:
    throw Fault(FaultKind::Abort, printable(seat.copyString(Pointer(first), kLongestAbortMessage)));
  case CHERI_MACHINE_GET_FLOAT_ENVIRONMENT:
    return integer(seat.host->run->floats.get());
  case CHERI_MACHINE_SET_FLOAT_ENVIRONMENT:
    seat.host->run->setFloats(first.value);
    return {};
  case CHERI_MACHINE_INSPECT:
    return integer(fieldOf(seat, first, second.value));
  case CHERI_MACHINE_NEW_SEALING_KEY:
    return newSealingKey(seat);
  case CHERI_MACHINE_CLEAR_TAG:
    return integer(first.value);
  case CHERI_MACHINE_SET_BOUNDS:
  case CHERI_MACHINE_AND_PERMISSIONS:
  case CHERI_MACHINE_SEAL:
  case CHERI_MACHINE_UNSEAL:
    return derive(seat, static_cast<CheriMachineCall>(operation), first, second);
  case CHERI_MACHINE_NARROW_TO_MEMBER:
    return narrowToMember(seat, first, second.value);
  case CHERI_MACHINE_OUTSIDE_MEMBER:
    throw outsideMember(seat);
  case CHERI_MACHINE_SET_HOOK:
    setHook(seat, first.value, second);
    return {};
  case CHERI_MACHINE_LIST_STREAMS:
    seat.owner.orphans.listStreams({first.value, second.value, seat.argument(2).value});
    return {};
  default:
    refuseOperation(operation);
  }
}

[[gnu::noinline]] Word serveMachineSlowly(Seat &seat, uint32_t operation) {
  return callOut(seat, Place::Machine, [&] { return machineCall(seat, operation); });
}

/// These operations come with every lock, or with every block of some programs. They take no lock
/// and leave nothing half done, so they stay in the sandbox's modes, and a stop waits for its
/// signal.
Word serveMachine(abi::Context *context, uint32_t operation) {
  Seat &seat = Seat::of(context);
  seat.noteEpoch();
  if (operation == CHERI_MACHINE_HOLD_LOCK) {
    if (seat.resident->locks.hold({context->arguments[0].value, seat.argument(1)}))
      ++seat.host->run->locksTaken;
    return {};
  }
  if (operation == CHERI_MACHINE_DROP_LOCK) {
    uint32_t &taken = seat.host->run->locksTaken;
    if (seat.resident->locks.drop(context->arguments[0].value, taken))
      --taken;
    return {};
  }
  if (operation == CHERI_MACHINE_COUNT_LOCKS) {
    seat.resident->locks.countUnnamed(context->arguments[0].value);
    return {};
  }
  if (operation == CHERI_MACHINE_USABLE_SIZE)
    if (const std::optional<uint64_t> size = seat.owner.heap.sizeOf(context->arguments[0]))
      return integer(*size);
  return serveMachineSlowly(seat, operation);
}

void raiseFault(abi::Context *context, uint32_t site, uint64_t address, Tag tag, uint64_t size) {
  Seat &seat = Seat::of(context);
  Run &run = *seat.host->run;
  seat.host->moveTo(Place::Host);
  // Not throwing saves most of a fault's time, and of the stack that is left after an overflow.
  run.guard([&] {
    run.end().fault = failedCheck(seat, site, {address, tag}, size);
    run.end().location = seat.owner.code.layout.sites.data[site].location;
    run.recordFrames();
    return Word{};
  });
  run.abandon();
}

/// For helpers that compiled code does not count as calls out.
template <typename Body> Word inMachine(Seat &seat, const Body &body) {
  seat.host->moveTo(Place::Machine);
  const Word result = seat.host->run->guard(body);
  seat.host->run->enterSandbox();
  return result;
}

Tag serveLookUp(abi::Context *context, uint64_t address, Tag hint) {
  if (address < kLowestAddress)
    return hint;
  Seat &seat = Seat::of(context);
  return inMachine(seat, [&] { return Word{address, cast(seat, address, hint)}; }).tag;
}

void emptyLocals(abi::Context *context, uint64_t from, uint64_t to) {
  Seat &seat = Seat::of(context);
  inMachine(seat, [&] {
    seat.emptyLocals(from, to);
    return Word{};
  });
}

[[gnu::noinline]] void copyTagsOutsideRegion(Seat &seat, uint64_t to, uint64_t from,
                                             uint64_t size) {
  inMachine(seat, [&] {
    copyTagsWithAnnex(seat, to, from, size);
    return Word{};
  });
}

template <bool kHardened>
void serveCopyTags(abi::Context *context, uint64_t to, uint64_t from, uint64_t size) {
  // It relies on the caller's checks.
  if (kHardened)
    speculationBarrier();
  Seat &seat = Seat::of(context);
  // The region is aligned to its size, so all of it agrees with the data in the bits above that.
  if (((to ^ context->data) | (from ^ context->data)) > (context->tagMask | 7)) [[unlikely]]
    return copyTagsOutsideRegion(seat, to, from, size);
  copyTags(seat, to, from, size);
}

/// Compiled code may have live vectors of any width. The paths on which these two return call
/// nothing in the C library that would touch the upper halves.
[[clang::preserve_all]] const Tag *serveFindInAnnex(abi::Context *context, uint64_t address) {
  const Annex *annex =
      Seat::of(context).owner.space.annexes().find(address, abi::kRegionMargin / 2);
  return annex != nullptr ? &annex->shadow.tags()[address] : at<Tag>(addressOf(context->shadow));
}

[[clang::preserve_all]] void serveStoreInAnnex(abi::Context *context, uint64_t address,
                                               const Tag *tags, uint64_t count) {
  Seat &seat = Seat::of(context);
  inMachine(seat, [&] {
    for (uint64_t index = 0; index < count; ++index)
      storeTagInAnnex(seat.owner, address + index * sizeof(uint64_t), tags[index]);
    return Word{};
  });
}

/// Keeps whatever the host worked out on a mispredicted path from reaching sandboxed code.
template <auto kFunction, typename... Arguments> auto thenBarrier(Arguments... arguments) {
  const auto result = kFunction(arguments...);
  speculationBarrier();
  return result;
}

template <bool kHardened, auto kFunction> constexpr decltype(kFunction) returning() {
  if constexpr (kHardened)
    return thenBarrier<kFunction>;
  else
    return kFunction;
}

/// A class has barriers or not by the functions that it calls: a test could be mispredicted too.
template <bool kHardened> void install(abi::Context &context, abi::Service jni) {
  auto &services = context.services;
  context.fault = raiseFault;
  context.copyTags = serveCopyTags<kHardened>;
  context.emptyLocals = emptyLocals;
  context.lookUp = returning<kHardened, serveLookUp>();
  services[CHERI_SERVICE_ALLOCATE] = returning<kHardened, serveAllocate<kHardened>>();
  services[CHERI_SERVICE_FREE] = serveFree<kHardened>;
  services[CHERI_SERVICE_MACHINE] = returning<kHardened, serveMachine>();
  services[CHERI_SERVICE_GATE] = returning<kHardened, serveGate>();
  if (jni == nullptr)
    services[CHERI_SERVICE_JNI] = Thread::serve<refuseJni>;
  else
    services[CHERI_SERVICE_JNI] = kHardened ? returning<true, forwardJni>() : jni;
}

} // namespace

void installFunctions(abi::Context &context, const abi::Class &layout, abi::Service jni) {
  *at<abi::TagContext>(addressOf(&context) + abi::kTagContextOffset) = {
      serveFindInAnnex, serveStoreInAnnex,
      addressOf(context.shadow) / sizeof(Tag) -
          alignDown(context.data, context.tagMask + sizeof(uint64_t)) / sizeof(uint64_t)};
  if (layout.resistsSpeculation != 0)
    install<true>(context, jni);
  else
    install<false>(context, jni);
}

} // namespace cheri
