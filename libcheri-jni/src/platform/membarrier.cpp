#include "cheri/membarrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cheri::membarrier {
namespace {

long request(int command) { return syscall(SYS_membarrier, command, 0, 0); }

} // namespace

bool exists() {
  static const long commands = request(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

bool prepare() { return request(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0; }

bool isReady() {
  static const bool works = prepare() && fenceAllThreads();
  return works;
}

bool fenceAllThreads() { return request(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0; }

} // namespace cheri::membarrier
