// The `main` of every program that cheri-cc links: it runs the program's code in one sandbox.

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "cheri/kernel/gate.h"
#include "cheri/kernel/supervisor.h"

extern "C" const cheri::abi::Class cheri_class;

namespace cheri::kernel {
namespace {

/// What a shell reports for CheriBSD's SIGPROT.
constexpr int kFaultStatus = 162;
/// What a shell reports for a program that it cannot start.
constexpr int kCannotRunStatus = 126;

/// Only the first thread to get here is heard.
[[noreturn]] void stop(int status, const std::string &report) {
  static std::mutex first;
  first.lock();
  std::fprintf(stderr, "%s: %s%s", printable(cheri_class.name).c_str(), report.c_str(),
               report.ends_with('\n') ? "" : "\n");
  _exit(status);
}

class Terminal final : public Supervisor {
public:
  /// A program is denied only what no sandbox has, and reports the `errno` itself.
  void log(const std::string & /*message*/) override {}
  void threadFaulted(const Fault &fault) override { stop(kFaultStatus, fault.report()); }
};

/// Copies a null-terminated array of C strings into the sandbox.
Pointer copyStrings(Thread &thread, char **strings) {
  size_t count = 0;
  while (strings[count] != nullptr)
    ++count;
  const Pointer array = thread.allocate((count + 1) * sizeof(char *));
  for (size_t index = 0; index < count; ++index) {
    const size_t size = std::strlen(strings[index]) + 1;
    const Pointer copy = thread.allocate(size);
    std::memcpy(thread.writable(copy, size).data(), strings[index], size);
    thread.storeCapability(array + (index * sizeof(char *)), copy);
  }
  return array;
}

const abi::Function &entry(const SandboxClass &program, const std::string &name) {
  const abi::Function *function = program.find(name);
  if (function == nullptr)
    throw LoadError("the program lacks " + name);
  return *function;
}

/// Several times the user's limit, since checked code has larger frames than plain code.
uint64_t stackSize() {
  constexpr uint64_t kMiB = uint64_t{1} << 20;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return 8 * std::clamp<uint64_t>(limit.rlim_cur, 8 * kMiB, 128 * kMiB);
}

struct Arguments {
  int count;
  char **values;
};

void run(const Arguments &arguments, Supervisor &supervisor) {
  const std::shared_ptr<SandboxClass> program = SandboxClass::adopt(cheri_class);
  const std::shared_ptr<Sandbox> sandbox =
      Sandbox::create(program, {.memory = SandboxOptions::kMostMemory,
                                .firstStack = stackSize(),
                                .otherStacks = uint64_t{8} << 20,
                                .gate = Process::serve});
  sandbox->attach(Layer::Gate,
                  std::make_unique<Process>(Gate::forProgram(cheri_class.name), supervisor));

  const Visit visit(*sandbox, Visit::Timed::No);
  Thread &thread = visit.thread();
  const std::array words{integer(arguments.count), copyStrings(thread, arguments.values).word(),
                         copyStrings(thread, environ).word()};
  try {
    thread.call(entry(*program, "__cheri_entry_start"), std::span(words).last(1));
    thread.call(entry(*program, "__cheri_entry_main"), words);
  } catch (const Fault &fault) {
    // Another thread faulted first, and is about to report that.
    while (fault.kind() == FaultKind::Reset)
      pause();
    stop(kFaultStatus, fault.report());
  }
}

void *runThread(void *arguments) {
  Terminal terminal;
  try {
    run(*static_cast<Arguments *>(arguments), terminal);
  } catch (const std::exception &error) {
    stop(kCannotRunStatus, std::string("cannot run in a sandbox: ") + error.what());
  }
  stop(kFaultStatus, "the program's entry returned without calling exit");
}

} // namespace
} // namespace cheri::kernel

int main(int count, char **values) {
  using namespace cheri::kernel;
  Arguments arguments{.count = count, .values = values};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackSize());
  pthread_t thread{};
  if (const int error = pthread_create(&thread, &attributes, runThread, &arguments); error != 0)
    stop(kCannotRunStatus, std::string("cannot start a thread: ") + std::strerror(error));
  return pthread_join(thread, nullptr);
}
