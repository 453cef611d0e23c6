// What a test tells the puppet to do. Each order has one `int64_t` for an answer.
#pragma once

#include <array>
#include <cstdint>

namespace cheri::process {

/// The puppet's files with the default `descriptors`.
inline constexpr int kPorterSocket = 256;
inline constexpr int kOrderSocket = 257;
/// Both sides map the start of this file, the puppet at `kArena`.
inline constexpr int kArenaFile = 258;
inline constexpr uint64_t kArena = uint64_t{1} << 33;
inline constexpr uint64_t kArenaSize = 4 << 20;

/// An order is a system call's number, or one of these.
enum Trick : int64_t {
  kLoad = -100,  ///< `dlopen` a path, and call `outer`. Gives -1 if it cannot.
  kStartThread,  ///< Gives `pthread_create`'s error. The thread makes the call in the arguments.
  kJoinThread,   ///< Joins the last one, and gives the result of its call.
  kNameThread,   ///< Names the last one, and gives the error.
  kFill,         ///< Writes to each page of a range.
  kCatchSignal,  ///< Raises a signal that has a handler, and gives what that saw.
  kRunNewCode,   ///< Writes a function that returns its argument, and runs it.
  kUseLibraries, ///< Does what makes the C and C++ libraries look around. Gives the failures.
  kOldAbi,       ///< Makes a system call of i386.
  kReadVariable, ///< Copies a variable into the arena. Gives -1 if it is not set.
  kSwapByte,     ///< Starts a thread that keeps changing a byte between two values.
};

struct Order {
  int64_t what;
  std::array<uint64_t, 6> arguments;
};

} // namespace cheri::process
