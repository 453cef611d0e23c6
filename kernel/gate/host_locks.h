// When a process closes any file descriptor of a file, Linux drops its record locks on that file,
// and a JVM's `FileLock`s are such locks. So while the host has one, what a sandbox closes is kept
// open here, and stands in for the next file descriptor that would be opened in the same way.
//
// All of this is thread-safe.
#pragma once

#include <sys/types.h>

#include <vector>

#include "cheri/kernel/host.h"

namespace cheri::kernel {

using Inode = std::pair<dev_t, ino_t>;

/// Whether the host, or anyone else, has another file descriptor with the same position and flags.
enum class Sharing : bool { Alone, Shared };

/// Whether the host has a record lock on an open regular file. True if in doubt.
bool hostHasLock(int fileDescriptor, Inode inode);

/// Closes a regular file now, or at a later call once the host has no lock on it. Unless it is
/// shared, the caller has released the locks that the file descriptor itself holds.
void closeKeepingHostLocks(HostFile file, Inode inode, Sharing sharing) noexcept;

/// Whether any file descriptor is being kept.
bool areFileDescriptorsKept();

/// A kept file descriptor as good as opening the file of `object` with `flags`, or `-ENOENT`.
Result takeKeptFileDescriptor(int object, int flags);

/// As `dup`, but it gives a kept duplicate if there is one.
Result duplicateHostFileDescriptor(int fileDescriptor);

/// Those of the whole process's file descriptors that have this file open.
std::vector<int> hostFileDescriptorsOf(Inode inode);

} // namespace cheri::kernel
