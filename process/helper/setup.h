// What the JVM has told the helper, and the little that all its parts share.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "cheri/process/wire.h"

/// For what takes the place of a function of the C library. exports.map lists them too.
#define CHERI_EXPORT extern "C" [[gnu::visibility("default")]]

namespace cheri::helper {

namespace wire = process::wire;

using wire::kPage;

constexpr uint64_t roundUp(uint64_t number, uint64_t unit) { return (number + unit - 1) & -unit; }
inline uint64_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }
template <typename T = std::byte> T *at(uint64_t address) { return reinterpret_cast<T *>(address); }

extern wire::Setup setup;
/// Reads that, and maps the memory that is shared with the JVM. `malloc` needs it before `main`.
void readSetup();
/// The arena faults until it is needed. After thousands of restarts it may lie where an earlier
/// heap did, and a stale pointer must not find memory there.
void openArena(uint64_t start, uint64_t size);

/// Confinement changes it.
extern int firstFile;
inline int numberOf(wire::File file) { return firstFile + static_cast<int>(file); }

inline int porterSocket() { return firstFile - 1; }

inline wire::ArenaHead &arenaHead() { return *at<wire::ArenaHead>(setup.arena.start); }
/// Whether it is in another helper's heap.
bool isStale(uint64_t address);

/// Ends the process with SIGABRT. `message` is a literal for the fault.
[[noreturn]] void die(const char *message);
/// What `die` was given, or null.
const char *lastWords();

void sendNotice(const wire::Notice &notice);

/// Unlike a pthread mutex, it does not count as a lock of the library's.
class Mutex {
public:
  // NOLINTNEXTLINE(readability-identifier-naming): the standard's locks call it.
  bool try_lock() {
    uint32_t free = kFree;
    return state_.compare_exchange_strong(free, kHeld, std::memory_order_acquire);
  }
  void lock() {
    if (!try_lock())
      lockSlowly();
  }
  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kWanted)
      wake();
  }

private:
  enum : uint32_t { kFree, kHeld, kWanted };

  void lockSlowly();
  void wake();

  std::atomic<uint32_t> state_ = kFree;
};

/// Keeps `errno` for the library across a scope.
class KeptErrno {
public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno &) = delete;
  KeptErrno &operator=(const KeptErrno &) = delete;
  ~KeptErrno() { errno = kept_; }

private:
  int kept_ = errno;
};

void *findOriginal(const char *name);

/// The C library's own version of a function that the helper replaces.
#define CHERI_ORIGINAL(function)                                                                   \
  [] {                                                                                             \
    static constinit std::atomic<void *> found = nullptr;                                          \
    if (found.load(std::memory_order_relaxed) == nullptr)                                          \
      found.store(::cheri::helper::findOriginal(#function), std::memory_order_relaxed);            \
    return reinterpret_cast<decltype(&::function)>(found.load(std::memory_order_relaxed));         \
  }()

} // namespace cheri::helper
