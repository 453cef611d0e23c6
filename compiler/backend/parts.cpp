#include "backend/parts.h"

#include "support/ir.h"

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

/// In instructions. Each part has to discard all the others first, so they are few and large.
constexpr uint64_t kSmallestPart = 40'000;
constexpr uint64_t kMostParts = 8;
constexpr unsigned kStackSize = 64 << 20;

using Part = SmallPtrSet<const Function *, 32>;

/// Neighbours stay together, and so does the order of the code.
std::vector<Part> divide(Module &module) {
  const uint64_t total = module.getInstructionCount();
  std::vector<Part> parts(std::min(bit_floor(total / kSmallestPart), kMostParts));
  uint64_t before = 0;
  for (const Function *function : parts.empty() ? SmallVector<Function *>() : definitions(module)) {
    const uint64_t size = function->getInstructionCount();
    parts[(before + size / 2) * parts.size() / (total + 1)].insert(function);
    before += size;
  }
  return parts;
}

/// Lets the parts name each other's symbols. The program chose those names, so none may be the
/// host's, which have no dot, or mean anything special to the assembler or the linker.
void shareSymbols(Module &module) {
  for (GlobalValue &global : module.global_values()) {
    if (!global.hasLocalLinkage())
      continue;
    std::string name = global.getName().str();
    for (char &each : name)
      if (isASCII(each) && !isAlnum(each) && each != '.' && each != '$')
        each = '_';
    if (name.starts_with('.') || !StringRef(name).contains('.'))
      name.insert(0, "cheri.");
    global.setName(name);
    global.setLinkage(GlobalValue::ExternalLinkage);
    global.setVisibility(GlobalValue::HiddenVisibility);
  }
}

/// The first part has all the data.
void keepOnly(Module &module, const Part &part, bool isFirst) {
  for (Function *function : definitions(module))
    if (!part.contains(function))
      function->deleteBody();
  for (GlobalVariable &global : module.globals())
    if (!isFirst)
      global.setInitializer(nullptr);
}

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

std::vector<NativeCode> generateInParts(Module &module, Generator generate) {
  const std::vector<Part> parts = divide(module);
  if (parts.size() < 2)
    return {};
  shareSymbols(module);
  std::vector<Worker> workers(parts.size());
  const unsigned cores = hardware_concurrency().compute_thread_count();
  unsigned running = 0;
  bool isWell = true;
  for (size_t index = 0; index < parts.size() && isWell; ++index) {
    isWell = workers[index].start([&] {
      keepOnly(module, parts[index], index == 0);
      return generate(module);
    });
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
