// Capabilities, as the gate and the checked JNI see them. The operations are CHERI's own; nothing
// above this header knows how they are enforced.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "cheri/abi.h"
#include "cheri/fault.h"

namespace cheri {

using abi::Word;

/// A guest pointer. It cannot be followed: `Capabilities` checks it and gives a span.
class Pointer {
public:
  constexpr Pointer() = default;
  constexpr explicit Pointer(Word word) : word_(word) {}

  [[nodiscard]] constexpr Word word() const { return word_; }
  [[nodiscard]] constexpr uint64_t address() const { return word_.value; }
  [[nodiscard]] constexpr bool isNull() const { return word_.value == 0; }
  /// Whether both have the same address and the same authority.
  [[nodiscard]] constexpr bool isExactly(Pointer other) const {
    return word_.value == other.word_.value && word_.tag == other.word_.tag;
  }
  constexpr Pointer operator+(uint64_t offset) const {
    return Pointer({word_.value + offset, word_.tag});
  }

private:
  Word word_{};
};

/// A 64-bit value that is no capability.
constexpr Word integer(uint64_t value) { return {value, 0}; }

enum class Access : uint8_t { None, Read, ReadWrite };

/// The object types that the host seals with. It numbers them from zero, and names them in
/// `SandboxOptions`. Sandboxed code can unseal none of them.
enum class SealType : uint8_t {};
inline constexpr size_t kSealTypes = 3;

/// What stands behind a capability that every thread of a sandbox may use. Derive from it, and let
/// go of the host's resource in the destructor. That runs, with no lock of the machine held, once
/// the capability is revoked or leaked and no frame can still hold it, or when the sandbox is reset
/// or destroyed. It runs on whichever thread notices, and must not enter the sandbox.
class Delegation {
public:
  Delegation() = default;
  Delegation(const Delegation &) = delete;
  Delegation &operator=(const Delegation &) = delete;
  virtual ~Delegation() = default;

  /// Comes at most once, after revocation, if all that can still hold it are threads in a long
  /// computation. They may have the memory's bounds, so its addresses must stay valid, but its
  /// contents and its cost can go. If it `wasLeaked`, correct code may be using the contents still.
  /// The machine's lock is held.
  virtual void hollow(bool /*wasLeaked*/) noexcept {}
};

enum class Lifetime : uint8_t {
  WhileHeld, ///< Until revoked, or until a sweep finds that the sandbox has leaked it.
  Permanent, ///< As long as the sandbox, across `Sandbox::reset` too.
};

/// What a capability that is private to one thread is sealed around.
struct Payload {
  void *object;
  uintptr_t detail;
};

/// A point in a thread's stack of private sealed capabilities.
struct SealMark {
  uint32_t floor;
  uint32_t top;
  uint32_t firstFree;
};

/// Sandbox memory that the host may use for as long as it keeps `owner`, whatever the sandbox does.
/// A block or a mapping keeps its contents for that long too, even if it is freed or unmapped.
struct Loan {
  std::span<std::byte> bytes;
  Access access;
  std::shared_ptr<const void> owner;
};

/// Part of the memory that the host has delegated.
struct Delegated {
  /// What `delegatePrivate` or `delegateShared` gave.
  Pointer whole;
  std::span<std::byte> bytes;
  Access access;
};

/// Part of a file to map. The descriptor is the host's, and can be closed afterwards.
struct FileRange {
  int descriptor;
  uint64_t offset;
  /// Whether stores reach the file.
  bool shared;
};

/// One thread's operations on one sandbox's capabilities. A refusal throws `Fault`.
///
/// Other threads of the sandbox can write a span at any time: copy once, check the copy. Spans and
/// `Delegation` references stay valid, even if another thread frees or revokes them, until the
/// current service returns, calls `Thread::outside` or `Thread::call`, or revokes them itself.
class Capabilities {
public:
  Capabilities(const Capabilities &) = delete;
  Capabilities &operator=(const Capabilities &) = delete;

  // Access. A size of zero is allowed through any pointer.

  [[nodiscard]] std::span<const std::byte> readable(Pointer pointer, uint64_t size) const;
  /// Every writable capability is readable too.
  [[nodiscard]] std::span<std::byte> writable(Pointer pointer, uint64_t size) const;
  /// How many bytes can be read from `pointer` on. Never faults.
  [[nodiscard]] uint64_t remaining(Pointer pointer) const;

  template <typename T> [[nodiscard]] T load(Pointer from) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, Pointer>);
    T value;
    std::memcpy(&value, readable(from, sizeof(T)).data(), sizeof(T));
    return value;
  }

  template <typename T> void store(Pointer to, const T &value) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, Pointer>);
    std::memcpy(writable(to, sizeof(T)).data(), &value, sizeof(T));
  }

  /// Copies a C string, which must end within its bounds. Stops after `limit` bytes.
  [[nodiscard]] std::string copyString(Pointer from, size_t limit = SIZE_MAX) const;
  [[nodiscard]] Pointer loadCapability(Pointer from) const;
  /// Delegated memory takes the address and drops the tag.
  void storeCapability(Pointer to, Pointer value) const;

  // The sandbox's own memory.

  /// As `calloc`: null past the quota. The sandbox may free the block.
  [[nodiscard]] Pointer allocate(uint64_t size);
  /// Maps zero pages, or part of a file, inside the sandbox. Null, with `errno` set, on failure.
  [[nodiscard]] Pointer map(uint64_t size, Access access, std::optional<FileRange> file = {});
  /// Unmapping a whole mapping revokes it, and unmapping either end narrows it. False unless the
  /// range is whole pages of one mapping.
  [[nodiscard]] bool unmap(Pointer start, uint64_t size);
  /// A mapping has one set of permissions, so a request for part of it can only widen them. False
  /// as for `unmap`, or if the file was not opened for that.
  [[nodiscard]] bool protect(Pointer start, uint64_t size, Access access);
  /// Faults unless the range is readable and is the sandbox's own, rather than delegated.
  [[nodiscard]] Loan lend(Pointer start, uint64_t size);
  /// Faults unless the range is readable. Nothing if it is the sandbox's own.
  [[nodiscard]] std::optional<Delegated> delegated(Pointer start, uint64_t size) const;
  /// Run this for each 64-bit integer that leaves for the host and may come back as a handle. It
  /// is quick for one that is no address.
  void expose(Word word);
  /// False for a number that `expose` would ignore.
  [[nodiscard]] static bool mayBeHandle(uint64_t number);
  /// What a cast of `address` gives in the sandbox, if it is in the sandbox's own memory.
  [[nodiscard]] std::optional<Pointer> ownPointer(uint64_t address);
  /// What a cast gives for a handle from the host. Faults if it is from an earlier sandbox.
  [[nodiscard]] Pointer castHandle(uint64_t address);

  // Capabilities private to this thread. They need no lock and no sweep, are revoked at once, and
  // all end with the `Visit` that made them. Other threads may use the memory meanwhile. If one
  // has, revoking or suspending waits until it calls out, and no span or delegation survives that
  // wait.

  /// `what` is a literal that names the memory in reports, such as "Java array".
  [[nodiscard]] Pointer delegatePrivate(std::span<std::byte> memory, Access access,
                                        const char *what);
  [[nodiscard]] Pointer sealPrivate(SealType type, Payload payload);
  /// Null if `sealed` is not a private sealed capability at all: try `unsealShared` next, which
  /// explains every other case. The result may be changed, and is valid until the next seal.
  [[nodiscard]] Payload *unsealPrivate(Pointer sealed, SealType type);
  /// Takes what `delegatePrivate` or `sealPrivate` gave. Does nothing if it is already revoked.
  /// `why` is a literal for the report of a later use of memory.
  void revokePrivate(Pointer capability, const char *why = nullptr);
  /// While the host has let go of private memory, it and all derived from it fault as revoked.
  void suspendPrivate(Pointer memory);
  void resumePrivate(Pointer memory);
  /// `popSeals` revokes all that `sealPrivate` has made since the matching `pushSeals`.
  [[nodiscard]] SealMark pushSeals();
  void popSeals(SealMark mark);

  // Capabilities shared by the sandbox's threads, which outlive the call.

  [[nodiscard]] Pointer delegateShared(std::span<std::byte> memory, Access access, const char *what,
                                       std::unique_ptr<Delegation> delegation);
  [[nodiscard]] Pointer sealShared(SealType type, std::unique_ptr<Delegation> delegation,
                                   Lifetime lifetime = Lifetime::WhileHeld);
  [[nodiscard]] Delegation &unsealShared(Pointer sealed, SealType type) const;
  /// The delegation behind live memory from `delegateShared`, wherever `pointer` points; or null.
  [[nodiscard]] Delegation *delegationOf(Pointer pointer) const;
  /// False if it was revoked already. The delegation may be destroyed before this returns.
  bool revokeShared(Pointer capability);

  // Names, for code that cannot hold a tag. A name is 64 bits: an index and a generation.

  /// Takes what either kind of seal gave, or null. No sweep will take a shared one for a leak.
  [[nodiscard]] uint64_t nameSealed(Pointer sealed);
  /// For any number that names no live sealed capability, gives one that cannot be unsealed.
  [[nodiscard]] Pointer findSealed(uint64_t name) const;

protected:
  Capabilities() = default;
  ~Capabilities() = default;
};

} // namespace cheri
