// A sandbox of the probe class behind a real gate, and a scratch folder to aim it at.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "cheri/kernel/describe.h"
#include "cheri/kernel/gate.h"
#include "cheri/kernel/supervisor.h"

namespace cheri::kernel {

namespace fs = std::filesystem;

class Probe final : public Supervisor {
public:
  explicit Probe(const std::string &policyText = "",
                 std::shared_ptr<policy::Learner> learner = nullptr,
                 Service gate = Process::serve) {
    static const std::shared_ptr<SandboxClass> kClass = SandboxClass::load(PROBE_CLASS);
    const auto policy = policy::Policy::parse(policyText, "test", findSystemCall).forClass("probe");
    sandbox = Sandbox::create(kClass,
                              {.memory = policy->memory, .timeout = policy->timeout, .gate = gate});
    sandbox->attach(Layer::Gate,
                    std::make_unique<Process>(Gate("probe", policy, std::move(learner)), *this));
    run("__cheri_entry_start", {allocate(sizeof(char *)).word()});
  }

  /// Its threads use this object until they let go of the sandbox.
  ~Probe() override {
    sandbox->retire("the test is over");
    while (sandbox.use_count() > 1)
      sched_yield();
  }

  Word run(const char *name, const std::vector<Word> &arguments = {}) const {
    const Visit visit(*sandbox);
    return visit.thread().call(*sandbox->sandboxClass().find(name), arguments);
  }

  /// Makes a system call. Strings are copied into the sandbox.
  template <typename... Arguments> Pointer callForPointer(long number, const Arguments &...each) {
    std::vector<Word> words{integer(number), toWord(each)...};
    words.resize(7);
    return Pointer(run("Java_call", words));
  }
  template <typename... Arguments> int64_t call(long number, const Arguments &...each) {
    return static_cast<int64_t>(callForPointer(number, each...).address());
  }

  [[nodiscard]] Pointer allocate(size_t size) const {
    return Visit(*sandbox).thread().allocate(size);
  }
  template <typename T> [[nodiscard]] Pointer copy(const T &value) const {
    const Pointer block = allocate(sizeof value);
    Visit(*sandbox).thread().store(block, value);
    return block;
  }
  template <typename T> [[nodiscard]] T load(Pointer from) const {
    return Visit(*sandbox).thread().load<T>(from);
  }
  [[nodiscard]] std::string text(Pointer from) const {
    return Visit(*sandbox).thread().copyString(from);
  }
  /// What one `read` gives.
  std::string read(int64_t file) {
    const Pointer buffer = allocate(64);
    const int64_t result = call(SYS_read, file, buffer, 63);
    return result < 0 ? "error " + std::to_string(-result) : text(buffer);
  }

  /// Returns once `count` threads are inside, and all wait: only then can a sweep start at once.
  void awaitWaiters(size_t count) const {
    while (sandbox->threadsInside() != count || !sandbox->sweep())
      sched_yield();
  }

  [[nodiscard]] Process &process() const { return Process::of(*sandbox); }

  void log(const std::string &message) override {
    const std::scoped_lock lock(mutex);
    logged.push_back(message);
  }
  void countDenial() override { ++denials; }
  bool hasSecurityManager() override { return static_cast<bool>(securityManager); }
  bool permits(const Permission &permission) override {
    return securityManager(permission.name + " " + permission.action);
  }
  void threadFaulted(const Fault &fault) override { threadFault = static_cast<int>(fault.kind()); }

  std::shared_ptr<Sandbox> sandbox;
  std::mutex mutex;
  std::vector<std::string> logged;
  /// Is asked about "name action".
  std::function<bool(const std::string &)> securityManager;
  std::atomic<int> denials = 0;
  std::atomic<int> threadFault = -1;

  template <typename T> [[nodiscard]] Word toWord(const T &value) const {
    if constexpr (std::is_same_v<T, Pointer>) {
      return value.word();
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return integer(value);
    } else {
      const std::string &bytes = value;
      const Pointer block = allocate(bytes.size() + 1);
      bytes.copy(
          reinterpret_cast<char *>(Visit(*sandbox).thread().writable(block, bytes.size()).data()),
          bytes.size());
      return block.word();
    }
  }
};

/// The kind of the fault that `action` raises, or "none".
template <typename Action> std::string faultOf(const Action &action) {
  try {
    action();
  } catch (const Fault &fault) {
    return std::string(name(fault.kind()));
  }
  return "none";
}

/// Has the files `open/file`, `open/sub/deep`, `opener/file` and `secret/file`.
class Scratch : public testing::Test {
protected:
  void SetUp() override {
    std::string name = fs::canonical(testing::TempDir()) / "cheri-kernel-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root = name;
    for (const char *file : {"open/file", "open/sub/deep", "opener/file", "secret/file"}) {
      fs::create_directories(fs::path(at(file)).parent_path());
      std::ofstream(at(file)) << file;
    }
  }
  void TearDown() override { fs::remove_all(root); }

  [[nodiscard]] std::string at(const std::string &name) const { return root + "/" + name; }
  [[nodiscard]] std::string grant(const std::string &key, const std::string &name) const {
    return "probe." + key + " = " + at(name) + "\n";
  }
  [[nodiscard]] std::string grantBoth(const std::string &name) const {
    return grant("read", name) + grant("write", name);
  }
  [[nodiscard]] std::string contents(const std::string &name) const {
    std::ifstream file(at(name));
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string root;
};

} // namespace cheri::kernel
