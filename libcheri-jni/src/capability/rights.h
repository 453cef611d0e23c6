// What a capability allows, in CHERI's terms.
#pragma once

#include <compare>
#include <cstdint>

#include "capability/descriptor.h"
#include "cheri/capability.h"
#include "cheri/machine_calls.h"

namespace cheri {

inline constexpr uint32_t kTagPermissions = CHERI_PERM_LOAD_CAP | CHERI_PERM_STORE_CAP;

constexpr uint32_t permissionsFor(Access access) {
  return (access != Access::None ? CHERI_PERM_LOAD : 0) |
         (access == Access::ReadWrite ? CHERI_PERM_STORE : 0);
}

constexpr uint32_t objectTypeOf(SealType type) {
  return CHERI_OTYPE_FIRST_HOST + static_cast<uint32_t>(type);
}

struct Rights {
  /// The tag that this was derived from, which takes it along when it dies; or zero.
  Tag root = 0;
  uint32_t permissions = 0;
  uint64_t base = 0;
  uint64_t end = 0;
  uint64_t type = CHERI_OTYPE_UNSEALED;
  /// The one address at which a sealed capability is valid.
  uint64_t sealedAt = 0;

  auto operator<=>(const Rights &) const = default;

  [[nodiscard]] bool sealed() const { return type != CHERI_OTYPE_UNSEALED; }
  [[nodiscard]] bool allows(uint32_t wanted) const {
    return !sealed() && (permissions & wanted) == wanted;
  }
  [[nodiscard]] Descriptor descriptor(uint64_t tagMask) const {
    return {base, allows(CHERI_PERM_LOAD) ? end : 0, allows(CHERI_PERM_STORE) ? end : 0,
            allows(kTagPermissions) ? tagMask : 0};
  }

  static Rights over(std::span<std::byte> memory, Access access) {
    const uint64_t base = addressOf(memory.data());
    return {.permissions = permissionsFor(access), .base = base, .end = base + memory.size()};
  }
  static Rights sealedAs(uint64_t type, uint64_t address) {
    return {.base = address, .end = address, .type = type, .sealedAt = address};
  }
};

/// The addresses of what the host seals are no machine addresses: their top byte is one of these.
inline constexpr uint64_t kSharedSealPrefix = 0x5e;
inline constexpr uint64_t kPrivateSealPrefix = 0x6e;
inline constexpr unsigned kSealPrefixShift = 56;

} // namespace cheri
