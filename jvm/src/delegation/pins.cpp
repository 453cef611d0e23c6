#include "delegation/pins.h"

#include <algorithm>
#include <ranges>

#include "delegation/call.h"
#include "delegation/reference.h"
#include "sandboxes/errands.h"

namespace cheri::jvm {
namespace {

/// Searching and suspending take time in proportion to the number of pins.
constexpr uint32_t kMostPins = 1024;

[[gnu::cold, gnu::noinline]] void *pinOutside(Call &call, jarray array) {
  return call.thread().outside(
      [&] { return call.env()->GetPrimitiveArrayCritical(array, nullptr); });
}

/// While a collection is due, the JVM makes this wait for the pins of every other thread.
[[gnu::always_inline]] inline std::byte *pinArray(Call &call, jobject handle) {
  auto *array = static_cast<jarray>(handle);
  if (call.thread().mayHoldUpPins()) [[unlikely]]
    return static_cast<std::byte *>(pinOutside(call, array));
  return static_cast<std::byte *>(call.env()->GetPrimitiveArrayCritical(array, nullptr));
}

[[noreturn, gnu::cold, gnu::noinline]] void refusePin() {
  throw Exhausted("the JVM could not pin an array");
}

[[gnu::always_inline]] inline bool suitsArrayItself(const Call &call, Kind kind) {
  // In the array itself, a boolean could be given a value that is neither true nor false.
  return kind != Kind::Boolean && !call.instance().copiesArrays &&
         call.loaded().criticals == LoadedClass::Criticals::InPlace;
}

[[gnu::cold, gnu::noinline]] void prepareCriticals(Call &call) {
  using enum LoadedClass::Criticals;
  const bool stopsCollector = java.pinning == Pinning::StopsCollector;
  call.inJava([&] {
    if (stopsCollector && java.securityManager.field != nullptr)
      startAnswering();
    const LoadedClass::Criticals chosen =
        stopsCollector && hasSecurityManager(call.env()) ? Copied : InPlace;
    const std::scoped_lock noneAttaching(call.loaded().attaching);
    LoadedClass::Criticals expected = NoneYet;
    call.loaded().criticals.compare_exchange_strong(expected, chosen);
  });
}

} // namespace

void PinStack::grow() {
  constexpr size_t kFirstPlaces = 4;
  const size_t used = places_.size();
  places_.resize(std::max(kFirstPlaces, 2 * used));
  next_ = &places_[used];
}

Call &Pins::call() { return static_cast<Call &>(*this); }
PinStack &Pins::all() { return call().stack().pins; }

bool Pins::copies(Kind kind) {
  if (call().loaded().criticals == LoadedClass::Criticals::NoneYet)
    prepareCriticals(call());
  return !suitsArrayItself(call(), kind);
}

inline void Pins::pinInPlace(Pin &pin) {
  pin.elements = pinArray(call(), pin.array);
  if (pin.elements == nullptr) [[unlikely]]
    refusePin();
  pin.isPinned = true;
}

inline void Pins::delegate(Pin &pin) {
  pin.capability = call().thread().delegatePrivate({pin.elements, pin.shape.bytes()},
                                                   Access::ReadWrite, "Java array");
}

Pin &Pins::acquire(Reference &array, ArrayShape shape) {
  if (count_ == kMostPins) [[unlikely]]
    makeRoom();
  const bool isCopied = !suitsArrayItself(call(), shape.kind) && copies(shape.kind);
  Pin &pin = all().push(array.get(), shape);
  ++count_;
  try {
    if (array.isTransient()) [[unlikely]]
      ownArray(pin);
    if (isCopied) [[unlikely]]
      fillCopy(pin);
    else
      pinInPlace(pin);
    delegate(pin);
    return pin;
  } catch (...) {
    remove(pin);
    throw;
  }
}

void Pins::makeRoom() {
  for (uint32_t index = count_; index-- > 0;)
    if (Pin &pin = own()[index]; pin.isCommitted)
      end(pin);
  if (count_ == kMostPins)
    throw Exhausted(cheri::format("a call cannot hold more than {} critical arrays", kMostPins));
}

Pointer Pins::acquireElements(Reference &array, ArrayShape shape) {
  constexpr uint32_t kMostSearched = 16;
  if (count_ >= kMostSearched || std::ranges::any_of(own(), [&](const Pin &pin) {
        return call().env()->IsSameObject(pin.array, array.get());
      }))
    return {};
  Pin &pin = acquire(array, shape);
  pin.isElements = true;
  return pin.capability;
}

bool Pins::holdsElements(Pointer elements) {
  return std::ranges::any_of(
      own(), [&](const Pin &pin) { return pin.isElements && pin.capability.isExactly(elements); });
}

void Pins::displaceElements(jobject array) {
  for (Pin &pin : own()) {
    if (pin.isElements && pin.displaced == nullptr &&
        call().env()->IsSameObject(pin.array, array)) {
      pin.displaced = std::make_unique<ChargedMemory>(call().thread(), pin.shape.bytes());
      readRegion(call().env(), array, pin.shape.kind, 0, pin.displaced->bytes());
    }
  }
}

const StandIn *Pins::mirror(Pointer capability) {
  const std::span pins = own();
  const auto pin = std::ranges::find_if(
      pins, [&](const Pin &each) { return each.capability.isExactly(capability); });
  if (pin == pins.end())
    return nullptr;
  if (pin->mirror == nullptr)
    pin->mirror = pin->copy != nullptr ? pin->copy
                                       : std::make_shared<StandIn>(call().env(), call().thread(),
                                                                   pin->array, pin->shape);
  // This library goes to Java inside its critical regions, where its arrays could move.
  if (java.pinning == Pinning::StopsCollector)
    call().loaded().criticals = LoadedClass::Criticals::Copied;
  return pin->mirror.get();
}

Pointer Pins::mirrored(const void *address) {
  for (const Pin &pin : own()) {
    if (pin.mirror == nullptr)
      continue;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) -
                             reinterpret_cast<uintptr_t>(pin.mirror->bytes().data());
    if (offset < pin.shape.bytes())
      return pin.capability + offset;
  }
  return {};
}

void Pins::synchronise(const Pin &pin) {
  if (pin.mirror != nullptr) [[unlikely]]
    pin.mirror->synchronise(call().env(), call().thread(), pin.array);
}

void Pins::ownArray(Pin &pin) {
  Global owned = Global::strong(call().env(), pin.array);
  if (!owned)
    throw Exhausted("the JVM has no room for another global reference");
  pin.array = owned.get();
  pin.owned = std::move(owned);
}

void Pins::ownArrays(jobject handle) {
  for (Pin &pin : own())
    if (!pin.owned && (handle == nullptr || pin.array == handle))
      ownArray(pin);
}

void Pins::fillCopy(Pin &pin) {
  for (const Pin &other : own())
    if (other.copy != nullptr && call().env()->IsSameObject(other.array, pin.array))
      pin.copy = other.copy;
  if (pin.copy == nullptr)
    pin.copy = std::make_shared<StandIn>(call().env(), call().thread(), pin.array, pin.shape);
  pin.elements = pin.copy->bytes().data();
}

Pins::Match Pins::release(jobject array, Pointer elements, jint mode) {
  // Nearly every release is of the latest pin, in the array itself, with nothing to write back.
  if (count_ != 0) [[likely]] {
    Pin &latest = all().top();
    if (latest.array == array && latest.capability.isExactly(elements) && latest.isPlain() &&
        mode != JNI_COMMIT) [[likely]] {
      call().thread().revokePrivate(latest.capability);
      call().env()->ReleasePrimitiveArrayCritical(static_cast<jarray>(array), latest.elements, 0);
      all().popPlain();
      --count_;
      return Match::Exact;
    }
  }
  return findAndRelease(array, elements, mode);
}

Pins::Match Pins::findAndRelease(jobject array, Pointer elements, jint mode) {
  const auto latestFirst = std::views::reverse(own());
  const auto isOfArray = [&](const Pin &pin) {
    return pin.array == array || call().env()->IsSameObject(pin.array, array);
  };
  Match match = Match::Exact;
  auto found = std::ranges::find_if(latestFirst, [&](const Pin &pin) {
    return pin.capability.isExactly(elements) && isOfArray(pin);
  });
  if (found == latestFirst.end()) {
    found = std::ranges::find_if(latestFirst, isOfArray);
    if (found == latestFirst.end())
      return Match::None;
    if (found->capability.address() != elements.address())
      match = Match::ArrayOnly;
  }

  Pin &pin = *found;
  // HotSpot gives a critical array itself, so no mode undoes a store.
  if (mode != JNI_ABORT || !pin.isElements)
    commit(pin);
  if (mode == JNI_COMMIT)
    pin.isCommitted = true;
  else
    end(pin);
  return match;
}

void Pins::end(Pin &pin) {
  if (!pin.isLost)
    call().thread().revokePrivate(pin.capability);
  remove(pin);
}

void Pins::remove(Pin &pin) {
  unpin(pin);
  if (&pin != &all().top())
    std::move(&pin + 1, &all().top() + 1, &pin);
  all().pop();
  --count_;
}

void Pins::commit(const Pin &pin) {
  synchronise(pin);
  if (pin.copy != nullptr)
    pin.copy->writeBack(call().env(), call().thread(), pin.array);
  else if (pin.displaced != nullptr)
    writeRegion(call().env(), call().thread(), pin.array, pin.shape.kind, 0,
                pin.displaced->bytes());
  else if (pin.shape.kind == Kind::Long && pin.isPinned)
    exposeLongs(call().thread(), {pin.elements, pin.shape.bytes()});
}

void Pins::releaseAll(bool commit) {
  while (count_ != 0) {
    if (commit && !all().top().isElements)
      this->commit(all().top());
    remove(all().top());
  }
}

void Pins::revokeAll() {
  for (const Pin &pin : own())
    if (!pin.isLost)
      call().thread().revokePrivate(pin.capability);
}

void Pins::unpin(Pin &pin) {
  if (std::exchange(pin.isPinned, false))
    call().env()->ReleasePrimitiveArrayCritical(static_cast<jarray>(pin.array), pin.elements, 0);
}

void Pins::unpinAll() {
  for (const Pin &pin : own())
    synchronise(pin);
  if (java.pinning != Pinning::StopsCollector)
    return;
  for (Pin &pin : own()) {
    if (pin.isPinned) {
      call().thread().suspendPrivate(pin.capability);
      unpin(pin);
    }
  }
}

void Pins::repinAll() {
  JNIEnv *env = call().env();
  for (Pin &pin : own()) {
    synchronise(pin);
    if (pin.isPinned || pin.isLost || pin.copy != nullptr)
      continue;
    std::byte *elements = pinArray(call(), pin.array);
    if (elements == pin.elements) {
      pin.isPinned = true;
      call().thread().resumePrivate(pin.capability);
      continue;
    }
    if (elements != nullptr)
      env->ReleasePrimitiveArrayCritical(static_cast<jarray>(pin.array), elements, JNI_ABORT);
    pin.isLost = true;
    call().thread().revokePrivate(pin.capability,
                                  "the array moved while the sandbox called Java inside a critical "
                                  "region; release it first, or set arrays = copy in the policy");
  }
}

} // namespace cheri::jvm
