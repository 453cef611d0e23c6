// The elements and the critical regions of arrays, which are always copies.
#pragma once

#include "lane.h"

namespace cheri::helper {

/// Gives Java what has been stored to large critical arrays.
void publishArrays(Lane &lane);
/// Comes before Java runs. Elements are a copy, so those that are still to fetch must not change.
void completeElements(Lane &lane);
/// Comes before `array` is written, from the elements `except` if that is not null.
void beforeWrite(Lane &lane, uint64_t array, const void *except = nullptr);
/// Comes before a reference ends. Zero stands for any number of local ones.
void forgetReference(Lane &lane, uint64_t name);

/// At the end of a call: its critical arrays are released, and its elements become any thread's.
void keepOrReleaseArrays(Lane &lane, const CallFrame *call);
/// Drops the arrays that an abandoned call held.
void dropArrays(Lane &lane, const CallFrame *call);

} // namespace cheri::helper
