// Direct buffers over a `MemorySegment`, whose memory its owner can free at any time.
#pragma once

#include "delegation/call.h"

namespace cheri::jvm {

void initializeSegments(JNIEnv *env);
bool isOverSegment(JNIEnv *env, jobject buffer);
/// Keeps the segment open until the call ends, and delegates `memory` for as long.
Pointer delegateSegment(Call &call, jobject buffer, std::span<std::byte> memory, Access access);
/// Makes a new buffer part of the segment that this call has as `memory`. Empty if there is none.
Keeper lendSegment(Call &call, Pointer memory);

} // namespace cheri::jvm
