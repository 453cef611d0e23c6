#include "thread_end.h"

#include <pthread.h>

#include <climits>

#include "heap.h"
#include "lane.h"

namespace cheri::helper {
namespace {

/// It is the first key, and glibc keeps the first few without `malloc`.
constinit pthread_key_t key = 0;
constinit bool hasKey = false;

/// Its value counts the rounds of destructors.
void onThreadEnd(void *round) {
  if (addressOf(round) < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(key, at(addressOf(round) + 1));
    return;
  }
  Lane::closeCurrent();
  leaveHeap();
}

} // namespace

void awaitThreadEnd() {
  // The first thread comes here before there is a second.
  if (!hasKey)
    hasKey = pthread_key_create(&key, onThreadEnd) == 0;
  if (pthread_getspecific(key) == nullptr)
    pthread_setspecific(key, at(1));
}

} // namespace cheri::helper
