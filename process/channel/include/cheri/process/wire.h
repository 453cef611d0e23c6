// What the JVM and a helper share. The JVM trusts no byte of it. Both ends come from one build, so
// it has no version.
#pragma once

#include <cheri/jni_operations.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "cheri/entry_stub.h"
#include "cheri/process/bell.h"

namespace cheri::process::wire {

/// The file descriptors that a helper starts with, in order.
enum class File : uint8_t {
  Control, ///< A socket for `Notice`s.
  Memory,  ///< A sparse file whose offsets are the helper's addresses. Offset 0 holds the `Setup`.
  OffHeap, ///< The memory behind `Sandboxes.allocate`.
};

inline constexpr uint64_t kMemoryFileSize = uint64_t{1} << 47;

struct Range {
  uint64_t start;
  uint64_t size;

  [[nodiscard]] bool contains(uint64_t address) const { return address - start < size; }
  bool operator==(const Range &) const = default;
};

struct Setup {
  Range arena;
  /// The heaps of the latest other helpers. A pointer into one is a stale handle.
  std::array<Range, 128> otherHeaps;
  /// The policy's `memory`.
  uint64_t quota;
  /// Where the JVM has mapped `File::OffHeap`.
  Range offHeap;
  /// What to load, in order. Each has a terminator, and an empty one ends the list.
  std::array<char, 16 << 10> libraryPaths;
};

/// Why a thread stopped, and where. The texts may lack their terminators.
struct Report {
  struct Frame {
    std::array<char, 144> function;
    std::array<char, 48> file;
  };

  /// Written last.
  std::atomic<uint32_t> isWritten;
  int32_t thread;
  uint32_t frameCount;
  std::array<char, 256> message;
  std::array<Frame, 32> frames;
};

// The arena: the memory that both map whole.

struct ArenaHead {
  /// Grows whenever one thread could have told another that it has changed an array: at each call,
  /// and after each call into Java.
  alignas(64) std::atomic<uint64_t> crossings;
  alignas(64) Report crash;
};

// A helper's addresses. Off-heap memory lies below all these.

/// Where the library sees its windows, and where the helper itself does.
inline constexpr uint64_t kWindowView = uint64_t{8} << 40;
inline constexpr uint64_t kWindowBacking = uint64_t{9} << 40;
/// Each helper's arena lies elsewhere in this range.
inline constexpr uint64_t kFirstArena = uint64_t{16} << 40;
inline constexpr uint64_t kArenasEnd = uint64_t{80} << 40;
/// Linux puts libraries and other mappings here, on any page.
inline constexpr Range kMappings{uint64_t{112} << 40, uint64_t{16} << 40};
inline constexpr uint64_t kPage = 4096;

inline constexpr uint32_t kMostLanes = 16384;
inline constexpr uint64_t kMailboxSize = 32 << 10;
inline constexpr uint64_t kMailboxesOffset = 64 << 10;
/// For large arrays and direct buffers, which the helper fetches piece by piece.
inline constexpr uint64_t kWindowsOffset = kMailboxesOffset + kMostLanes * kMailboxSize;
inline constexpr uint64_t kWindowsSize = uint64_t{16} << 30;
inline constexpr uint64_t kHeapOffset = kWindowsOffset + kWindowsSize;

/// A message on the control socket.
struct Notice {
  enum class Kind : uint32_t {
    StartThread, ///< To the helper: run a thread for `lane`.
    WantLane,    ///< From it: one of the library's own threads needs a lane.
    GrantLane,   ///< The answer, with the same `cookie`. `lane` is `kMostLanes` for a refusal.
    MemoryFull,  ///< From the helper: `malloc` has met the quota.
  };
  Kind kind;
  uint32_t lane;
  uint64_t cookie;
};

/// Sent to a thread, it makes that thread write its mailbox's `Report` and stop for good.
inline constexpr int kHaltSignal = 62;

// From the JVM to a helper.

enum class Order : uint16_t {
  Reply,   ///< The words are the result of the helper's request.
  Call,    ///< The words are a `CallHead`, then arguments at their `ArgumentLayout` places.
  Abandon, ///< The request was a fault. The answer is `Abandoned`.
  Load,    ///< These four are calls too, with no arguments.
  Flush,
  Exit,
  Quit,
};

struct CallHead {
  uint32_t function;
  uint8_t stackWords;
  uint8_t previews;
  bool returnsFloat;
  /// The first argument is the `JavaVM`, and not a `JNIEnv`.
  bool takesVm;
};

/// In the order of the JNI's table.
inline constexpr std::array<uint8_t, 8> kElementSizes{1, 1, 2, 2, 4, 8, 4, 8};

/// The member of a family of functions for one type of element.
constexpr jni::Operation operationFor(jni::Operation ofBooleans, uint32_t element) {
  return static_cast<jni::Operation>(static_cast<unsigned>(ofBooleans) + element);
}

/// An array of primitives among a call's arguments.
struct Preview {
  static constexpr size_t kMostBytes = 1024;

  uint64_t array;
  uint32_t length;
  /// Indexes `kElementSizes`.
  uint32_t element;
  /// `ArenaHead::crossings` and the time-stamp counter, from just before the elements were read.
  uint64_t crossings;
  uint64_t time;
  /// All its elements, if they fit.
  std::array<std::byte, kMostBytes> bytes;
};

// From a helper to the JVM. An address is one in the arena. A reference or an ID is a name.

/// The numbers below these are those of `jni::Operation`, whose arguments the words are. A method's
/// arguments are an address, then their count, then the address of a byte for each that says
/// whether it is a reference.
enum class Request : uint16_t {
  /// (result). Ends the innermost call.
  Return = static_cast<uint16_t>(jni::Operation::Count),
  /// (whether it holds a lock). Likewise, with the mailbox's `Report` written.
  Abandoned,
  /// (FaultKind, text, whether it used a stale handle). The helper has seen a misuse itself.
  Fail,
  /// (text). The library cannot be loaded.
  Refuse,
  /// (function, address, capacity). Stores the function's key: a symbol, or what it was registered
  /// with.
  DescribeFunction,
  /// (method ID, address) -> count. Stores the letters of its parameters' types.
  DescribeMethod,
  /// (array) -> element, length.
  DescribeArray,
  /// (class, name, signature, key) -> status. One method of `RegisterNatives`.
  RegisterNative,
  /// (as a daemon, name or null) -> status.
  Attach,
  /// (Get function, string, address, capacity) -> size, or -1. Stores the characters if they fit.
  ReadString,
  /// (array, offset, address, size, mask or null). Stores the bytes whose bits are set in the mask.
  WriteArray,
  /// (buffer) -> Place, address, number, size, offset, is writable, the buffer's own size.
  OpenBuffer,
  /// (number, offset, address, size).
  ReadBuffer,
  /// As `WriteArray`, with a number for the array.
  WriteBuffer,
  /// (number, offset, size) -> 0 or errno. Writes a mapped file's pages to its disk.
  SyncBuffer,
  /// (number, only if Java has freed it) -> whether it was closed.
  CloseBuffer,
  /// (number, offset, size) -> a new buffer over part of that one.
  LendBuffer,
  /// (address, size) -> a new buffer over the memory file, or over off-heap memory.
  LendShared,
  /// (file descriptor, offset, size, address) -> 0 or errno. The helper has the file at the
  /// address.
  MapFile,
  /// (address). Undoes that.
  UnmapFile,
  /// (address, size) -> a new read-only buffer over the JVM's mapping of such a file.
  LendFile,
  /// (address, size, original) -> a new read-only buffer over a copy.
  LendCopy,
};

/// Where a direct buffer's bytes are.
enum class Place : uint8_t {
  Helper, ///< At the address, which is null if it is no direct buffer.
  Jvm,    ///< At the offset in the numbered memory, with this size and offset in a page.
};

inline constexpr uint32_t kMostOpenBuffers = 1 << 16;

/// A letter's start and its first seven words share a cache line.
template <size_t kWords> struct alignas(64) Letter {
  Bell bell;
  uint16_t subject;
  /// The low bits of the writer's core.
  uint8_t core;
  /// From the JVM: whether an exception is pending. From a helper: how many riders it has.
  uint8_t detail;
  std::array<uint64_t, kWords> words;
};

using Words = std::array<uint64_t, 7>;

/// A request with no result, which is served just before the next letter.
struct Rider {
  uint16_t subject;
  Words words;
};

/// One thread of the JVM and one of the helper take turns to write here.
struct Mailbox {
  Letter<std::tuple_size_v<Words>> up;
  Letter<ArgumentLayout::kFirstOnStack + UINT8_MAX> down;
  /// The helper's.
  alignas(64) std::atomic<int32_t> thread;
  alignas(64) std::array<Rider, 16> riders;
  std::array<Preview, 6> previews;
  Report report;
  alignas(64) std::array<std::byte, 12 << 10> scratch;
};

static_assert(sizeof(Mailbox) <= kMailboxSize && sizeof(ArenaHead) <= kMailboxesOffset);
static_assert(sizeof(CallHead) == 8 && sizeof(Mailbox::up) == 64);

} // namespace cheri::process::wire
