// The helper gives up all but what its filter and its broker allow. This runs before any code of a
// library's, so it is trusted. Each step that fails is reported, and ends the helper.

#include "cheri/process/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "confine/steps.h"
#include "protocol.h"

namespace cheri::process {
namespace {

constexpr int kFailed = 125;
constexpr rlim_t kMostSignals = 4096;

// Older headers lack these.
constexpr long kCloseRange = 436;
constexpr unsigned kNewListener = 1U << 3;
constexpr unsigned kSyncWithoutThreadId = 1U << 4;
constexpr unsigned kWaitKillably = 1U << 5;

class Confinement {
public:
  int enter() {
    receiveTerms();
    closeInherited();
    fillStaleNumbers();
    dropPrivileges();
    setLimits();
    step_ = Step::Landlock;
    check(enterLandlock());
    step_ = Step::Porter;
    check(startPorter(socket_));
    installFilter();
    return socket_ + 1;
  }

private:
  long check(long result) const {
    if (result >= 0)
      return result;
    Progress report{.step = step_, .error = static_cast<int32_t>(-result), .waitsKillably = 0};
    Envelope(&report, sizeof report).send(socket_, -1);
    _exit(kFailed);
  }

  void receiveTerms() {
    const long size = check(rawCall(SYS_read, socket_, &terms_, sizeof terms_));
    if (static_cast<size_t>(size) != offsetof(Terms, filter) + terms_.length * sizeof(sock_filter))
      check(-EPROTO);
  }

  /// A JVM opens most files without `O_CLOEXEC`.
  void closeInherited() {
    step_ = Step::Files;
    const int first = kFirstFile + terms_.files;
    if (rawCall(kCloseRange, first, ~0U, 0) != 0) {
      DIR *folder = opendir("/proc/self/fd");
      if (folder == nullptr)
        check(-errno);
      errno = 0;
      while (const dirent *entry = readdir(folder)) {
        int number = 0;
        for (const char *digit = entry->d_name; *digit >= '0' && *digit <= '9'; ++digit)
          number = 10 * number + (*digit - '0');
        if (number >= first && number != dirfd(folder))
          rawCall(SYS_close, number);
      }
      check(-errno);
      closedir(folder);
    }

    // The host lowers this once it has the listener. Linux lets a process send a file only while
    // its user has fewer in flight than this limit, and another helper could have left many.
    limit(RLIMIT_NOFILE, RLIM_INFINITY);
    socket_ = static_cast<int>(check(rawCall(SYS_dup2, socket_, terms_.socket)));
    for (int index = 0; index < terms_.files; ++index) {
      check(rawCall(SYS_dup2, kFirstFile + index, socket_ + 1 + index));
      rawCall(SYS_close, kFirstFile + index);
    }
    // Standard input stays taken, so that no file is mistaken for it. Reading it fails.
    std::array<int, 2> ends{};
    check(rawCall(SYS_pipe, ends.data()));
    check(rawCall(SYS_dup2, ends[1], STDIN_FILENO));
    for (const int end : ends)
      rawCall(SYS_close, end);
  }

  /// Nearly every call fails with `EBADF` on what was opened with `O_PATH`. The filter sees to the
  /// rest, so these can never be closed to make room for more files.
  void fillStaleNumbers() const {
    if (terms_.stale[0][1] == 0)
      return;
    const long filler = check(rawCall(SYS_open, "/proc/self/fd/0", O_PATH));
    bool isStale = false;
    for (const auto &[first, end] : terms_.stale) {
      for (int number = first; number < end; ++number) {
        isStale |= number == filler;
        check(rawCall(SYS_dup2, filler, number));
      }
    }
    if (!isStale)
      rawCall(SYS_close, filler);
  }

  void dropPrivileges() {
    step_ = Step::Privileges;
    check(rawCall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
    // The host may be root.
    const __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    check(rawCall(SYS_capset, &header, none.data()));
    // After the change of credentials, which could undo it.
    check(rawCall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
    if (getppid() != terms_.parent)
      check(-ESRCH);
    check(rawCall(SYS_prctl, PR_SET_NAME, "cheri-helper"));
    // As in a JVM, the calls fail instead.
    for (const int number : {SIGPIPE, SIGXFSZ})
      if (std::signal(number, SIG_IGN) == SIG_ERR)
        check(-errno);
  }

  /// Sets both limits, but never raises the hard one.
  void limit(int resource, rlim_t wanted) const {
    rlimit limits{};
    check(rawCall(SYS_getrlimit, resource, &limits));
    limits.rlim_cur = limits.rlim_max = wanted < limits.rlim_max ? wanted : limits.rlim_max;
    check(rawCall(SYS_setrlimit, resource, &limits));
  }

  void setLimits() {
    step_ = Step::Limits;
    // Linux ignores zero if it pipes cores to a program, but one stops those too.
    limit(RLIMIT_CORE, 1);
    // Linux counts queued signals for each user, and the host needs its share to stop calls.
    rlimit signals{};
    check(rawCall(SYS_getrlimit, RLIMIT_SIGPENDING, &signals));
    limit(RLIMIT_SIGPENDING,
          signals.rlim_cur / 4 < kMostSignals ? signals.rlim_cur / 4 : kMostSignals);
    limit(RLIMIT_STACK, terms_.stackSize);
    limit(RLIMIT_RTPRIO, 0);
    limit(RLIMIT_NICE, 0);
  }

  void installFilter() {
    step_ = Step::Filter;
    const sock_fprog program{.len = static_cast<uint16_t>(terms_.length),
                             .filter = terms_.filter.data()};
    constexpr unsigned kFlags = kNewListener | SECCOMP_FILTER_FLAG_TSYNC | kSyncWithoutThreadId;
    Progress report{.step = Step::Close, .error = 0, .waitsKillably = 1};
    long listener = rawCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags | kWaitKillably, &program);
    if (listener == -EINVAL) {
      report.waitsKillably = 0;
      listener = rawCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, &program);
    }
    check(listener);
    check(Envelope(&report, sizeof report).send(socket_, static_cast<int>(listener)));
    // Whoever has the listener can allow any call, so a rule that refuses this is fatal.
    step_ = Step::Close;
    check(rawCall(SYS_close, listener));
    report.step = Step::Done;
    check(Envelope(&report, sizeof report).send(socket_, -1));
  }

  int socket_ = STDIN_FILENO;
  Step step_ = Step::Terms;
  Terms terms_{};
};

} // namespace

int confine() { return Confinement().enter(); }

} // namespace cheri::process
