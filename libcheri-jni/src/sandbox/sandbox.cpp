// Making sandboxes, and finding room for the threads that enter them.
#include <algorithm>
#include <cstring>
#include <new>

#include "capability/stale_addresses.h"
#include "platform/store_bypass.h"
#include "sandbox/sandbox_state.h"
#include "sandbox/snapshot.h"

namespace cheri {
namespace {

constexpr uint64_t kLargestStack = uint64_t{1} << 30;

SandboxOptions normalised(SandboxOptions options) {
  options.memory = std::min(options.memory, SandboxOptions::kMostMemory);
  for (uint64_t *stack : {&options.firstStack, &options.otherStacks})
    *stack = alignUp(std::clamp(*stack, kPage, kLargestStack), kPage);
  return options;
}

uint64_t alignmentOf(const abi::Image &image) {
  return std::max<uint64_t>(image.alignment, abi::kLocalAlignment);
}

/// With room to align it, and a gap after it.
uint64_t roomFor(const abi::Image &image) { return image.size + alignmentOf(image) + 16; }

/// Half as much again as the quota allows for fragmentation and for withheld addresses.
uint64_t regionBytes(const abi::Class &layout, const SandboxOptions &options) {
  const uint64_t fixed = options.firstStack + roomFor(layout.data) + roomFor(layout.threadLocals);
  if (fixed > SandboxOptions::kMostMemory / 2)
    throw Exhausted(std::string(layout.name) + " has more static data than a sandbox can hold");
  return std::max(fixed + options.memory / 2 * 3 + 4 * kPage, 8 * options.firstStack);
}

/// The top of the first stack shares a page with the start of the data.
uint64_t dataAddress(const AddressSpace &space, const abi::Class &layout, uint64_t stack) {
  return alignUp(space.firstUsable() + abi::kRegionMargin + stack + kPage / 2,
                 alignmentOf(layout.data));
}

template <typename T> T require(std::optional<T> value) {
  if (!value)
    throw Exhausted("too many threads in one sandbox: raise its memory limit");
  return *value;
}

uint64_t takePages(Heap &heap, uint64_t size, Use use, uint64_t charge, Tag tag) {
  const Span *span = heap.takeSpan(size, use, charge, tag);
  return require(span != nullptr ? std::optional(span->base) : std::nullopt);
}

Descriptor describe(const abi::Object &object, uint64_t image, uint64_t tagMask) {
  const bool shared = object.storage == abi::Storage::SharedConstant;
  const uint64_t base = shared ? object.place : image + object.place;
  const uint64_t end = base + object.size;
  return {base, end, object.storage == abi::Storage::Variable ? end : 0, shared ? 0 : tagMask};
}

} // namespace

SandboxState::SandboxState(std::shared_ptr<SandboxClass> sandboxClass, const SandboxOptions &wanted)
    : options(normalised(wanted)), code(static_cast<ClassState &>(*sandboxClass)),
      ground(std::make_shared<Ground>(std::move(sandboxClass), regionBytes(code.layout, options),
                                      options.firstStack)),
      space(ground->space), shadow(space.shadow(), space.tagMask()),
      data(dataAddress(space, code.layout, options.firstStack)),
      firstThreadLocals(
          alignUp(data + code.layout.data.size + 1, alignmentOf(code.layout.threadLocals))),
      dataEnd(alignUp(firstThreadLocals + code.layout.threadLocals.size + 1, 16)),
      quota(options.memory),
      heap(space, alignUp(dataEnd, kPage), {code.objectTags.end, space.regionTags().end}, quota),
      shared(space, quota), mappings(heap, space, quota, code.layout.formatVersion) {
  for (size_t index = 0; const abi::Object &object : items(code.layout.objects))
    fill(space.table()[code.objectTags[index++]], describe(object, data, space.tagMask()));
  load(code.layout.data, data);
  firstResident.threadLocals = firstThreadLocals;
  firstResident.firstTag =
      require(heap.state().descriptors.takeRun(code.layout.threadLocalObjects.size));
  loadThreadLocals(firstResident);
  addSeat();
}

SandboxState::~SandboxState() {
  {
    const std::lock_guard guard(code.mutex);
    code.live.erase(this);
    code.callsOfTheDead += calls();
  }
  // One that was superseded may have grown since.
  stale::add(data, heap.state().pages.top());
  shared.destroyAll();
  laterResidents.clear();
  firstResident.attachments = {};
  attach(Layer::Helper, nullptr);
  attach(Layer::Host, nullptr);
  attach(Layer::Gate, nullptr);
  for (Seat *seat = seats; seat != nullptr;)
    std::destroy_at(std::exchange(seat, seat->next));
  delete reason_.load();
}

void SandboxState::load(const abi::Image &image, uint64_t address) const {
  std::ranges::copy(items(image.bytes), at(address));
  for (const abi::Relocation &relocation : items(image.relocations)) {
    uint64_t value = relocation.addend;
    if (code.functionTags.contains(relocation.tag))
      value +=
          addressOf(code.layout.functions.data[code.functionTags.indexOf(relocation.tag)].code);
    else if (code.objectTags.contains(relocation.tag))
      value += space.table()[relocation.tag].base;
    std::memcpy(at(address + relocation.offset), &value, sizeof(value));
    poke(shadow[address + relocation.offset], relocation.tag);
  }
}

void SandboxState::loadThreadLocals(const Resident &resident) const {
  load(code.layout.threadLocals, resident.threadLocals);
  const uint64_t tagMask = labelled(space.tagMask(), label::kThreadLocal);
  for (Tag tag = resident.firstTag; const abi::Object &each : items(code.layout.threadLocalObjects))
    fill(space.table()[std::exchange(tag, tag + kTagStride)],
         describe(each, resident.threadLocals, tagMask));
}

Seat &SandboxState::addSeat() {
  const bool first = seats == nullptr;
  if (!first)
    heap.share();
  const uint64_t size = first ? options.firstStack : options.otherStacks;
  auto guard = heap.lock();
  const Tag tag = first
                      ? space.firstStackTags().first
                      : require(heap.state().descriptors.takeForStack(size / abi::kLocalAlignment));
  guard.unlock();
  const uint64_t limit =
      first ? data - abi::kLocalAlignment - size : takePages(heap, size + kPage, Use::Stack, 0, 0);
  const uint64_t view = first ? space.firstView() : space.addView();
  const uint32_t number = first ? 0 : seats.load()->number + 1;
  std::unique_ptr<Tripwires> tripwires;
  if (!first) {
    shared.moveTo(space.wholeTable());
    if (Seat &only = *seats; only.tripwires == nullptr)
      only.tripwires = new Tripwires(space, only.table(), 0, pinReaders);
    tripwires =
        std::make_unique<Tripwires>(space, Table(at(view + abi::kTableOffset)), number, pinReaders);
  }
  auto *context = new (at(view)) abi::Context{};
  auto *seat =
      new (at(view + Seat::kOffset)) Seat(*this, *context, {limit, limit + size, tag}, number);
  seat->tripwires = tripwires.release();
  seat->privateSeals.placeIn(space);
  shared.add(*seat);
  seat->next = seats;
  seats = seat;
  if (!first)
    resettable = false;
  return *seat;
}

void SandboxState::addResident() {
  const abi::Image &image = code.layout.threadLocals;
  auto guard = heap.lock();
  const Tag tag = require(heap.state().descriptors.takeRun(code.layout.threadLocalObjects.size));
  guard.unlock();
  // Like a stack, they are not charged: a full heap must not keep out the thread that would free
  // it.
  const uint64_t base = takePages(heap, alignUp(roomFor(image), kPage), Use::ThreadLocals, 0, tag);
  Resident &resident = laterResidents.emplace_back();
  resident.threadLocals = alignUp(base, alignmentOf(image));
  resident.firstTag = tag;
  loadThreadLocals(resident);
}

Resident &SandboxState::residentFor(const HostThread &host, Resident::Attachments &stale) {
  auto found = residents.find(&host);
  if (found == residents.end()) {
    const bool first = residents.empty() && saved == nullptr;
    if (!first)
      addResident();
    found = residents.emplace(&host, first ? &firstResident : &laterResidents.back()).first;
    found->second->hostId = host.id;
  }
  Resident &resident = *found->second;
  if (resident.hostId != host.id) {
    // The thread that had them has ended.
    const uint64_t size = code.layout.threadLocals.size;
    discard(resident.threadLocals, size);
    shadow.clear(resident.threadLocals, size);
    loadThreadLocals(resident);
    resident.hostId = host.id;
    resident.started = false;
    resident.awaitsExit = false;
    resident.locks.clear();
    stale = std::move(resident.attachments);
  }
  return resident;
}

Seat &SandboxState::admit(HostThread &host) {
  if (code.layout.resistsSpeculation != 0 && !host.forbidsStoreBypass) {
    forbidStoreBypass(code.name());
    host.forbidsStoreBypass = true;
  }
  // Those of a thread that has ended are destroyed after the lock is released.
  Resident::Attachments stale;
  const std::lock_guard guard(entryMutex);
  const auto take = [&](Seat &seat) { return seat.occupancy.take(Activity::Idle, host); };
  Seat *chosen = nullptr;
  for (const bool anyones : {false, true})
    for (Seat *each = seats; each != nullptr && chosen == nullptr; each = each->next)
      if ((anyones || each->hostId == host.id) && take(*each))
        chosen = each;
  if (chosen == nullptr)
    take(*(chosen = &addSeat()));
  try {
    const bool inherits = saved != nullptr && chosen->next == nullptr;
    Resident &resident = inherits ? *saved->resident : residentFor(host, stale);
    chosen->bind(host, resident);
  } catch (...) {
    chosen->occupancy.restore(Activity::Idle);
    throw;
  }
  hintFor(host) = chosen;
  return *chosen;
}

uint64_t SandboxState::calls() const {
  uint64_t total = 0;
  for (const Seat *seat = seats; seat != nullptr; seat = seat->next)
    total += peek(seat->visitsEnded);
  return total;
}

std::shared_ptr<Sandbox> Sandbox::create(std::shared_ptr<SandboxClass> sandboxClass,
                                         const SandboxOptions &options) {
  auto sandbox = std::make_shared<SandboxState>(std::move(sandboxClass), options);
  const std::lock_guard guard(sandbox->code.mutex);
  sandbox->code.live.insert(sandbox.get());
  ++sandbox->code.created;
  return sandbox;
}

SandboxClass &Sandbox::sandboxClass() const { return stateOf(*this).code; }
const SandboxOptions &Sandbox::options() const { return stateOf(*this).options; }

bool Sandbox::mapsFileForWriting() { return stateOf(*this).mappings.anyWritesFile(); }

bool Sandbox::hasIssued(uint64_t number) const {
  const SandboxState &self = stateOf(*this);
  return self.uses(number) ||
         (number >> kSealPrefixShift == kSharedSealPrefix && !self.shared.isForeign(number));
}

const abi::Function *Sandbox::hook(CheriHook hook) const {
  return peek(stateOf(*this).hooks[hook]);
}

bool Sandbox::charge(uint64_t bytes) { return stateOf(*this).quota.charge(bytes); }
void Sandbox::refund(uint64_t bytes) { stateOf(*this).quota.refund(bytes); }
uint64_t Sandbox::memoryCharged() const { return stateOf(*this).quota.used(); }

} // namespace cheri
