#include "entry/context_functions.h"

#include <bit>

#include "cheri/format.h"
#include "entry/allocation.h"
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
template <typename Body> Word callOut(Seat &thread, Place place, const Body &body) {
  HostThread &host = *thread.host;
  Run &run = *host.run;
  host.moveTo(place);
  run.floats.leaveSandbox();
  const Word result = run.guard(body);
  run.enterSandbox();
  return result;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseGate() {
  throw Fault(FaultKind::Abort, "this sandbox has no system calls");
}

Word serveGate(abi::Context *context, uint32_t operation) {
  Seat &thread = Seat::of(context);
  return callOut(thread, Place::Gate, [&] {
    const Service gate = thread.owner.options.gate;
    if (gate == nullptr)
      refuseGate();
    thread.noteEpoch();
    return gate(thread, operation);
  });
}

Word refuseJni(Thread & /*thread*/, uint32_t /*operation*/) {
  throw Fault(FaultKind::Abort, "this sandbox has no JVM to call");
}

Word forwardJni(abi::Context *context, uint32_t operation) {
  return Seat::of(context).owner.options.jni(context, operation);
}

[[gnu::noinline]] Word allocateSlowly(Seat &thread, uint64_t size) {
  return callOut(thread, Place::Machine, [&] { return allocate(thread, {.size = size}); });
}

template <bool kHardened> Word serveAllocate(abi::Context *context, uint32_t /*operation*/) {
  Seat &thread = Seat::of(context);
  const uint64_t size = context->arguments[0].value;
  if (size < kSmallestLargeBlock) [[likely]] {
    HostThread &host = *thread.host;
    host.moveTo(Place::Machine);
    const unsigned sizeClass =
        kHardened ? confine(sizeClassOf(size), kSizeClasses) : sizeClassOf(size);
    const Word block = thread.owner.heap.allocateCached(thread.cache, size, sizeClass);
    host.moveTo(Place::Sandbox);
    if (block.value != 0) [[likely]]
      return block;
  }
  return allocateSlowly(thread, size);
}

template <typename Block> [[gnu::noinline]] Word freeSlowly(Seat &thread, Block block) {
  return callOut(thread, Place::Machine, [&] {
    if constexpr (std::is_same_v<Block, ClaimedBlock>)
      thread.owner.free(thread.cache, block);
    else
      free(thread, block);
    return Word{};
  });
}

template <bool kHardened> Word serveFree(abi::Context *context, uint32_t /*operation*/) {
  Seat &thread = Seat::of(context);
  const Word block = context->arguments[0];
  if (block.value == 0)
    return {};
  HostThread &host = *thread.host;
  Heap &heap = thread.owner.heap;
  host.moveTo(Place::Machine);
  const std::optional<ClaimedBlock> claimed = heap.claim(block);
  if (!claimed) [[unlikely]]
    return freeSlowly(thread, block);
  if (kHardened)
    speculationBarrier();
  if (!heap.freeCached(thread.cache, *claimed)) [[unlikely]]
    return freeSlowly(thread, *claimed);
  host.moveTo(Place::Sandbox);
  return {};
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseOperation(uint32_t operation) {
  throw Fault(FaultKind::Abort, cheri::format("the machine has no operation {}", operation));
}

void setHook(Seat &thread, uint64_t hook, Word function) {
  SandboxState &sandbox = thread.owner;
  if (hook >= CHERI_HOOK_COUNT)
    throw Fault(FaultKind::Abort, cheri::format("the machine has no hook {}", hook));
  poke(sandbox.hooks[confine(hook, CHERI_HOOK_COUNT)], &sandbox.code.function(Pointer(function)));
  if (hook == CHERI_HOOK_THREAD_EXIT && !std::exchange(thread.resident->awaitsExit, true))
    thread.host->awaitExit(sandbox.weak_from_this());
}

Word machineCall(Seat &thread, uint32_t operation) {
  const Word first = thread.argument(0);
  const Word second = thread.argument(1);
  if (operation >= CHERI_MACHINE_CALL_COUNT)
    refuseOperation(operation);
  switch (confine(operation, CHERI_MACHINE_CALL_COUNT)) {
  case CHERI_MACHINE_ALLOCATE_ZEROED:
    return allocate(thread, {.size = first.value, .zeroed = true});
  case CHERI_MACHINE_ALLOCATE_ALIGNED:
    return std::has_single_bit(first.value)
               ? allocate(thread, {.size = second.value, .alignment = first.value})
               : Word{};
  case CHERI_MACHINE_REALLOCATE:
    return reallocate(thread, first, second.value);
  case CHERI_MACHINE_USABLE_SIZE:
    return integer(usableSize(thread, first));
  case CHERI_MACHINE_ABORT:
    throw Fault(FaultKind::Abort,
                printable(thread.copyString(Pointer(first), kLongestAbortMessage)));
  case CHERI_MACHINE_GET_FLOAT_ENVIRONMENT:
    return integer(thread.host->run->floats.get());
  case CHERI_MACHINE_SET_FLOAT_ENVIRONMENT:
    thread.host->run->floats.set(first.value);
    return {};
  case CHERI_MACHINE_INSPECT:
    return integer(fieldOf(thread, first, second.value));
  case CHERI_MACHINE_NEW_SEALING_KEY:
    return newSealingKey(thread);
  case CHERI_MACHINE_CLEAR_TAG:
    return integer(first.value);
  case CHERI_MACHINE_SET_BOUNDS:
  case CHERI_MACHINE_AND_PERMISSIONS:
  case CHERI_MACHINE_SEAL:
  case CHERI_MACHINE_UNSEAL:
    return derive(thread, static_cast<CheriMachineCall>(operation), first, second);
  case CHERI_MACHINE_NARROW_TO_MEMBER:
    return narrowToMember(thread, first, second.value);
  case CHERI_MACHINE_OUTSIDE_MEMBER:
    throw outsideMember(thread);
  case CHERI_MACHINE_SET_HOOK:
    setHook(thread, first.value, second);
    return {};
  case CHERI_MACHINE_LIST_STREAMS:
    thread.owner.orphans.listStreams({first.value, second.value, thread.argument(2).value});
    return {};
  default:
    refuseOperation(operation);
  }
}

[[gnu::noinline]] Word serveMachineSlowly(Seat &thread, uint32_t operation) {
  return callOut(thread, Place::Machine, [&] { return machineCall(thread, operation); });
}

/// These operations come with every lock, or with every block of some programs. They take no lock
/// and leave nothing half done, so they stay in the sandbox's modes, and a stop waits for its
/// signal.
Word serveMachine(abi::Context *context, uint32_t operation) {
  Seat &thread = Seat::of(context);
  thread.noteEpoch();
  if (operation == CHERI_MACHINE_HOLD_LOCK) {
    if (thread.resident->locks.hold({context->arguments[0].value, thread.argument(1)}))
      ++thread.host->run->locksTaken;
    return {};
  }
  if (operation == CHERI_MACHINE_DROP_LOCK) {
    uint32_t &taken = thread.host->run->locksTaken;
    if (thread.resident->locks.drop(context->arguments[0].value, taken))
      --taken;
    return {};
  }
  if (operation == CHERI_MACHINE_COUNT_LOCKS) {
    thread.resident->locks.countUnnamed(context->arguments[0].value);
    return {};
  }
  if (operation == CHERI_MACHINE_USABLE_SIZE)
    if (const std::optional<uint64_t> size = thread.owner.heap.sizeOf(context->arguments[0]))
      return integer(*size);
  return serveMachineSlowly(thread, operation);
}

void raiseFault(abi::Context *context, uint32_t site, uint64_t address, Tag tag, uint64_t size) {
  Seat &thread = Seat::of(context);
  Run &run = *thread.host->run;
  thread.host->moveTo(Place::Host);
  // Not throwing saves most of a fault's time, and of the stack that is left after an overflow.
  run.guard([&] {
    run.end().fault = failedCheck(thread, site, {address, tag}, size);
    run.end().location = thread.owner.code.layout.sites.data[site].location;
    run.recordFrames();
    return Word{};
  });
  run.abandon();
}

/// For helpers that compiled code does not count as calls out.
template <typename Body> Word inMachine(Seat &thread, const Body &body) {
  thread.host->moveTo(Place::Machine);
  const Word result = thread.host->run->guard(body);
  thread.host->run->enterSandbox();
  return result;
}

Tag serveLookUp(abi::Context *context, uint64_t address, Tag hint) {
  if (address < kLowestAddress)
    return hint;
  Seat &thread = Seat::of(context);
  return inMachine(thread, [&] { return Word{address, cast(thread, address, hint)}; }).tag;
}

void emptyLocals(abi::Context *context, uint64_t from, uint64_t to) {
  Seat &thread = Seat::of(context);
  inMachine(thread, [&] {
    thread.emptyLocals(from, to);
    return Word{};
  });
}

template <bool kHardened>
void serveCopyTags(abi::Context *context, uint64_t to, uint64_t from, uint64_t size) {
  // It relies on the caller's checks.
  if (kHardened)
    speculationBarrier();
  copyTags(Seat::of(context), to, from, size);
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
  if (layout.resistsSpeculation != 0)
    install<true>(context, jni);
  else
    install<false>(context, jni);
}

} // namespace cheri
