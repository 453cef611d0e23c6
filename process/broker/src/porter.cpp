#include "src/porter.h"

namespace cheri::process {

Result Porter::give(int file, bool closeOnExec) {
  return run({.kind = Errand::Kind::Take, .number = closeOnExec ? 1 : 0}, file);
}

void Porter::close(int number) { run({.kind = Errand::Kind::Close, .number = number}, -1); }

Result Porter::show(int number) { return run({.kind = Errand::Kind::Show, .number = number}, -1); }

Result Porter::run(Errand errand, int file) {
  constexpr int kMostError = 4095;
  const std::scoped_lock lock(mutex_);
  const int socket = socket_.number();
  int32_t answer = 0;
  Envelope reply(&answer, sizeof answer);
  // A helper that has stopped holds up one errand, and not each.
  if (isOwed_ && reply.receive(socket, false, MSG_DONTWAIT) <= 0)
    return -EIO;
  isOwed_ = Envelope(&errand, sizeof errand).send(socket, file, MSG_DONTWAIT) > 0;
  const bool wantsFile = errand.kind == Errand::Kind::Show;
  if (!isOwed_ || !awaitReadable({socket, -1}, kHelperPatience))
    return -EIO;
  const long size = reply.receive(socket, wantsFile, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  isOwed_ = false;
  if (reply.file() >= 0)
    return reply.file();
  return size != sizeof answer || answer < -kMostError || (wantsFile && answer >= 0) ? -EIO
                                                                                     : answer;
}

} // namespace cheri::process
