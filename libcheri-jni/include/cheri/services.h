// The ways out of a sandbox. This header is C, because the sysroot includes it too.
#pragma once

// NOLINTBEGIN(performance-enum-size,modernize-use-using): C has neither.
enum CheriService {
  CHERI_SERVICE_ALLOCATE, ///< `malloc(size)`.
  CHERI_SERVICE_FREE,     ///< `free(block)`.
  CHERI_SERVICE_MACHINE,  ///< The rest of the capability machine: see cheri/machine_calls.h.
  CHERI_SERVICE_GATE,     ///< System calls: the operation is the call's number.
  CHERI_SERVICE_JNI,      ///< The checked JNI.
  CHERI_SERVICE_COUNT
};

enum { CHERI_MAX_ARGUMENTS = 8 };
// NOLINTEND(performance-enum-size,modernize-use-using)
