// A pointer for each thread, without the compiler's thread-local storage. The fast kind of that has
// room for only thirty copies of this runtime in a process. The other kind is slower, and may
// allocate when it is read, which a signal handler must not do.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <new>
#include <system_error>

namespace cheri {

/// A thread-specific key holds the pointer. In front of it is a table in which a thread finds its
/// place by the address of its control block. A thread whose place is taken asks the key each time.
template <typename T> class PerThread {
public:
  /// Null unless this thread has set one. Safe in a signal handler.
  [[gnu::always_inline]] static T *find() {
    T *value = findInTable();
    return value != nullptr ? value : askKey();
  }
  /// Calls nothing, and so is null too for a thread whose place is taken.
  [[gnu::always_inline]] static T *findInTable() {
    const size_t place = ownPlace();
    if (table.owners[place].load(std::memory_order_relaxed) != __builtin_thread_pointer())
        [[unlikely]]
      return nullptr;
    T *value = table.values[place];
    __builtin_assume(value != nullptr);
    return value;
  }

  /// `value` is not null. `kOnExit(value)` runs as the thread ends, and must call `clear`. Unlike a
  /// `thread_local`'s destructor, it runs again if the thread comes back and sets another value.
  template <void (*kOnExit)(T *)> static void set(T *value) {
    [[maybe_unused]] static const bool created = createKey(end<kOnExit>);
    if (pthread_setspecific(key, value) != 0)
      throw std::bad_alloc();
    const size_t place = ownPlace();
    const void *none = nullptr;
    // The place is nobody's until its value is there, even for this thread's signal handlers.
    if (table.owners[place].compare_exchange_strong(none, &table)) {
      table.values[place] = value;
      table.owners[place] = __builtin_thread_pointer();
    }
  }

  static void clear() {
    pthread_setspecific(key, nullptr);
    const void *self = __builtin_thread_pointer();
    table.owners[ownPlace()].compare_exchange_strong(self, nullptr);
  }

private:
  static constexpr unsigned kPlaceBits = 12;

  struct Table {
    std::array<std::atomic<const void *>, size_t{1} << kPlaceBits> owners;
    std::array<T *, size_t{1} << kPlaceBits> values;
  };

  /// Control blocks differ only in their page, so the ratio is for the 20 bits above that.
  [[gnu::always_inline]] static size_t ownPlace() {
    constexpr uint32_t kGoldenRatio = 0x9e377;
    const auto low = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()));
    return low * kGoldenRatio >> (32 - kPlaceBits);
  }

  /// In glibc, `pthread_getspecific` neither locks nor allocates.
  [[gnu::cold, gnu::noinline]] static T *askKey() noexcept {
    return hasKey ? static_cast<T *>(pthread_getspecific(key)) : nullptr;
  }

  static bool createKey(void (*destructor)(void *)) {
    if (const int error = pthread_key_create(&key, destructor); error != 0)
      throw std::system_error(error, std::generic_category(), "cannot create a thread's key");
    return hasKey = true;
  }

  template <void (*kOnExit)(T *)> static void end(void *value) {
    // The C library has just emptied the key, and `find` must go on working until `clear`.
    pthread_setspecific(key, value);
    kOnExit(static_cast<T *>(value));
  }

  static inline constinit Table table{};
  static inline constinit pthread_key_t key{};
  static inline constinit std::atomic<bool> hasKey = false;
};

} // namespace cheri
