#include "src/spawn.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "cheri/format.h"
#include "protocol.h"

namespace cheri::process {
namespace {

/// For `waitid`. Older headers lack it.
constexpr int kByPidfd = 3;

rlimit hostLimit(int resource) {
  rlimit limits{};
  hostCall(SYS_getrlimit, resource, &limits);
  return limits;
}

class SpawnOptions {
public:
  SpawnOptions() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    // In a group of its own, it survives a Ctrl-C for as long as the host's shutdown hooks need it.
    // An old glibc forks unless it is told not to.
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                               POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_USEVFORK);
  }
  SpawnOptions(const SpawnOptions &) = delete;
  SpawnOptions &operator=(const SpawnOptions &) = delete;
  ~SpawnOptions() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  /// `files` become 0, 1 and so on. Returns an error's number, or zero.
  int spawn(pid_t &id, int program, const std::vector<int> &files, std::vector<std::string> words,
            std::vector<std::string> environment) {
    const auto clearOf = [&](int file) {
      if (file >= std::ssize(files))
        return file;
      return moved_.emplace_back(hostCall(SYS_fcntl, file, F_DUPFD_CLOEXEC, files.size())).number();
    };
    for (int number = 0; const int file : files)
      orThrow(-posix_spawn_file_actions_adddup2(&actions_, clearOf(file), number++));
    return posix_spawn(&id, kernel::magicLink(clearOf(program)).c_str(), &actions_, &attributes_,
                       pointersTo(words).data(), pointersTo(environment).data());
  }

private:
  static std::vector<char *> pointersTo(std::vector<std::string> &strings) {
    std::vector<char *> pointers(strings.size() + 1);
    std::ranges::transform(strings, pointers.begin(), [](auto &each) { return each.data(); });
    return pointers;
  }

  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  /// Copies of the files whose numbers the child gives to others.
  std::vector<HostFile> moved_;
};

const char *describeStep(Step step) {
  switch (step) {
  case Step::Files:
    return "it could not arrange its file descriptors";
  case Step::Privileges:
    return "it could not give up its privileges";
  case Step::Limits:
    return "it could not set its limits";
  case Step::Landlock:
    return "Landlock refused it";
  case Step::Porter:
    return "it could not start a thread";
  case Step::Filter:
    return "Linux refused its seccomp filter";
  case Step::Close:
    return "a rule refuses `close`, which it needs";
  default:
    return "it could not read its instructions";
  }
}

std::string signalName(int number) {
  constexpr std::array kNames{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                              "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                              "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                              "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS"};
  return number >= 1 && number <= std::ssize(kNames) ? std::string("SIG") + kNames[number - 1]
                                                     : "signal " + std::to_string(number);
}

} // namespace

uint64_t stackSize() {
  // The C library takes the size from the limit that the helper inherits.
  constexpr uint64_t kUsual = 8 << 20;
  const rlim_t limit = hostLimit(RLIMIT_STACK).rlim_cur;
  return limit == RLIM_INFINITY ? kUsual : std::max<uint64_t>(limit, kUsual);
}

void failToStart(const std::string &name, const std::string &what, int error) {
  std::string message = cheri::format("cannot start a process for {}: {}", printable(name), what);
  if (error != 0)
    message += cheri::format(" ({})", std::strerror(error));
  for (const std::string &missing : missingForConfinement())
    message += "; this machine lacks " + missing;
  throw LoadError(message);
}

Spawned::Spawned(const Launch &launch, const std::vector<std::string> &environment,
                 const std::array<HostFile, 2> &streams) {
  if (launch.files.size() > kMostFiles)
    throw Errno{EINVAL};
  std::array<int, 2> ends{};
  orThrow(hostCall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
  socket_ = HostFile(ends[0]);
  const HostFile theirs(ends[1]);
  std::vector<int> files{theirs.number(), streams[0].number(), streams[1].number()};
  files.insert(files.end(), launch.files.begin(), launch.files.end());
  if (const int error = SpawnOptions().spawn(id_, launch.program, files,
                                             {"cheri-helper", launch.name}, environment))
    failToStart(launch.name, "Linux would not run its program", error);

  const Result opened = hostCall(kPidfdOpen, id_, 0);
  if (opened < 0) {
    ::kill(id_, SIGKILL);
    while (hostCall(SYS_wait4, id_, nullptr, 0, nullptr) == -EINTR) {
    }
    failToStart(launch.name, "it could not be watched", static_cast<int>(-opened));
  }
  pidfd_ = HostFile(opened);
}

Spawned::Confined Spawned::confine(const Launch &launch, const Numbering &numbering,
                                   std::span<const sock_filter> filter) {
  const auto terms = std::make_unique<Terms>();
  terms->parent = getpid();
  terms->files = static_cast<int32_t>(launch.files.size());
  terms->socket = numbering.porterSocket;
  static_assert(kMostStaleRuns == kernel::Succession::kMostRuns);
  for (size_t index = 0; const auto [first, end] : numbering.stale.runs())
    terms->stale.at(index++) = {first, end};
  terms->stackSize = stackSize();
  terms->length = static_cast<uint32_t>(std::min(filter.size(), terms->filter.size()));
  std::ranges::copy(filter.first(terms->length), terms->filter.begin());
  Envelope(terms.get(), offsetof(Terms, filter) + terms->length * sizeof(sock_filter))
      .send(socket_.number(), -1, MSG_DONTWAIT);

  HostFile listener;
  Progress report{};
  do {
    // Its program may have to be read from a disk, on a machine that is busy.
    if (!awaitReadable({socket_.number(), listener.number()}, 6 * kHelperPatience))
      failToStart(launch.name, "it did not answer", 0);
    Envelope reply(&report, sizeof report);
    const long size = reply.receive(socket_.number(), true, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (reply.file() >= 0)
      listener = HostFile(reply.file());
    if (size == -EAGAIN)
      failToStart(launch.name, describeStep(Step::Close), 0);
    if (size != sizeof report) {
      awaitReadable({pidfd(), -1}, kHelperPatience);
      failToStart(launch.name, "it " + ending(), 0);
    }
    if (report.error != 0)
      failToStart(launch.name, describeStep(report.step), report.error);
    if (listener.number() < 0)
      throw Errno{EMFILE};
  } while (report.step != Step::Done);
  // No library's code can run before the broker has opened it.
  const auto files = static_cast<rlim_t>(numbering.limit);
  const rlimit limits{.rlim_cur = files, .rlim_max = files};
  orThrow(hostCall(SYS_prlimit64, id_, RLIMIT_NOFILE, &limits, nullptr));
  return {.listener = std::move(listener),
          .socket = std::move(socket_),
          .waitsKillably = report.waitsKillably != 0};
}

void Spawned::sendKill() const { hostCall(kPidfdSendSignal, pidfd(), SIGKILL, nullptr, 0); }

void Spawned::kill() const {
  sendKill();
  awaitReadable({pidfd(), -1}, kHelperPatience);
}

void Spawned::reap() const {
  kill();
  siginfo_t ignored{};
  hostCall(SYS_waitid, kByPidfd, pidfd(), &ignored, WEXITED | WNOHANG, nullptr);
}

std::string Spawned::ending() const {
  siginfo_t status{};
  // If the host ignores `SIGCHLD`, Linux keeps no status.
  if (hostCall(SYS_waitid, kByPidfd, pidfd(), &status, WEXITED | WNOHANG | WNOWAIT, nullptr) != 0 ||
      status.si_pid == 0)
    return "ended";
  return status.si_code == CLD_EXITED ? cheri::format("exited with status {}", status.si_status)
                                      : "was killed by " + signalName(status.si_status);
}

} // namespace cheri::process
