// What the helper knows of an array without asking the JVM.
#pragma once

#include "lane.h"

namespace cheri::helper {

/// The index in `wire::kElementSizes` of `Boolean`, `Byte` and so on.
#define CHERI_ELEMENT(Type)                                                                        \
  (static_cast<unsigned>(Operation::New##Type##Array) -                                            \
   static_cast<unsigned>(Operation::NewBooleanArray))

/// Null unless it is an argument of the call, or has just been made.
const KnownArray *findKnown(const Lane &lane, uint64_t array);
/// Asks the JVM if need be, which faults unless it is an array of primitives.
ArrayShape shapeOf(Lane &lane, uint64_t array);
/// The elements that came with the call, unless they could have changed since.
const std::byte *findPreview(const Lane &lane, uint64_t array);
/// Zero stands for all.
void forgetKnown(Lane &lane, uint64_t array);

} // namespace cheri::helper
