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
    const Place &place = ownPlace();
    if (place.owner.load(std::memory_order_relaxed) == __builtin_thread_pointer()) [[likely]]
      return place.value;
    return askKey();
  }

  /// `kOnExit(value)` runs as the thread ends, and must call `clear`. Unlike a `thread_local`'s
  /// destructor, it runs again if the thread comes back and sets another value.
  template <void (*kOnExit)(T *)> static void set(T *value) {
    [[maybe_unused]] static const bool created = createKey(end<kOnExit>);
    if (pthread_setspecific(key, value) != 0)
      throw std::bad_alloc();
    Place &place = ownPlace();
    const void *none = nullptr;
    // The place is nobody's until its value is there, even for this thread's signal handlers.
    if (place.owner.compare_exchange_strong(none, &place)) {
      place.value = value;
      place.owner = __builtin_thread_pointer();
    }
  }

  static void clear() {
    pthread_setspecific(key, nullptr);
    const void *self = __builtin_thread_pointer();
    ownPlace().owner.compare_exchange_strong(self, nullptr);
  }

private:
  static constexpr unsigned kPlaceBits = 12;

  struct Place {
    std::atomic<const void *> owner;
    T *value;
  };

  [[gnu::always_inline]] static Place &ownPlace() {
    constexpr uint32_t kGoldenRatio = 0x9e3779b1;
    const auto page =
        static_cast<uint32_t>(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) >> 12);
    return places[page * kGoldenRatio >> (32 - kPlaceBits)];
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

  static inline constinit std::array<Place, size_t{1} << kPlaceBits> places{};
  static inline constinit pthread_key_t key{};
  static inline constinit std::atomic<bool> hasKey = false;
};

} // namespace cheri
