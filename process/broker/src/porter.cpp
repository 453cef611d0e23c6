#include "src/porter.h"

#include <linux/sockios.h>

namespace cheri::process {

Result Porter::give(int file, bool closeOnExec) {
  return run({.kind = Errand::Kind::Take, .number = closeOnExec ? 1 : 0}, file);
}

void Porter::close(int number) { run({.kind = Errand::Kind::Close, .number = number}, -1); }

Result Porter::show(int number) { return run({.kind = Errand::Kind::Show, .number = number}, -1); }

bool Porter::hasSpokenOutOfTurn() {
  // An errand that holds the lock has looked already.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
    isReady();
  return hasSpokenOutOfTurn_;
}

bool Porter::isReady() {
  const int socket = socket_.number();
  int32_t late = 0;
  if (isOwed_ && Envelope(&late, sizeof late).receive(socket, false, MSG_DONTWAIT) == -EAGAIN)
    return false;
  isOwed_ = false;
  // An errand that was answered but never received still has its file in flight.
  int unreceived = 0;
  hostCall(SYS_ioctl, socket, SIOCOUTQ, &unreceived);
  if (unreceived > 0 || awaitReadable({socket, -1}, {}))
    hasSpokenOutOfTurn_ = true;
  return !hasSpokenOutOfTurn_;
}

Result Porter::run(Errand errand, int file) {
  constexpr int kMostError = 4095;
  // A slow porter must not keep a Java thread behind all of the helper's own, past its timeout.
  // glibc 2.17 can wait by no other clock.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + kHelperPatience);
  // A helper that has stopped holds up one errand, and not each.
  if (!lock || !isReady())
    return -EIO;
  const int socket = socket_.number();
  isOwed_ = Envelope(&errand, sizeof errand).send(socket, file, MSG_DONTWAIT) > 0;
  if (!isOwed_ || !awaitReadable({socket, -1}, kHelperPatience))
    return -EIO;
  const bool wantsFile = errand.kind == Errand::Kind::Show;
  int32_t answer = 0;
  Envelope reply(&answer, sizeof answer);
  const long size = reply.receive(socket, wantsFile, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  isOwed_ = false;
  if (reply.file() >= 0)
    return reply.file();
  return size != sizeof answer || answer < -kMostError || (wantsFile && answer >= 0) ? -EIO
                                                                                     : answer;
}

} // namespace cheri::process
