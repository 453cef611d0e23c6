#include "platform/biased_exchange.h"

#include <thread>

#include "cheri/membarrier.h"
#include "cheri/sandbox.h"

namespace cheri {

BiasedExchange::BiasedExchange() : shared_(!membarrier::exists()), settled_(shared_) {}

void BiasedExchange::share() {
  if (settled_)
    return;
  poke(shared_, true);
  if (!membarrier::prepare() || !membarrier::fenceAllThreads())
    throw Exhausted("cannot let a second thread into a sandbox: membarrier failed");
  while (peek(replacing_))
    std::this_thread::yield();
  settled_ = true;
}

} // namespace cheri
