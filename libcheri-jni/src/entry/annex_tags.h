// Stores of tags that involve an annex. Each takes the annex's lock, and throws a `Fault` that
// retires the sandbox if its memory has no room for the tags.
#pragma once

#include "sandbox/seat.h"

namespace cheri {

/// Does nothing unless `address` is in an annex.
void storeTagInAnnex(SandboxState &sandbox, uint64_t address, Tag tag);

/// As `abi::Context::copyTags`, where either range may be outside the region.
void copyTagsWithAnnex(const Seat &seat, uint64_t to, uint64_t from, uint64_t size);

} // namespace cheri
