// The layouts that cheri-cc and the runtime share. Changing one changes the sandbox-class format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cheri/services.h"

namespace cheri::abi {

inline constexpr uint32_t kFormatVersion = 2;
/// Its layouts are the same, but its code knows nothing of `TagContext` or `kInAnnex`.
inline constexpr uint32_t kOldestFormatVersion = 1;

/// A sandbox class carries an ELF note of this owner and type, whose payload is its 32-bit format
/// version, so that a loader can refuse a file before running any of it.
inline constexpr const char *kNoteOwner = "CHERI-JNI";
inline constexpr uint32_t kNoteType = 1;

/// The exported name of a sandbox class's `Class`.
inline constexpr const char *kClassSymbol = "cheri_class";

/// The byte offset of a descriptor in the table. Only the runtime and the compiler make tags.
using Tag = uint32_t;

/// A pointer, or any other 64-bit value, as it crosses the boundary. Returned in two registers.
struct Word {
  uint64_t value;
  Tag tag;
};

/// The authority behind a tag. Compiled code allows `size` bytes at `address` when
///
///     int64(address) >= int64(base)  &&  address + size <= loadEnd (or storeEnd)
///
/// A racing thread may pair the `base` of one use of a descriptor with the ends of another. So
/// `base` is written before the tag is handed out, is never zeroed while a copy of the tag may
/// exist, and all uses of a shared descriptor lie in the sandbox's region. Emptying zeroes the
/// ends.
struct Descriptor {
  uint64_t base;
  uint64_t loadEnd;
  uint64_t storeEnd;
  /// Low 48 bits: `Context::tagMask` if tags may be loaded and stored through this capability,
  /// otherwise zero or `kNoTagsYet`; but see `kInAnnex`. High 16 bits: a label. A local's label
  /// indexes `Class::localNames`.
  uint64_t tagMask;
};

inline constexpr Tag kTagStride = sizeof(Descriptor);
inline constexpr unsigned kLabelShift = 48;

/// The mask of a block that may hold tags but never has, so that copies of plain bytes need not
/// look at its shadow. No address has this bit. Whoever stores a tag through such a descriptor
/// first ORs `Context::tagMask` into it, atomically.
inline constexpr uint64_t kNoTagsYet = uint64_t{1} << 47;

/// A bit of every `Context::tagMask`. A descriptor that has it lies in the region.
inline constexpr uint64_t kTagsInRegion = 8;

/// The mask of a capability to a mapping outside the region, whose tags only the runtime can find.
/// It has `kTagsInAnnex` too once the mapping has been writable.
inline constexpr uint64_t kInAnnex = uint64_t{1} << 46;
inline constexpr uint64_t kTagsInAnnex = 1;

/// Tags below this are the runtime's own markers, and tag 0 is "not a capability". From here come
/// one tag for each of `Class::functions`, then one for each of `Class::objects`.
inline constexpr Tag kFirstStaticTag = 16 * kTagStride;

/// The descriptor table starts this far past the `Context`.
inline constexpr size_t kTableOffset = 4096;

/// Sandbox memory is one region, aligned to its size, which is a power of two above every tag. No
/// object lies within this distance of either end, and the shadow is mapped this far beyond both.
inline constexpr size_t kRegionMargin = 4096;

/// Each local starts on this boundary, so that its tag can be computed from its address.
inline constexpr size_t kLocalAlignment = kTagStride;

/// Marks an absent index into one of a class's tables.
inline constexpr uint32_t kNone = UINT32_MAX;

struct Context;

/// Serves `__cheri_host`. The arguments are in `Context::arguments`. It may change any descriptor.
using Service = Word (*)(Context *, uint32_t operation);

/// One thread's view of one sandbox. Every sandboxed function receives it; no capability reaches
/// it.
struct Context {
  /// The tag of the word at `address` is the `Tag` at `shadow + ((address & tagMask) >> 1)`. A
  /// capability whose mask is zero lands near `shadow` itself, where only zeroes are ever written.
  std::byte *shadow;
  /// The region's size less 8.
  uint64_t tagMask;
  /// This sandbox's copy of `Class::data`.
  uint64_t data;
  /// This thread's copy of `Class::threadLocals`.
  uint64_t threadLocals;
  /// The sandbox stack grows down from here to `stackLimit`, in multiples of `kLocalAlignment`.
  uint64_t stackPointer;
  uint64_t stackLimit;
  /// A function that calls faults when the native stack pointer is below this. It may by then be
  /// up to `2 * Frames::largestFrame` lower.
  uint64_t nativeStackLimit;
  /// The tag of the local at `address` is `Tag(address) + localTagBias`. Compiled code fills and
  /// empties these descriptors. They are shared, since threads pass each other their locals.
  Tag localTagBias;
  /// The tag of `Class::threadLocalObjects[i]` is `firstThreadLocalTag + i * kTagStride`.
  Tag firstThreadLocalTag;
  /// Set while a `longjmp` or an exception returns through sandboxed frames. Zero on entry.
  uint64_t unwinding;

  /// Never returns. `site` indexes `Class::sites`; `size` matters where the site's own is zero.
  void (*fault)(Context *, uint32_t site, uint64_t address, Tag tag, uint64_t size);
  /// Gives an integer's tag when it is cast to a pointer: `hint` if that is still right for the
  /// address, else that of the live object at the address, else `hint`. Changes no live descriptor.
  Tag (*lookUp)(Context *, uint64_t address, Tag hint);
  /// Moves the tags of `size >= 8` bytes of the region or an annex, just before `memmove` moves the
  /// bytes. An unaligned pointer's tag is that of the word in which it starts.
  void (*copyTags)(Context *, uint64_t to, uint64_t from, uint64_t size);
  /// Empties the descriptors of the locals that start in `[from, to)`.
  void (*emptyLocals)(Context *, uint64_t from, uint64_t to);

  std::array<Service, CHERI_SERVICE_COUNT> services;
  /// A call writes only as many as it passes: the rest hold what this sandbox passed earlier.
  std::array<Word, CHERI_MAX_ARGUMENTS> arguments;
  /// Compiled code's own: the target of an indirect call whose signature is not an exact match.
  Word callee;
};

/// It ends where the descriptor table starts, so that a short displacement reaches it.
struct TagContext {
  /// Where the tag of the word at `address` is kept, for reading. Unless `address` is in an annex,
  /// give or take half of `kRegionMargin`, it gives `Context::shadow`.
  const Tag *(__attribute__((preserve_all)) * findInAnnex)(Context *, uint64_t address);
  /// Stores the tags of `count <= 4` words in an annex. Both functions keep every register but r11
  /// and their result's.
  void(__attribute__((preserve_all)) * storeInAnnex)(Context *, uint64_t address, const Tag *tags,
                                                     uint64_t count);
  /// The tag of a word of the region is also at `(address / 8 + bias) * sizeof(Tag)`.
  uint64_t bias;
};

inline constexpr size_t kTagContextOffset = kTableOffset - sizeof(TagContext);

/// A view of an array in a sandbox class's read-only data.
template <typename T> struct Table {
  const T *data;
  uint64_t size;
};

/// Calls `code`, which must have the signature that this invoker was made for. Narrow integers and
/// the bits of floats are in the low bits of each word; the result's other bits are zero.
using Invoker = Word (*)(Context *, const void *code, const Word *arguments);

/// A function that is exported or whose address is taken. Its capability is a sealed entry: its
/// value is `code`, and its descriptor stays empty.
struct Function {
  const void *code;
  /// Null if the signature has a `?`.
  Invoker invoker;
  const char *name;
  /// The result, then each parameter: `v` void, `z` 1 bit, `b` 8, `s` 16, `i` 32 and `l` 64 bits,
  /// `p` pointer, `f` float, `d` double, `?` anything else. A variadic function ends with a `p`.
  const char *signature;
  /// Exported are `Java_*`, `JNI_OnLoad*`, `JNI_OnUnload*` and the sysroot's `__cheri_entry_*`.
  uint64_t exported;
};

enum class Storage : uint8_t {
  Variable,       ///< `place` is an offset into the image.
  Constant,       ///< Likewise, but read-only: it holds pointers, which differ between sandboxes.
  SharedConstant, ///< `place` is an address in the class itself: read-only and free of tags.
};

/// A global or thread-local whose capability is needed. Those of an image are sorted by `place`.
struct Object {
  uint64_t place;
  uint64_t size;
  const char *name;
  Storage storage;
};

/// The word at `offset` in an image holds the capability of the static `tag`, moved by `addend`.
struct Relocation {
  uint64_t offset;
  int64_t addend;
  Tag tag;
};

/// The first contents of a block of variables: `bytes`, then zeroes up to `size`.
struct Image {
  Table<std::byte> bytes;
  Table<Relocation> relocations;
  uint64_t size;
  uint64_t alignment;
};

/// What compiled code was doing when it faulted.
enum class Check : uint8_t {
  Load,
  Store,
  Call,      ///< The target is not a function, or has another signature.
  Alignment, ///< An atomic access at a misaligned address.
  NativeStack,
  SandboxStack,
  DivisionByZero,
  DivisionOverflow,
  Unreachable,
  Trap,
  Unwind, ///< A `longjmp` or an exception reached the entry of the current call.
};

/// One check can stand for several accesses off one address. Their sites follow each other in
/// program order, and the first that the capability refuses is the one to report.
struct Site {
  int32_t offset;
  uint32_t size;
  /// Indexes `Frames::locations`, or is `kNone`. It describes the innermost sandboxed frame.
  uint32_t location;
  Check check;
  bool continues;
};

struct Location {
  /// Offsets into `Frames::strings`.
  uint32_t function;
  uint32_t file;
  /// Zero when unknown.
  uint32_t line;
  /// The location that this one was inlined into, or `kNone`.
  uint32_t caller;
};

/// The code from `offset` past `Frames::code` to the next range's offset is at `location`.
struct CodeRange {
  uint32_t offset;
  uint32_t location;
};

/// What is known only after code generation. The code has `.eh_frame` rules at every instruction,
/// and calls nothing but a `Context`'s functions, `memcpy`, `memmove`, `memset` and libgcc's
/// arithmetic.
struct Frames {
  Table<std::byte> code;
  Table<CodeRange> ranges;
  Table<Location> locations;
  const char *strings;
  uint64_t largestFrame;
};

/// A sandbox class.
struct Class {
  uint64_t formatVersion;
  const char *name;
  /// The options that it was linked with, for people to read.
  const char *options;
  Table<Function> functions;
  Table<Object> objects;
  Table<Object> threadLocalObjects;
  Image data;
  Image threadLocals;
  /// Entry 0 is the empty name.
  Table<const char *> localNames;
  Table<Site> sites;
  /// Each `service << 16 | operation` that the code can ask for; 0xffff stands for any operation.
  Table<uint32_t> hostCalls;
  const Frames *frames;
  /// Nonzero if the code was built with `-fspectre`, so that the runtime must do its part too.
  uint64_t resistsSpeculation;
};

static_assert(sizeof(Word) == 16 && sizeof(Descriptor) == 32);
static_assert(sizeof(Context) <= kTableOffset / 4, "the rest of the page is the runtime's");
static_assert(sizeof(Function) == 40 && sizeof(Object) == 32 && sizeof(Relocation) == 24);
static_assert(sizeof(Site) == 16 && sizeof(Location) == 16 && sizeof(CodeRange) == 8);
static_assert(sizeof(Image) == 48 && sizeof(Frames) == 64 && sizeof(Class) == 232);

} // namespace cheri::abi
