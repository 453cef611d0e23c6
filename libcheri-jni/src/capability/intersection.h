// The arithmetic of narrowing to a member. It is apart so that tests/proofs can run it on symbols.
#pragma once

#include <algorithm>

#include "capability/rights.h"

namespace cheri {

/// What `rights` has of the `length` bytes at `address`, which may be nothing.
constexpr Rights intersection(Rights rights, uint64_t address, uint64_t length) {
  const uint64_t end = address + std::min(length, UINT64_MAX - address);
  rights.base = std::clamp(address, rights.base, std::max(rights.base, rights.end));
  rights.end = std::max(rights.base, std::min(end, rights.end));
  return rights;
}

} // namespace cheri
