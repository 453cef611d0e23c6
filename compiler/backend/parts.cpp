#include "backend/parts.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/Threading.h>
#include <llvm/Support/thread.h>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

using namespace llvm;

namespace cheri::compiler {
namespace {

constexpr unsigned kStackSize = 64 << 20;

/// A process that generates one part, and the file in memory where it leaves the result.
class Worker {
public:
  Worker() = default;
  Worker(const Worker &) = delete;
  Worker &operator=(const Worker &) = delete;
  ~Worker() {
    if (file_ >= 0)
      close(file_);
  }

  [[nodiscard]] bool start(function_ref<std::optional<NativeCode>()> work) {
    const pid_t process = file_ >= 0 ? fork() : -1;
    if (process != 0)
      return process > 0;
    // The temporary files, and the buffers of the streams, are the parent's.
    sys::unregisterHandlers();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A new thread gets a new arena from malloc. The old one is fragmented, and shared until
    // written.
    std::optional<NativeCode> code;
    llvm::thread(std::optional(kStackSize), [&] { code = work(); }).join();
    if (!code)
      _exit(EXIT_FAILURE);
    raw_fd_ostream stream(file_, /*shouldClose=*/false);
    stream << code->largestFrame << ' ' << code->object;
    stream.flush();
    _exit(stream.has_error() ? EXIT_FAILURE : EXIT_SUCCESS);
  }

  /// For when the process has succeeded.
  [[nodiscard]] std::optional<NativeCode> result() const {
    const auto contents = MemoryBuffer::getOpenFile(file_, "part", /*FileSize=*/UINT64_MAX);
    if (!contents)
      return std::nullopt;
    const auto [frame, object] = (*contents)->getBuffer().split(' ');
    NativeCode code{object};
    return to_integer(frame, code.largestFrame) ? std::optional(std::move(code)) : std::nullopt;
  }

private:
  int file_ = memfd_create("part", MFD_CLOEXEC);
};

/// Waits for any worker, and says whether it succeeded.
bool awaitWorker() {
  int status = 0;
  return sys::RetryAfterSignal(-1, wait, &status) > 0 && status == 0;
}

} // namespace

std::vector<NativeCode> runParts(size_t count, Generator generate) {
  std::vector<Worker> workers(count);
  const unsigned cores = hardware_concurrency().compute_thread_count();
  unsigned running = 0;
  bool isWell = true;
  for (size_t index = 0; index < count && isWell; ++index) {
    isWell = workers[index].start([&] { return generate(index); });
    if (isWell && ++running == cores) {
      isWell = awaitWorker();
      --running;
    }
  }
  for (; running > 0; --running)
    isWell &= awaitWorker();

  std::vector<NativeCode> results;
  for (const Worker &worker : workers) {
    std::optional<NativeCode> code = isWell ? worker.result() : std::nullopt;
    if (!code)
      return {};
    results.push_back(std::move(*code));
  }
  return results;
}

} // namespace cheri::compiler
