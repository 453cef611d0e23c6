// A helper that makes whatever calls it is told to.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "cheri/process/confine.h"
#include "orders.h"

namespace cheri::process {
namespace {

std::array<pthread_t, 64> threads;
size_t threadCount = 0;
volatile sig_atomic_t caught = 0;

char *textAt(uint64_t address) { return reinterpret_cast<char *>(address); }

int64_t callLinux(const Order &order) {
  const auto [a, b, c, d, e, f] = order.arguments;
  const long result = syscall(order.what, a, b, c, d, e, f);
  return result == -1 ? -errno : result;
}

int64_t startThread(void *(*body)(void *), const Order &order) {
  const int error = pthread_create(&threads[threadCount], nullptr, body, new Order(order));
  threadCount += error == 0 ? 1 : 0;
  return error;
}

void *callOnThread(void *argument) {
  const auto [what, a, b, c, d, e] = static_cast<Order *>(argument)->arguments;
  return reinterpret_cast<void *>(callLinux({static_cast<int64_t>(what), {a, b, c, d, e}}));
}

void *swapByte(void *argument) {
  const auto &words = static_cast<Order *>(argument)->arguments;
  for (unsigned turn = 0;; ++turn) {
    *static_cast<volatile char *>(textAt(words[0])) = static_cast<char>(words[1 + turn % 2]);
    if (turn % 1001 == 0)
      sched_yield();
  }
}

int64_t runNewCode(uint64_t argument) {
  // mov %rdi, %rax; ret
  constexpr std::array<uint8_t, 4> kCode{0x48, 0x89, 0xf8, 0xc3};
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, kCode.data(), kCode.size());
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  return reinterpret_cast<int64_t (*)(uint64_t)>(page)(argument);
}

int64_t useLibraries() {
  pthread_attr_t attributes;
  std::array<char, 4096> path{};
  const time_t now = time(nullptr);
  tm local{};
  // Whether this locale exists depends on the machine.
  (void)std::setlocale(LC_ALL, "en_US.UTF-8");
  const std::array works{sysconf(_SC_NPROCESSORS_CONF) > 0,
                         get_nprocs() > 0,
                         sysconf(_SC_PHYS_PAGES) > 0,
                         pthread_getattr_np(pthread_self(), &attributes) == 0,
                         pthread_setname_np(pthread_self(), "renamed") == 0,
                         localtime_r(&now, &local) != nullptr,
                         realpath("/proc/self/status", path.data()) != nullptr,
                         open("/dev/urandom", O_RDONLY) >= 0,
                         open("/dev/null", O_RDWR) >= 0,
                         dlopen("libz.so.1", RTLD_NOW) != nullptr,
                         dlopen("libmissing.so.1", RTLD_NOW) == nullptr,
                         isatty(STDOUT_FILENO) == 0};
  int64_t failures = 0;
  for (size_t index = 0; index < works.size(); ++index)
    failures |= works[index] ? 0 : int64_t{1} << index;
  return failures;
}

int64_t obey(const Order &order) {
  const uint64_t first = order.arguments[0];
  const uint64_t second = order.arguments[1];
  switch (order.what) {
  case kLoad: {
    void *library = dlopen(textAt(first), RTLD_NOW);
    return library == nullptr ? -1 : reinterpret_cast<int (*)()>(dlsym(library, "outer"))();
  }
  case kStartThread:
    return startThread(callOnThread, order);
  case kSwapByte:
    return startThread(swapByte, order);
  case kJoinThread: {
    void *result = nullptr;
    pthread_join(threads[--threadCount], &result);
    return reinterpret_cast<int64_t>(result);
  }
  case kNameThread:
    return pthread_setname_np(threads[threadCount - 1], textAt(first));
  case kFill:
    std::memset(textAt(first), 1, second);
    return 0;
  case kCatchSignal:
    (void)std::signal(static_cast<int>(first), [](int number) { caught = number; });
    return raise(static_cast<int>(first)) == 0 ? caught : -errno;
  case kRunNewCode:
    return runNewCode(first);
  case kUseLibraries:
    return useLibraries();
  case kOldAbi: {
    int64_t result = 20; // getpid
    asm volatile("int $0x80" : "+a"(result));
    return result;
  }
  case kReadVariable:
    if (const char *value = std::getenv(textAt(first)))
      return stpcpy(textAt(second), value) - textAt(second);
    return -1;
  default:
    return callLinux(order);
  }
}

} // namespace
} // namespace cheri::process

int main() {
  using namespace cheri::process;
  const int orders = confine();
  if (mmap(textAt(kArena), kArenaSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, orders + 1,
           0) == MAP_FAILED)
    return 1;
  for (Order order{}; read(orders, &order, sizeof order) == sizeof order;) {
    const int64_t answer = obey(order);
    if (write(orders, &answer, sizeof answer) != sizeof answer)
      return 1;
  }
  // Only Linux, or the porter, may be what ends it when the test has gone.
  for (;;)
    pause();
}
