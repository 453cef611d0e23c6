// What a tag stands for, for reports and for <cheriintrin.h>.
#pragma once

#include "capability/rights.h"
#include "sandbox/seat.h"

namespace cheri {

enum class Origin : uint8_t {
  None,
  Function,
  Global,
  Constant,
  ThreadLocal,
  Local,
  Block,
  Mapping,
  Delegated,
  HostSealed,
  SealingKey,
  Unknown, ///< It has been revoked, and nothing else is remembered.
};

/// Another thread can make this out of date at once, so it authorises nothing by itself.
struct Inspection {
  Origin origin = Origin::None;
  bool live = false;
  /// `root` is the tag itself unless it was derived. Once dead, it keeps what is known of `base`
  /// and `end`, or zero.
  Rights rights{};
  const char *name = nullptr;
  /// Why the host revoked it.
  const char *why = nullptr;
};

Inspection inspect(const Seat &seat, Word capability);

} // namespace cheri
