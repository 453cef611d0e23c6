#include "gate/file_mask.h"

#include <sys/stat.h>

#include "gate/bare_thread.h"

namespace cheri::kernel {
namespace {

/// Only setting a mask reveals it. It is asked for once, since a JVM has no way to change it.
mode_t hostMask() {
  static const auto kMask = static_cast<mode_t>(
      orThrow(onBareThread(BareFiles::Hosts, [] { return hostCall(SYS_umask, 0); })));
  return kMask;
}

} // namespace

mode_t FileMask::exchange(mode_t mask) {
  const mode_t hosts = hostMask();
  mask &= ACCESSPERMS;
  const mode_t old = own_.exchange(mask == hosts ? kHosts : mask);
  return old == kHosts ? hosts : old;
}

Result FileMask::apply(const std::function<Result()> &call) const {
  const mode_t mask = own_;
  if (mask == kHosts)
    return call();
  // Linux applies the mask itself, so default ACLs work, and no file is ever more open than it
  // should be.
  return onBareThread(BareFiles::Hosts, [&] {
    hostCall(SYS_umask, mask);
    return call();
  });
}

} // namespace cheri::kernel
