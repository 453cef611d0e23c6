// The operations of CHERI_SERVICE_MACHINE. This header is C, because the sysroot includes it too.
//
// CHERI_SERVICE_ALLOCATE is `malloc(size)`: 16-byte aligned, never null for a size of zero, null
// past the quota. CHERI_SERVICE_FREE is `free(block)` and accepts null. Nothing here sets errno.
#pragma once

// NOLINTBEGIN(performance-enum-size,modernize-use-using): C has neither.
enum CheriMachineCall {
  /// (size) -> block of zeroes, or null.
  CHERI_MACHINE_ALLOCATE_ZEROED,
  /// (alignment, size) -> block, or null. Also null unless the alignment is a power of two.
  CHERI_MACHINE_ALLOCATE_ALIGNED,
  /// (block or null, size) -> block, or null with the old block untouched. Zero is a size like any.
  CHERI_MACHINE_REALLOCATE,
  /// (block or null) -> the size that was asked for, since bounds are exact.
  CHERI_MACHINE_USABLE_SIZE,
  /// (message). An ABORT fault.
  CHERI_MACHINE_ABORT,
  /// () -> the floating-point environment, laid out as MXCSR, with the x87 unit's flags merged in.
  CHERI_MACHINE_GET_FLOAT_ENVIRONMENT,
  /// (environment). Sets flags, rounding (of both units) and flush-to-zero until the current call
  /// into the sandbox ends. Exceptions stay masked.
  CHERI_MACHINE_SET_FLOAT_ENVIRONMENT,
  /// (change). Adds to the count of locks that this thread holds, without naming them.
  CHERI_MACHINE_COUNT_LOCKS,

  // The rest is behind <cheriintrin.h>.

  /// (capability, CheriField) -> that field.
  CHERI_MACHINE_INSPECT,
  /// () -> a capability that seals and unseals with an object type of its own.
  CHERI_MACHINE_NEW_SEALING_KEY,
  /// (capability) -> the address with no tag.
  CHERI_MACHINE_CLEAR_TAG,
  /// (capability, length). This and those below derive a capability that dies with its parent.
  CHERI_MACHINE_SET_BOUNDS,
  /// (capability, CheriPermission mask).
  CHERI_MACHINE_AND_PERMISSIONS,
  /// (capability, key).
  CHERI_MACHINE_SEAL,
  /// (sealed capability, key).
  CHERI_MACHINE_UNSEAL,

  // The compiler calls these for -fsubobject-bounds.

  /// (member, length) -> a capability for as much of that range as `member` has.
  CHERI_MACHINE_NARROW_TO_MEMBER,
  /// (name, length, offset, size, is a store). A BOUNDS fault. The name ends at a space.
  CHERI_MACHINE_OUTSIDE_MEMBER,

  // The C library calls these, so that a call can be abandoned and a sandbox can end in good order.

  /// (lock, release). The thread is about to take a lock. `release(lock)` would let go of it; null
  /// says that nothing can. A thread that waits for the lock uses a futex at that address.
  CHERI_MACHINE_HOLD_LOCK,
  /// (lock). The thread has let go of it, or has failed to take it.
  CHERI_MACHINE_DROP_LOCK,
  /// (CheriHook, function).
  CHERI_MACHINE_SET_HOOK,
  /// (head, offset of previous, offset of next). The list of open streams. A stream that only this
  /// list names can still be a leak.
  CHERI_MACHINE_LIST_STREAMS,

  CHERI_MACHINE_CALL_COUNT,
};

/// Functions of the C library that the host calls.
enum CheriHook {
  /// (attempt). Writes what streams have buffered. After a fault it is called with the next number.
  CHERI_HOOK_FLUSH,
  /// (stream). Closes a stream that has leaked.
  CHERI_HOOK_CLOSE_STREAM,
  /// (). The host's process is exiting.
  CHERI_HOOK_EXIT,
  /// (). The host's thread is ending. It is called only on threads that have set it.
  CHERI_HOOK_THREAD_EXIT,

  CHERI_HOOK_COUNT,
};

enum CheriField {
  CHERI_FIELD_TAG,
  CHERI_FIELD_BASE,
  CHERI_FIELD_LENGTH,
  CHERI_FIELD_PERMISSIONS,
  CHERI_FIELD_TYPE,
};

enum CheriPermission {
  CHERI_PERM_EXECUTE = 1 << 1,
  CHERI_PERM_LOAD = 1 << 2,
  CHERI_PERM_STORE = 1 << 3,
  /// Tags move through a capability only while it has neither of these two removed.
  CHERI_PERM_LOAD_CAP = 1 << 4,
  CHERI_PERM_STORE_CAP = 1 << 5,
  CHERI_PERM_SEAL = 1 << 7,
  CHERI_PERM_UNSEAL = 1 << 9,
};

enum CheriObjectType {
  CHERI_OTYPE_UNSEALED = 0,
  CHERI_OTYPE_SENTRY = 1,
  /// References, field IDs and method IDs have this type and the next two.
  CHERI_OTYPE_FIRST_HOST = 2,
  CHERI_OTYPE_FIRST_USER = 16,
};
// NOLINTEND(performance-enum-size,modernize-use-using)
