// Mappings. The machine keeps them inside the sandbox, and enforces their permissions.

#include <fcntl.h>
#include <sys/mman.h>

#include "gate/interface.h"

namespace cheri::kernel {
namespace {

constexpr uint64_t kPageSize = 4096;

uint64_t wholePages(uint64_t size) {
  if (size == 0 || size > INT64_MAX)
    throw Errno{size == 0 ? EINVAL : ENOMEM};
  return (size + kPageSize - 1) & ~(kPageSize - 1);
}

Access toAccess(const Caller &caller, int protection) {
  if ((protection & PROT_EXEC) != 0)
    caller.deny(EACCES, "denied an executable mapping; no policy can grant it");
  if ((protection & PROT_WRITE) != 0)
    return Access::ReadWrite;
  return (protection & PROT_READ) != 0 ? Access::Read : Access::None;
}

Pointer orThrow(Pointer mapping) {
  if (mapping.isNull())
    throw Errno{errno};
  return mapping;
}

Pointer mapFile(Caller &caller, const OwnFile &file, uint64_t size, Access access, off_t offset,
                bool shared) {
  if (file.open->type != S_IFREG)
    throw Errno{ENODEV};
  const Result mode = kernel::orThrow(hostCall(SYS_fcntl, file.host(), F_GETFL)) & O_ACCMODE;
  if (mode == O_WRONLY || (shared && access == Access::ReadWrite && mode != O_RDWR))
    throw Errno{EACCES};
  caller.demand(Admission::ReadFileDescriptor);
  // `mprotect` can make it writable later.
  if (shared && mode == O_RDWR)
    caller.demand(Admission::WriteFileDescriptor);
  const FileRange range{
      .descriptor = file.host(), .offset = static_cast<uint64_t>(offset), .shared = shared};
  return orThrow(caller.thread.map(size, access, range));
}

Pointer map(Caller &caller, Opaque /*hint*/, uint64_t size, int protection, int flags, int file,
            off_t offset) {
  const int type = flags & MAP_TYPE;
  const bool shared = type == MAP_SHARED || type == MAP_SHARED_VALIDATE;
  if ((!shared && type != MAP_PRIVATE) || (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0 ||
      offset < 0 || offset % kPageSize != 0)
    throw Errno{EINVAL};
  const Access access = toAccess(caller, protection);
  if ((flags & MAP_ANONYMOUS) != 0)
    return orThrow(caller.thread.map(wholePages(size), access));
  return mapFile(caller, OwnFile(caller, file), wholePages(size), access, offset, shared);
}

Result unmap(Caller &caller, Opaque start, uint64_t size) {
  return caller.thread.unmap(start.pointer, wholePages(size)) ? 0 : -EINVAL;
}

Result protect(Caller &caller, Opaque start, uint64_t size, int protection) {
  const Access access = toAccess(caller, protection);
  if (start.pointer.address() % kPageSize != 0)
    return -EINVAL;
  return size == 0 || caller.thread.protect(start.pointer, wholePages(size), access) ? 0 : -EACCES;
}

/// A capability cannot grow, so a mapping only shrinks. Callers fall back to a new mapping.
Pointer remap(Caller &caller, Opaque start, uint64_t oldSize, uint64_t newSize, int flags) {
  const uint64_t kept = wholePages(newSize);
  const uint64_t had = wholePages(oldSize);
  if ((flags & ~MREMAP_MAYMOVE) != 0)
    throw Errno{EINVAL};
  if (kept > had)
    throw Errno{ENOMEM};
  if (kept < had && !caller.thread.unmap(start.pointer + kept, had - kept))
    throw Errno{EINVAL};
  return start.pointer;
}

Result synchronise(Caller &caller, Opaque start, uint64_t size, int flags) {
  // It reads nothing for the caller, and libraries use this error to test an address.
  if (caller.thread.remaining(start.pointer) < size)
    return -ENOMEM;
  const std::span<const std::byte> bytes = caller.thread.readable(start.pointer, size);
  return hostCall(SYS_msync, bytes.data(), bytes.size(), flags);
}

/// Advice that only affects speed is ignored. Of that which changes what memory holds, one kind is
/// taken, and the rest is refused as an older Linux would.
Result advise(Caller &caller, Opaque start, uint64_t size, int advice) {
  if (start.pointer.address() % kPageSize != 0)
    return -EINVAL;
  constexpr int kLastHint = 23; // MADV_POPULATE_WRITE
  if (advice < 0 || advice > kLastHint || advice == MADV_REMOVE)
    return -EINVAL;
  if (advice != MADV_DONTNEED || size == 0)
    return 0;
  const uint64_t pages = wholePages(size);
  // The host's pages may be huge, or have a file behind them that the sandbox was never given.
  if (!caller.thread.ownPointer(start.pointer.address()))
    return -EINVAL;
  try {
    return hostCall(SYS_madvise, caller.thread.writable(start.pointer, pages).data(), pages,
                    advice);
  } catch (const Fault &) {
    // Linux takes this advice on pages that cannot be written, so giving it is no bug.
    return -EINVAL;
  }
}

using enum Admission;
constexpr std::array kRows{
    row<map>(SYS_mmap, Free),
    row<unmap>(SYS_munmap, Free),
    row<protect>(SYS_mprotect, Free),
    row<remap>(SYS_mremap, Free),
    row<synchronise>(SYS_msync, Syscall),
    row<advise>(SYS_madvise, Free),
};

} // namespace

std::span<const Row> memoryCalls() { return kRows; }

} // namespace cheri::kernel
