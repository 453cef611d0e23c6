#include "biased_exchange.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "cheri/sandbox.h"

namespace cheri {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

bool canFenceOtherThreads() {
  static const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

} // namespace

BiasedExchange::BiasedExchange() : shared_(!canFenceOtherThreads()), settled_(shared_) {}

void BiasedExchange::share() {
  if (settled_)
    return;
  poke(shared_, true);
  if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0 ||
      membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
    throw Exhausted("cannot let a second thread into a sandbox: membarrier failed");
  while (peek(replacing_))
    std::this_thread::yield();
  settled_ = true;
}

} // namespace cheri
