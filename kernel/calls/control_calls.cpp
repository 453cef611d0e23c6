// Flags, locks and device controls. Each command has bounds of its own, so each is listed.

#include <asm/termbits.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "cheri/format.h"
#include "gate/interface.h"

namespace cheri::kernel {
namespace {

/// `struct flock`, with its padding spelled out so that copies keep it.
struct Lock {
  int16_t type;
  int16_t whence;
  int32_t padding;
  off_t start;
  off_t length;
  pid_t process;
  int32_t endPadding;
};
static_assert(sizeof(Lock) == sizeof(struct flock));

/// Makes the range absolute, since the holder has a position of its own, and checks that the
/// guest's file descriptor is open in the mode that the lock needs.
Lock prepareLock(const OpenFile &file, Lock lock, bool takes) {
  const Result flags = orThrow(hostCall(SYS_fcntl, file.host, F_GETFL));
  const Result refused = lock.type == F_RDLCK ? O_WRONLY : O_RDONLY;
  if ((flags & O_PATH) != 0 || (takes && lock.type != F_UNLCK && (flags & O_ACCMODE) == refused))
    throw Errno{EBADF};
  if (lock.whence == SEEK_CUR) {
    // What cannot seek stays at zero.
    const Result position = std::max<Result>(hostCall(SYS_lseek, file.host, 0L, SEEK_CUR), 0);
    if (__builtin_add_overflow(lock.start, position, &lock.start))
      throw Errno{EOVERFLOW};
    lock.whence = SEEK_SET;
  }
  lock.process = 0;
  return lock;
}

Result takeLock(Caller &caller, int holder, const Lock &lock, bool waits) {
  const Result result = hostCall(SYS_fcntl, holder, F_OFD_SETLK, &lock);
  return waits && result == -EAGAIN ? caller.blockingCall(SYS_fcntl, holder, F_OFD_SETLKW, &lock)
                                    : result;
}

Result testLock(int holder, Lock lock, const InOut<Lock> &answer) {
  orThrow(hostCall(SYS_fcntl, holder, F_OFD_GETLK, &lock));
  Lock unchanged = answer.value;
  unchanged.type = F_UNLCK;
  answer.store(lock.type == F_UNLCK ? unchanged : lock);
  return 0;
}

Result controlLock(Caller &caller, const OwnFile &file, int command, const Dependent &argument) {
  const bool tests = command == F_GETLK || command == F_OFD_GETLK;
  const Lock lock = prepareLock(*file.open, argument.as<In<Lock>>().value, !tests);
  std::shared_ptr<OpenFile> shared;
  // A holder would keep a pipe or a device open, so such a file descriptor holds its own locks.
  if (file.open->type == S_IFREG &&
      (command == F_GETLK || command == F_SETLK || command == F_SETLKW))
    shared = caller.fileDescriptors().lockHolder(*file.open);
  else
    file.open->locked = true;
  const int holder = shared ? shared->host : file.host();
  if (tests)
    return testLock(holder, lock, argument.as<InOut<Lock>>());
  return takeLock(caller, holder, lock, command == F_SETLKW || command == F_OFD_SETLKW);
}

/// The host's standard streams keep their flags, but a library may set those that they have.
bool changesNoFlag(const OpenFile &file, int flags) {
  constexpr int kSettable = O_APPEND | O_ASYNC | O_DIRECT | O_NOATIME | O_NONBLOCK;
  return ((std::max<Result>(hostCall(SYS_fcntl, file.host, F_GETFL), 0) ^ flags) & kSettable) == 0;
}

Result control(Caller &caller, const AnyFile &file, int command, Dependent argument) {
  switch (command) {
  case F_DUPFD:
  case F_DUPFD_CLOEXEC:
    if (static_cast<uint32_t>(argument.number()) >= caller.fileDescriptors().end())
      return -EINVAL;
    return caller.install(file.open, command == F_DUPFD_CLOEXEC, argument.number());
  case F_GETFD:
    return caller.fileDescriptors().closesOnExec(file.number) ? FD_CLOEXEC : 0;
  case F_SETFD:
    caller.fileDescriptors().setCloseOnExec(file.number, (argument.number() & FD_CLOEXEC) != 0);
    return 0;
  case F_GETFL:
    // Standard input leads nowhere, but it is open.
    return file.host() < 0 ? O_RDONLY : hostCall(SYS_fcntl, file.host(), command);
  case F_GETPIPE_SZ:
  case F_GET_SEALS:
  case F_GETLEASE:
  case F_GETSIG:
    return hostCall(SYS_fcntl, file.host(), command);
  case F_SETPIPE_SZ:
    return hostCall(SYS_fcntl, OwnFile(caller, file.number).host(), command, argument.number());
  case F_SETFL:
    if (file.open->right == Right::Write && changesNoFlag(*file.open, argument.number()))
      return 0;
    // O_ASYNC would send the host signals.
    orThrow(hostCall(SYS_fcntl, OwnFile(caller, file.number).host(), F_SETFL,
                     argument.number() & ~O_ASYNC));
    file.open->noteFlags();
    return 0;
  case F_GETLK:
  case F_SETLK:
  case F_SETLKW:
  case F_OFD_GETLK:
  case F_OFD_SETLK:
  case F_OFD_SETLKW:
    return controlLock(caller, OwnFile(caller, file.number), command, argument);
  default:
    caller.deny(EINVAL, cheri::format("fcntl command {} is not available in a sandbox", command));
  }
}

Result lockWholeFile(Caller &caller, const OwnFile &file, int operation) {
  file.open->locked = true;
  const Result result = hostCall(SYS_flock, file.host(), operation | LOCK_NB);
  if (result != -EWOULDBLOCK || (operation & LOCK_NB) != 0)
    return result;
  return caller.blockingCall(SYS_flock, file.host(), operation);
}

template <typename T> Result getFromDevice(int host, unsigned request, const Dependent &argument) {
  return argument.as<Out<T>>().fill(
      [&](T *into) { return hostCall(SYS_ioctl, host, request, into); });
}

template <typename T>
Result setOnDevice(Caller &caller, int host, unsigned request, const Dependent &argument) {
  const T value = argument.as<In<T>>().value;
  return caller.blockingCall(SYS_ioctl, host, request, &value);
}

/// A request's number does not say whether its structure holds further pointers, which Linux would
/// follow unchecked. So even a rule can allow only the requests that are here.
Result controlDevice(Caller &caller, const AnyFile &file, unsigned request, Dependent argument) {
  switch (request) {
  case FIONREAD:
  case TIOCOUTQ:
  case TIOCMGET:
  case TIOCGPGRP:
    return getFromDevice<int>(file.host(), request, argument);
  case TIOCGWINSZ:
    return getFromDevice<winsize>(file.host(), request, argument);
  case TCGETS:
    return getFromDevice<termios>(file.host(), request, argument);
  case FIONBIO:
    orThrow(setOnDevice<int>(caller, file.host(), request, argument));
    file.open->noteFlags();
    return 0;
  case TIOCMSET:
  case TIOCMBIS:
  case TIOCMBIC:
    return setOnDevice<int>(caller, file.host(), request, argument);
  case TIOCSWINSZ:
    return setOnDevice<winsize>(caller, file.host(), request, argument);
  case TCSETS:
  case TCSETSW:
  case TCSETSF:
    return setOnDevice<termios>(caller, file.host(), request, argument);
  case TCSBRK:
  case TCXONC:
  case TCFLSH:
  case TIOCEXCL:
  case TIOCNXCL:
    return caller.blockingCall(SYS_ioctl, file.host(), request, long{argument.number()});
  default:
    caller.deny(ENOTTY,
                cheri::format("ioctl {:#x} is not available in a sandbox: the gate does not know "
                              "the bounds of its argument",
                              request));
  }
}

using enum Admission;
constexpr std::array kRows{
    row<control>(SYS_fcntl, Syscall),
    row<lockWholeFile>(SYS_flock, Syscall),
    row<controlDevice>(SYS_ioctl, ByRule),
};

} // namespace

std::span<const Row> controlCalls() { return kRows; }

} // namespace cheri::kernel
