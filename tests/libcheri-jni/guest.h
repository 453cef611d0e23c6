// A sandbox class built by hand, whose code does what cheri-cc's would, so that the machine is
// tested without the compiler.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

#include "cheri/machine_calls.h"
#include "cheri/sandbox.h"

namespace cheri::test {

/// Sanitizers slow the machine down, and leave it little address space.
#ifdef SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline constexpr SealType kReference{0};
inline constexpr SealType kFieldId{1};
inline constexpr SealType kMethodId{2};

inline Word operator+(Word pointer, int64_t offset) {
  return {pointer.value + offset, pointer.tag};
}

/// What sandboxed code can do. A fault abandons its caller's frames, so they must own nothing.
class Guest {
public:
  explicit Guest(abi::Context &context) : context(context) {}

  Word host(CheriService service, uint32_t operation, std::initializer_list<Word> arguments = {});
  Word machine(CheriMachineCall operation, Word first = {}, Word second = {}) {
    return host(CHERI_SERVICE_MACHINE, operation, {first, second});
  }
  Word malloc(uint64_t size) { return host(CHERI_SERVICE_ALLOCATE, 0, {integer(size)}); }
  void free(Word block) { host(CHERI_SERVICE_FREE, 0, {block}); }
  Word realloc(Word block, uint64_t size) {
    return machine(CHERI_MACHINE_REALLOCATE, block, integer(size));
  }
  /// Runs `service` as the gate would run a system call.
  Word gate(const std::function<void(Thread &)> &service);

  uint8_t load(Word pointer);
  void store(Word pointer, uint8_t value);
  Word loadPointer(Word pointer);
  void storePointer(Word pointer, Word value);
  Word cast(uint64_t address) { return {address, context.lookUp(&context, address, 0)}; }
  [[nodiscard]] abi::Descriptor descriptor(Word pointer) const;
  void fail(abi::Check check, Word pointer = {});
  /// Loops inside the class's code until a signal unwinds it.
  static void spin();
  static void runIllegalInstruction();

  /// Room for eight pointers, zeroed but for the last, which points at `constant() + 1`.
  [[nodiscard]] Word global() const;
  /// "hello"
  [[nodiscard]] static Word constant();
  [[nodiscard]] static Word function();
  /// Sixteen bytes. The first starts as 7, and `__cheri_entry_thread` adds one to the second.
  [[nodiscard]] Word threadLocal() const;
  /// A local named "buffer", which lives until `popLocal` or a fault.
  Word pushLocal(uint64_t size);
  void popLocal(Word local);

  abi::Context &context;

private:
  void check(abi::Check access, Word pointer, uint64_t size);
  abi::Tag &tagAt(Word pointer);
};

const abi::Class &guestLayout();

using Body = std::function<void(Guest &)>;
/// Runs `body` as sandboxed code. Throws its fault.
void run(Thread &thread, const Body &body);
/// In a visit of its own, as a native method does.
void run(Sandbox &sandbox, const Body &body);

/// "KIND: message", or "no fault".
std::string outcome(Sandbox &sandbox, const Body &body);

/// Whether an outcome has that kind and mentions `text`.
testing::AssertionResult isFault(const std::string &outcome, FaultKind kind,
                                 const std::string &text = "");

/// A delegation that counts its own destruction.
struct Counted : Delegation {
  explicit Counted(std::atomic<int> &released) : released(released) {}
  ~Counted() override { ++released; }
  std::atomic<int> &released;
};

uint64_t residentBytes();
size_t mappingCount();

/// Its sandbox continues after a fault, so that a test can look at what is left.
class Machine : public testing::Test {
protected:
  [[nodiscard]] std::shared_ptr<Sandbox> create(SandboxOptions options = {}) const;

  testing::AssertionResult faults(FaultKind kind, const std::string &text, const Body &body) {
    return isFault(outcome(*sandbox, body), kind, text);
  }
  /// A shared reference whose release is counted in `released`.
  Word newReference(Guest &guest, Lifetime lifetime = Lifetime::WhileHeld);

  std::atomic<int> released = 0;
  std::shared_ptr<SandboxClass> sandboxClass = SandboxClass::adopt(guestLayout());
  std::shared_ptr<Sandbox> sandbox = create();
};

} // namespace cheri::test
