// Compare-and-exchange that needs no locked instruction until there is a second thread.
#pragma once

#include <atomic>
#include <cstdint>

#include "platform/addresses.h"

namespace cheri {

/// A locked instruction waits for every earlier store, which makes `free` wait out the cache misses
/// of the code before it. Most sandboxes never have two threads at once.
class BiasedExchange {
public:
  BiasedExchange();

  /// Run this before a second thread can call `replace`. Throws `Exhausted`.
  void share();

  [[nodiscard]] bool replace(uint64_t &word, uint64_t expected, uint64_t desired) {
    if (!peek(shared_)) {
      poke(replacing_, true);
      // `share` turns this into a real fence.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      const bool alone = !peek(shared_);
      const bool matches = alone && peek(word) == expected;
      if (matches)
        poke(word, desired);
      poke(replacing_, false);
      if (alone) [[likely]]
        return matches;
    }
    return std::atomic_ref(word).compare_exchange_strong(expected, desired);
  }

private:
  bool shared_;
  /// Whether the first thread is known to have seen `shared_`.
  bool settled_;
  bool replacing_ = false;
};

} // namespace cheri
