// A real helper, which makes the calls that a test names, behind a real broker.
#pragma once

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "cheri/kernel/host.h"
#include "cheri/process/child.h"
#include "kernel/harness.h"
#include "orders.h"

namespace cheri::process {

namespace fs = std::filesystem;
using kernel::faultOf;
using kernel::HostFile;

inline HostFile openFile(const std::string &path, int flags = O_RDONLY) {
  return HostFile(kernel::hostCall(SYS_open, path.c_str(), flags | O_CLOEXEC, 0600));
}

inline bool isReadable(int file, int milliseconds = 0) {
  pollfd entry{.fd = file, .events = POLLIN, .revents = 0};
  return poll(&entry, 1, milliseconds) == 1 && (entry.revents & POLLIN) != 0;
}

struct Extras {
  std::vector<std::string> environment{};
  std::string library{};
  std::shared_ptr<policy::Learner> learner{};
};

class Puppet {
public:
  /// What `call` gives if the helper has ended.
  static constexpr int64_t kEnded = INT64_MIN;

  explicit Puppet(const std::string &policyText = "", const Extras &extras = {})
      : probe(policyText, extras.learner, serveInGate),
        arenaFile_(memfd_create("arena", MFD_CLOEXEC)) {
    std::array<int, 2> ends{};
    kernel::orThrow(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
    orders_ = HostFile(ends[0]);
    const HostFile theirs(ends[1]);
    kernel::orThrow(ftruncate(arenaFile_.number(), kArenaSize));
    arena_ = static_cast<char *>(
        mmap(nullptr, kArenaSize, PROT_READ | PROT_WRITE, MAP_SHARED, arenaFile_.number(), 0));
    const HostFile program = openFile(PUPPET);
    const HostFile library = extras.library.empty() ? HostFile() : openFile(extras.library);
    std::vector<Launch::Library> libraries;
    if (!extras.library.empty())
      libraries.push_back({extras.library, library.number()});
    child.emplace(Launch{.name = "probe",
                         .policy = policy::Policy::parse(policyText, "test", kernel::findSystemCall)
                                       .forClass("probe"),
                         .environment = extras.environment,
                         .program = program.number(),
                         .libraries = libraries,
                         .files = {theirs.number(), arenaFile_.number()},
                         .sharedMemory = arenaFile_.number()},
                  probe.process());
  }
  Puppet(const Puppet &) = delete;
  Puppet &operator=(const Puppet &) = delete;
  ~Puppet() { munmap(arena_, kArenaSize); }

  /// Makes a system call, or does a `Trick`. Strings are copied into the helper.
  template <typename... Arguments> int64_t call(int64_t what, const Arguments &...each) {
    start(what, each...);
    return finish();
  }
  template <typename... Arguments> void start(int64_t what, const Arguments &...each) {
    const Order order{.what = what, .arguments = {toWord(each)...}};
    send(orders_.number(), &order, sizeof order, MSG_NOSIGNAL);
  }
  /// Serves the helper until it answers or ends.
  int64_t finish() {
    for (;;) {
      std::array<pollfd, 3> entries{{{orders_.number(), POLLIN, 0},
                                     {child->listener(), POLLIN, 0},
                                     {child->exitFile(), POLLIN, 0}}};
      poll(entries.data(), entries.size(), -1);
      if (int64_t answer = 0; recv(orders_.number(), &answer, sizeof answer, MSG_DONTWAIT) > 0)
        return answer;
      if (entries[2].revents != 0)
        return kEnded;
      if (const std::optional<Notification> notification = child->receive())
        serve(*notification);
    }
  }
  Notification awaitNotification() {
    for (;; isReadable(child->listener(), -1))
      if (const std::optional<Notification> notification = child->receive())
        return *notification;
  }
  void serve(const Notification &notification) {
    ++served;
    probe.call(kServe, reinterpret_cast<uintptr_t>(this),
               reinterpret_cast<uintptr_t>(&notification));
  }

  /// Zeroed bytes in the helper. They last until the arena has gone round.
  uint64_t allocate(size_t size) {
    if (used_ + size > kArenaSize)
      used_ = 0;
    const uint64_t address = kArena + std::exchange(used_, (used_ + size + 15) / 16 * 16);
    std::memset(at(address), 0, size);
    return address;
  }
  [[nodiscard]] char *at(uint64_t address) const { return arena_ + (address - kArena); }
  template <typename T> uint64_t copy(const T &value) {
    const uint64_t address = allocate(sizeof value);
    std::memcpy(at(address), &value, sizeof value);
    return address;
  }
  template <typename T> [[nodiscard]] T load(uint64_t address) const {
    T value;
    std::memcpy(&value, at(address), sizeof value);
    return value;
  }
  template <typename T> uint64_t toWord(const T &value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return static_cast<uint64_t>(value);
    } else {
      const std::string &bytes = value;
      const uint64_t address = allocate(bytes.size() + 1);
      bytes.copy(at(address), bytes.size());
      return address;
    }
  }

  /// What a call gives that takes a buffer and its size last.
  template <typename First> std::string textFrom(int64_t what, const First &first) {
    const uint64_t buffer = allocate(4096);
    const int64_t result = call(what, first, buffer, 4095);
    return result < 0 ? "error " + std::to_string(-result) : at(buffer);
  }
  std::string read(int64_t file) { return textFrom(SYS_read, file); }
  [[nodiscard]] std::string log() const {
    std::string lines;
    for (const std::string &line : probe.logged)
      lines += line + "\n";
    return lines;
  }

  kernel::Probe probe;
  std::optional<Child> child;
  std::atomic<int> served = 0;

private:
  /// No call of the gate's has this number.
  static constexpr uint32_t kServe = 500;

  static Word serveInGate(Thread &thread, uint32_t number) {
    if (number != kServe)
      return kernel::Process::serve(thread, number);
    reinterpret_cast<Puppet *>(thread.argument(0).value)
        ->child->serve(thread, *reinterpret_cast<const Notification *>(thread.argument(1).value));
    return {};
  }

  HostFile orders_;
  HostFile arenaFile_;
  char *arena_;
  size_t used_ = 0;
};

#define EXPECT_LOGGED(puppet, text)                                                                \
  EXPECT_NE((puppet).log().find(text), std::string::npos) << (puppet).log()

/// Runs `body` on a thread for which a system call fails, as do the processes that it starts.
void withoutCall(uint32_t number, int error, const std::function<void()> &body);

} // namespace cheri::process
