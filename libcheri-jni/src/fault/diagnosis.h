// Turns a refusal into a fault: its kind, and a message that names the access and the object.
#pragma once

#include <string_view>

#include "cheri/fault.h"
#include "sandbox/seat.h"

namespace cheri {

/// `use` is the subject of the message, such as "call to 0x0".
Fault untagged(std::string_view use, uint64_t address);
Fault staleHandle(std::string_view use);

Fault refusedAccess(const Seat &seat, Access access, Word pointer, uint64_t size);
Fault refusedCall(const Seat &seat, Word target);
Fault refusedUnseal(const Seat &seat, Word sealed, SealType type);
Fault notABlock(const Seat &seat, std::string_view function, Word pointer);

/// The fault of a check in compiled code. Moves `site` on to the access that is to blame.
Fault failedCheck(const Seat &seat, uint32_t &site, Word pointer, uint64_t size);

} // namespace cheri
