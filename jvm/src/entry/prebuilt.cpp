#include "entry/prebuilt.h"

#include <algorithm>

#include "gate/supervisor.h"
#include "host/collector.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

/// Memory that a helper has too. It keeps nothing of the JVM's, so it has no weight.
class SharedWithHelper final : public Lendable {
public:
  SharedWithHelper(Instance &instance, process::Host::Lender lender)
      : Lendable(instance, 0), lender_(std::move(lender)) {}

  [[nodiscard]] Keeper lend(JNIEnv * /*env*/, std::span<std::byte> part) const override {
    return keeperOf(lender_(part));
  }

private:
  process::Host::Lender lender_;
};

struct CopyForJava final : DelegatedCopy {
  CopyForJava(Thread &thread, size_t size) : DelegatedCopy(thread, size) {}
  using DelegatedCopy::life;
};

/// What `serveJni` does before any handler, and after it.
class Attached {
public:
  explicit Attached(Thread &thread) : call(CallStack::currentCall(thread)) {
    if (!call.isAttached())
      misuse("this thread has not called AttachCurrentThread");
  }
  Attached(const Attached &) = delete;
  Attached &operator=(const Attached &) = delete;
  ~Attached() { endGlobalUses(call); }

  Call &call;
};

class HostOfHelpers final : public process::Host {
public:
  Word serve(Thread &thread, Operation operation) override {
    const auto number = static_cast<uint32_t>(operation);
    return java.isLax ? serveJniOnLaxJvm(thread, number) : serveJni(thread, number);
  }

  bool hasException(Thread &thread) override {
    return CallStack::currentCall(thread).pending() != nullptr;
  }

  void refuseLibrary(Thread &thread, const std::string &reason) override {
    const Attached attached(thread);
    try {
      attached.call.raise("java/lang/UnsatisfiedLinkError",
                          cheri::format("{}: {}", thread.sandbox().sandboxClass().name(), reason));
    } catch (const Thrown &) {
      attached.call.takeException();
    }
  }

  std::string signatureOf(Thread &thread, Pointer method) override {
    return MethodId(Attached(thread).call, method).member.signature;
  }

  ArrayShape shapeOf(Thread &thread, Pointer sealed) override {
    const Attached attached(thread);
    const ScratchFrame frame(attached.call.env());
    Reference array(attached.call, sealed);
    const Kind kind = array.elementKind();
    if (kind == Kind::Object)
      array.refuse("an array of primitives", "the argument");
    return {static_cast<uint32_t>(kind) - static_cast<uint32_t>(Kind::Boolean),
            static_cast<uint32_t>(array.arrayLength())};
  }

  bool copiesCritical(Thread &thread, Pointer array) override {
    const Attached attached(thread);
    const ScratchFrame frame(attached.call.env());
    return attached.call.pins().copies(Reference(attached.call, array).elementKind());
  }

  Pointer share(Thread &thread, std::span<std::byte> memory, Access access,
                Lender lender) override {
    return thread.delegateShared(
        memory, access, "helper's memory",
        std::make_unique<SharedWithHelper>(Instance::of(thread.sandbox()), std::move(lender)));
  }

  void collectGarbage(Thread &thread) override {
    const Attached attached(thread);
    attached.call.inJava([&] { jvm::collectGarbage(attached.call.env()); });
  }

  Copy shareCopy(Thread &thread, Pointer from, uint64_t size) override {
    const Attached attached(thread);
    std::ignore = thread.readable(from, size);
    auto delegation = std::make_unique<CopyForJava>(thread, size);
    const std::span memory = delegation->memory();
    std::weak_ptr<const void> life = delegation->life();
    std::ranges::copy(thread.readable(from, size), memory.begin());
    return {thread.delegateShared(memory, Access::Read, "copy", std::move(delegation)),
            std::move(life)};
  }

  kernel::Supervisor &supervisor() override { return jvm::supervisor(); }
};

} // namespace

process::Host &hostOfHelpers() {
  static auto &host = *new HostOfHelpers;
  return host;
}

} // namespace cheri::jvm
