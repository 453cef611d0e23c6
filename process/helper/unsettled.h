// The direct buffers whose copies may differ from Java's bytes. Any thread can use their pages with
// no signal, through an address that the library has kept, so its own crossing must settle them.
#pragma once

#include <memory>
#include <vector>

#include "window.h"

namespace cheri::helper {

// The window's mutex is held for these two.

/// Comes before any of its pages can be used.
void noteUnsettled(Window &window);
void noteSettled(Window &window);

/// Says that a call has used a buffer whose address it did not ask for.
void noteKeptAddress();

[[nodiscard]] bool isAnyUnsettled();
/// Those that the lane's thread must settle at this crossing.
[[nodiscard]] std::vector<std::shared_ptr<Window>> unsettledFor(const Lane &lane);

} // namespace cheri::helper
