// Direct buffers, in both directions.
#include <cstdlib>

#include "delegation/cleaners.h"
#include "delegation/segments.h"
#include "host/collector.h"
#include "host/hotspot.h"
#include "host/kept_resources.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

/// The JNI has no function to release a direct buffer, so the revoker or its cleaner ends this.
///
/// A buffer with a cleaner is left to the collector, and only its memory is held. So the JVM's own
/// shortage of direct memory is what makes the sandbox give back the dead ones.
class DelegatedBuffer final : public Lendable {
public:
  /// Runs Java.
  DelegatedBuffer(Call &call, jobject buffer, std::span<std::byte> memory)
      : Lendable(call.instance(), memory.size()), hold_(holdBuffer(call.env(), buffer, memory)),
        buffer_(hold_ != nullptr ? Anchor::Kept(Global::weak(call.env(), buffer))
                                 : call.loaded().anchor().keep(call.env(), buffer)),
        address_(memory.data()) {}

  ~DelegatedBuffer() override {
    const std::scoped_lock lock(instance().buffersMutex);
    const auto found = instance().buffers.find(address_);
    if (found != instance().buffers.end() && found->second.delegation == this)
      instance().buffers.erase(found);
  }

  [[nodiscard]] jobject buffer() const { return buffer_.get(); }
  [[nodiscard]] const BufferHold *hold() const { return hold_.get(); }

  /// The memory goes only when Java frees it, after which correct code cannot be using it.
  void hollow(bool /*wasLeaked*/) noexcept override {
    if (hold_ != nullptr)
      hold_->hollow();
  }

  [[nodiscard]] Keeper lend(JNIEnv *env, std::span<std::byte> /*part*/) const override {
    if (hold_ != nullptr)
      return hold_->lend();
    auto parent = std::make_shared<Global>(Global::strong(env, buffer_.get()));
    if (!*parent)
      throw Exhausted("the JVM has no room for another global reference");
    return keeperOf(std::move(parent));
  }

private:
  std::unique_ptr<BufferHold> hold_;
  Anchor::Kept buffer_;
  const void *address_;
};

/// Null unless this very buffer is delegated already.
Pointer findDelegated(Call &call, jobject buffer, const void *address) {
  Instance &instance = call.instance();
  const std::scoped_lock lock(instance.buffersMutex);
  const auto found = instance.buffers.find(address);
  if (found == instance.buffers.end())
    return {};
  const Instance::KnownBuffer &known = found->second;
  const bool isLive = call.thread().delegationOf(known.memory) == known.delegation;
  return isLive && call.env()->IsSameObject(known.buffer, buffer) ? known.memory : Pointer();
}

Pointer delegateBuffer(Call &call, jobject buffer, std::span<std::byte> memory, Access access) {
  Instance &instance = call.instance();
  instance.pressure.relieve(call.thread());
  auto delegation =
      call.inJava([&] { return std::make_unique<DelegatedBuffer>(call, buffer, memory); });
  const BufferHold *hold = delegation->hold();
  Instance::KnownBuffer known{delegation->buffer(), {}, delegation.get()};
  known.memory =
      call.thread().delegateShared(memory, access, "direct buffer", std::move(delegation));
  if (hold != nullptr)
    hold->setDelegation(instance.sandbox, known.memory);
  const std::scoped_lock lock(instance.buffersMutex);
  instance.buffers.insert_or_assign(memory.data(), known);
  return known.memory;
}

/// A lax JVM's functions for direct buffers take any object for one.
bool mayBeBuffer(const Call &call, const Reference &object) {
  return !object.isNull() && (!java.isLax || call.env()->IsInstanceOf(object.get(), java.buffer));
}

/// JamVM reads eight bytes of the four-byte field.
jlong capacityOf(JNIEnv *env, jobject buffer) {
  return static_cast<jint>(directCapacityOf(env, buffer));
}

jlong getCapacity(Call &call, Reference buffer) {
  return mayBeBuffer(call, buffer) ? capacityOf(call.env(), buffer.get()) : -1;
}

Pointer getAddress(Call &call, Reference buffer) {
  call.requireClasses();
  JNIEnv *env = call.env();
  void *address = mayBeBuffer(call, buffer) ? directAddressOf(env, buffer.get()) : nullptr;
  if (address == nullptr)
    return {};
  if (const Pointer known = findDelegated(call, buffer.get(), address); !known.isNull())
    return known;

  const jlong capacity = capacityOf(env, buffer.get());
  // There is nothing to delegate, and C may be using the address as a handle.
  if (capacity == 0)
    return call.thread().castHandle(reinterpret_cast<uintptr_t>(address));
  const jint elementSize = call.inJava(
      [&] { return env->CallIntMethod(java.jvm.object, java.jvm.elementSize, buffer.get()); });
  propagate(env);
  if (capacity < 0)
    return {};
  const std::span memory(static_cast<std::byte *>(address), capacity * std::abs(elementSize));
  const Access access = elementSize < 0 ? Access::Read : Access::ReadWrite;
  // A buffer that the sandbox made over its own block gives that block back, so it can be freed.
  if (access == Access::ReadWrite) {
    if (const auto own = call.thread().ownPointer(reinterpret_cast<uintptr_t>(address)))
      return *own;
    if (const Pointer pinned = call.pins().mirrored(address); !pinned.isNull())
      return pinned;
  }
  return isOverSegment(env, buffer.get()) ? delegateSegment(call, buffer.get(), memory, access)
                                          : delegateBuffer(call, buffer.get(), memory, access);
}

/// Freed blocks and mappings wait for their buffers to be collected, and the JVM sees no reason to
/// hurry.
void collectUnreturned(Call &call) {
  constexpr uint64_t kMostMappings = 256;
  Sandbox &sandbox = call.instance().sandbox;
  const auto weight = [&] {
    const auto [bytes, mappings] = sandbox.unreturned();
    return bytes / (call.instance().policy().memory / 8 + 1) + mappings / kMostMappings;
  };
  std::atomic<uint64_t> &kept = call.instance().unreturnedWeight;
  if (const uint64_t now = weight(); now <= kept) {
    kept = now;
    return;
  }
  call.inJava([&] {
    provokeCollection(call.env());
    if (weight() > kept)
      collectGarbage(call.env());
  });
  kept = weight();
}

/// What a new buffer is over.
struct Backing {
  void *address;
  Access access;
  Keeper keeper;
};

Backing backingOf(Call &call, Pointer start, uint64_t size) {
  Thread &thread = call.thread();
  if (size == 0) {
    // Java can reach nothing through it, so any address will do.
    thread.expose(start.word());
    return {reinterpret_cast<void *>(start.address()), Access::ReadWrite, {}};
  }
  const std::optional<Delegated> part = thread.delegated(start, size);
  if (!part) {
    Loan loan = thread.lend(start, size);
    return {loan.bytes.data(), loan.access, keeperOf(std::move(loan.owner))};
  }
  const uint64_t offset = start.address() - part->whole.address();
  if (const StandIn *mirror = call.pins().mirror(part->whole)) {
    if (offset > mirror->bytes().size() || size > mirror->bytes().size() - offset)
      misuse("the memory is not within the critical array");
    return {&mirror->bytes()[offset], part->access, mirror->lend()};
  }
  const auto *delegation = dynamic_cast<const Lendable *>(thread.delegationOf(part->whole));
  Keeper keeper = delegation != nullptr ? delegation->lend(call.env(), part->bytes)
                                        : lendSegment(call, part->whole);
  if (!keeper)
    misuse("the memory is held by another call, and could go while the buffer lives; make the "
           "buffer in that call, or copy the memory into a heap block");
  return {part->bytes.data(), part->access, std::move(keeper)};
}

Pointer newBuffer(Call &call, Pointer address, jlong capacity) {
  if (capacity < 0 || capacity > INT32_MAX)
    call.raise("java/lang/IllegalArgumentException",
               cheri::format("a buffer cannot have the capacity {}", capacity));
  JNIEnv *env = call.env();
  collectUnreturned(call);
  const Backing backing = backingOf(call, address, capacity);
  return newLocal(call, call.inJava([&] {
    Local<> buffer(env, env->NewDirectByteBuffer(backing.address, capacity));
    // Each view of a buffer keeps the buffer itself reachable.
    if (backing.keeper)
      backing.keeper(env, java.isLax ? lifetimeOf(env, buffer.get()).get() : buffer.get());
    if (backing.access == Access::ReadWrite)
      return buffer;
    return Local<>(env, env->CallObjectMethod(buffer.get(), java.asReadOnlyBuffer));
  }));
}

} // namespace

void addBufferFunctions(FunctionTable &table) {
  table.add<newBuffer>(Operation::NewDirectByteBuffer);
  table.add<getAddress>(Operation::GetDirectBufferAddress);
  table.add<getCapacity>(Operation::GetDirectBufferCapacity);
}

} // namespace cheri::jvm
