// The verdict on each system call of a helper's. Any call that is not named here is denied.

#include "cheri/process/defaults.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "src/handlers.h"

namespace cheri::process {
namespace {

using policy::Comparison;
using policy::Condition;
using Conditions = std::vector<Condition>;

/// They act only on the helper itself, or on file descriptors that it has.
constexpr std::string_view kOwnAffairs =
    // File descriptors.
    "read readv pread64 preadv preadv2 pwrite64 pwritev pwritev2 lseek close dup dup2 "
    "dup3 fstat fstatfs fsync fdatasync syncfs sync sync_file_range ftruncate fallocate fadvise64 "
    "readahead flock getdents getdents64 fgetxattr flistxattr sendfile splice tee copy_file_range "
    "pipe pipe2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime "
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 recvfrom recvmsg recvmmsg shutdown getsockname getpeername "
    // Memory.
    "brk munmap mremap mprotect msync mincore mlock mlock2 munlock mlockall munlockall mbind "
    "get_mempolicy set_mempolicy membarrier pkey_alloc pkey_free pkey_mprotect mseal "
    // Threads.
    "futex futex_waitv set_robust_list set_tid_address rseq arch_prctl gettid getcpu sched_yield "
    "sched_get_priority_min sched_get_priority_max "
    // Signals and time.
    "rt_sigaction rt_sigprocmask rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack pause "
    "alarm getitimer setitimer timer_settime timer_gettime timer_getoverrun timer_delete nanosleep "
    "gettimeofday time times "
    // The process. It has no child to wait for.
    "getpid getppid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups getrlimit "
    "getrusage getcwd sysinfo getrandom wait4 waitid";

/// From version 2.42, glibc uses the forms that end in 2.
constexpr auto kKnownRequests = std::to_array<uint32_t>(
    {TCGETS,   TCSETS,     TCSETSW,    TCSETSF,  TCGETS2,  TCSETS2,  TCSETSW2,
     TCSETSF2, TCSBRK,     TCXONC,     TCFLSH,   TIOCEXCL, TIOCNXCL, TIOCGPGRP,
     TIOCOUTQ, TIOCGWINSZ, TIOCSWINSZ, TIOCMGET, TIOCMSET, TIOCMBIS, TIOCMBIC});

Condition equals(uint8_t argument, int64_t value) {
  return {.argument = argument, .value = static_cast<uint64_t>(value)};
}

Condition masked(uint8_t argument, uint64_t mask, uint64_t value) {
  return {.argument = argument, .mask = mask, .value = value};
}

class Defaults {
public:
  explicit Defaults(const Numbering &numbering) {
    const int porterSocket = numbering.porterSocket;
    table_.otherwise = Verdict::deny(ENOSYS);
    for (const char *name : {"exit", "exit_group", "rt_sigreturn", "restart_syscall"})
      table_.add(callNumber(name).value(), {}, Verdict::allow(), Standing::Fixed);
    for (const uint32_t call : {SYS_sendmsg, SYS_recvmsg})
      table_.add(call, {equals(0, porterSocket)}, Verdict::allow(), Standing::Fixed);
    // Only the launch's files are above it.
    const Condition isRuntimes{.comparison = Comparison::Greater,
                               .value = static_cast<uint64_t>(porterSocket)};
    for (const uint32_t call : {SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_fallocate})
      table_.add(call, {isRuntimes}, Verdict::allow(), Standing::Fixed);
    for (const kernel::StaleNumbers::Run run : numbering.stale.runs())
      addStale(run);
    addAll(kOwnAffairs, Verdict::allow());
    addFiles();
    addSockets();
    addMemory();
    addThreads();
    addProcess();
    // Last, since the cases above take the plain uses of some of these from the broker.
    for (const uint32_t call : copiedCalls())
      table_.add(call, {}, Verdict::broker());
  }

  CallTable take() { return std::move(table_); }

private:
  template <typename Visit> static void forEach(std::string_view names, const Visit &visit) {
    for (size_t start = 0; start < names.size();) {
      const size_t end = std::min(names.find(' ', start), names.size());
      visit(callNumber(names.substr(start, end - start)).value());
      start = end + 1;
    }
  }

  void addAll(std::string_view names, const Verdict &verdict, const Conditions &conditions = {}) {
    forEach(names, [&](uint32_t call) { table_.add(call, conditions, verdict); });
  }

  void allowEach(uint32_t call, uint8_t argument, std::initializer_list<int64_t> values,
                 const Conditions &others = {}) {
    for (const int64_t value : values) {
      Conditions conditions = others;
      conditions.push_back(equals(argument, value));
      table_.add(call, conditions, Verdict::allow());
    }
  }

  /// These are the calls that would work on the file that fills a stale number, or replace it.
  void addStale(kernel::StaleNumbers::Run run) {
    const auto add = [&](uint32_t call, uint8_t lowest, uint8_t highest, int error) {
      table_.add(call,
                 {{.argument = highest,
                   .comparison = Comparison::GreaterOrEqual,
                   .value = static_cast<uint64_t>(run.first)},
                  {.argument = lowest,
                   .comparison = Comparison::Less,
                   .value = static_cast<uint64_t>(run.end)}},
                 Verdict::fail(error), Standing::Fixed);
    };
    forEach("close dup dup2 dup3 fcntl fstat fstatfs",
            [&](uint32_t call) { add(call, 0, 0, EBADF); });
    forEach("dup2 dup3", [&](uint32_t call) { add(call, 1, 1, EBADF); });
    // Libraries fall back on `close`.
    forEach("close_range", [&](uint32_t call) { add(call, 0, 1, ENOSYS); });
  }

  void addFiles() {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      addAll("write writev", Verdict::broker(), {equals(0, stream)});
    addAll("write writev", Verdict::allow());
    // With a table of its own, each thread could open `descriptors` more files, unseen.
    constexpr uint64_t kUnshare = 2;
    addAll("close_range", Verdict::allow(), {masked(2, kUnshare, 0)});
    addAll("close_range", Verdict::deny(EINVAL));
    // A file that is open only for reading would do for these.
    addAll("fchmod fchown utime utimes futimesat", Verdict::broker());
    addAll("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr getxattr lgetxattr "
           "listxattr llistxattr",
           Verdict::deny(EOPNOTSUPP));
    // Libraries try these, and fall back on older calls.
    addAll("openat2 clone3", Verdict::fail(ENOSYS));

    // Leases, owners and `O_ASYNC` make Linux signal a process.
    constexpr int kGetWriteHint = 1035;
    constexpr int kSetWriteHint = 1036;
    allowEach(SYS_fcntl, 1,
              {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_GETLK, F_SETLK, F_SETLKW,
               F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_GETPIPE_SZ, F_SETPIPE_SZ, F_GET_SEALS,
               F_ADD_SEALS, F_GETLEASE, F_GETSIG, kGetWriteHint, kSetWriteHint});
    allowEach(SYS_fcntl, 1, {F_SETFL}, {masked(2, O_ASYNC, 0)});
    addAll("fcntl", Verdict::deny(EINVAL));

    allowEach(SYS_ioctl, 1, {FIONREAD, FIONBIO, FIOCLEX, FIONCLEX, FS_IOC_GETVERSION});
    for (const uint32_t request : kKnownRequests)
      table_.add(SYS_ioctl, {equals(1, request)}, Verdict::allow(), Standing::ByRule);
    // Every libc asks this of its streams, and takes the answer for "not a terminal".
    for (const uint32_t request : std::to_array<uint32_t>({TCGETS, TCGETS2, TIOCGWINSZ}))
      addAll("ioctl", Verdict::fail(ENOTTY), {equals(1, request)});
    addAll("ioctl", Verdict::broker());
  }

  void addSockets() {
    constexpr uint64_t kKind = ~uint64_t{SOCK_CLOEXEC | SOCK_NONBLOCK};
    // The gate makes a UDP socket, since one can come by a port with no `bind`.
    for (const int family : {AF_INET, AF_INET6})
      allowEach(SYS_socket, 2, {0, IPPROTO_TCP},
                {equals(0, family), masked(1, kKind, SOCK_STREAM)});
    // glibc's `getaddrinfo` asks for the machine's addresses, and manages without.
    addAll("socket", Verdict::fail(EAFNOSUPPORT),
           {equals(0, AF_NETLINK), equals(2, NETLINK_ROUTE)});
    allowEach(SYS_socketpair, 0, {AF_UNIX});
    addAll("socketpair", Verdict::fail(EOPNOTSUPP));
    allowEach(SYS_sendto, 4, {0});
    addAll("sendto sendmsg sendmmsg", Verdict::broker());

    // Other options name the peer's process, or belong to the firewall.
    constexpr int kPeerPidfd = 77;
    constexpr uint64_t kFirstFirewallOption = 64;
    addAll("getsockopt", Verdict::fail(ENOPROTOOPT),
           {equals(1, SOL_SOCKET), equals(2, kPeerPidfd)});
    allowEach(SYS_getsockopt, 1, {SOL_SOCKET, IPPROTO_TCP, IPPROTO_UDP});
    allowEach(SYS_getsockopt, 1, {IPPROTO_IP, IPPROTO_IPV6},
              {{.argument = 2, .comparison = Comparison::Less, .value = kFirstFirewallOption}});
    allowEach(SYS_getsockopt, 2, {IPV6_TCLASS}, {equals(1, IPPROTO_IPV6)});
    addAll("getsockopt", Verdict::deny(ENOPROTOOPT));

    // These neither route a packet nor widen who can reach the socket. The gate judges the rest.
    allowEach(SYS_setsockopt, 2,
              {SO_BROADCAST, SO_KEEPALIVE, SO_OOBINLINE, SO_RCVBUF, SO_RCVLOWAT, SO_RCVTIMEO,
               SO_REUSEADDR, SO_REUSEPORT, SO_SNDBUF, SO_SNDTIMEO, SO_TIMESTAMP},
              {equals(1, SOL_SOCKET)});
    allowEach(SYS_setsockopt, 2,
              {TCP_CORK, TCP_DEFER_ACCEPT, TCP_KEEPCNT, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_MAXSEG,
               TCP_NODELAY, TCP_NOTSENT_LOWAT, TCP_QUICKACK, TCP_USER_TIMEOUT},
              {equals(1, IPPROTO_TCP)});
    allowEach(SYS_setsockopt, 2, {UDP_GRO}, {equals(1, IPPROTO_UDP)});
    allowEach(SYS_setsockopt, 2, {IP_PKTINFO, IP_RECVERR, IP_RECVORIGDSTADDR, IP_TOS, IP_TTL},
              {equals(1, IPPROTO_IP)});
    allowEach(SYS_setsockopt, 2,
              {IPV6_RECVERR, IPV6_RECVPKTINFO, IPV6_TCLASS, IPV6_UNICAST_HOPS, IPV6_V6ONLY},
              {equals(1, IPPROTO_IPV6)});
  }

  void addMemory() {
    // `RLIMIT_DATA` counts none of these three. Huge pages are often lacking, so libraries cope.
    constexpr uint64_t kSharedAnonymous = MAP_SHARED | MAP_ANONYMOUS;
    addAll("mmap", Verdict::fail(ENOMEM), {masked(3, MAP_HUGETLB, MAP_HUGETLB)});
    addAll("mmap", Verdict::deny(EINVAL), {masked(3, MAP_GROWSDOWN, MAP_GROWSDOWN)});
    addAll("mmap", Verdict::broker(), {masked(3, kSharedAnonymous, kSharedAnonymous)});
    addAll("mmap", Verdict::allow());
    addAll("memfd_create", Verdict::broker());
    // Merged pages would tell what other processes hold.
    addAll("madvise", Verdict::fail(EINVAL), {equals(2, MADV_MERGEABLE)});
    addAll("madvise", Verdict::allow());
  }

  void addThreads() {
    constexpr uint64_t kNeeded = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    constexpr uint64_t kOptional = CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                   CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED;
    addAll("clone", Verdict::broker(), {masked(0, ~kOptional, kNeeded)});

    // One filter serves all of a policy's helpers, so only the broker knows which IDs are its own.
    addAll("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", Verdict::broker());
    constexpr std::string_view kAboutThread =
        "getpgid getsid sched_getaffinity sched_setaffinity sched_getattr sched_setattr "
        "sched_getparam sched_setparam sched_getscheduler sched_setscheduler sched_rr_get_interval";
    addAll(kAboutThread, Verdict::allow(), {equals(0, 0)});
    addAll(kAboutThread, Verdict::broker());
    constexpr int kIoPriorityOfThread = 1;
    for (const auto &[names, kind] : {std::pair("getpriority setpriority", int{PRIO_PROCESS}),
                                      std::pair("ioprio_get ioprio_set", kIoPriorityOfThread)}) {
      addAll(names, Verdict::allow(), {equals(0, kind), equals(1, 0)});
      addAll(names, Verdict::broker(), {equals(0, kind)});
      addAll(names, Verdict::deny(EPERM));
    }

    // A negative clock is the processor time of a process, or of a thread, which Linux makes sure
    // is the caller's own.
    constexpr std::string_view kOnClock = "clock_gettime clock_getres clock_nanosleep timer_create";
    constexpr uint64_t kOfThread = 4;
    constexpr uint64_t kOfSelf = ~uint64_t{7};
    addAll(kOnClock, Verdict::allow(),
           {{.comparison = Comparison::LessOrEqual, .value = INT32_MAX}});
    addAll(kOnClock, Verdict::allow(), {masked(0, kOfThread, kOfThread)});
    addAll(kOnClock, Verdict::allow(), {masked(0, kOfSelf, kOfSelf)});
    addAll(kOnClock, Verdict::broker());
  }

  void addProcess() {
    // Older headers lack these.
    constexpr int kGetWriteOrExecute = 66;
    constexpr int kGetAuxiliaryVector = 0x41555856;
    constexpr int kNameMapping = 0x53564d41;
    allowEach(SYS_prctl, 0,
              {PR_SET_NAME,        PR_GET_NAME,         PR_GET_DUMPABLE,     PR_GET_PDEATHSIG,
               PR_GET_SECCOMP,     PR_SET_NO_NEW_PRIVS, PR_GET_NO_NEW_PRIVS, PR_SET_TIMERSLACK,
               PR_GET_TIMERSLACK,  PR_SET_THP_DISABLE,  PR_GET_THP_DISABLE,  PR_CAPBSET_READ,
               PR_CAP_AMBIENT,     PR_GET_KEEPCAPS,     PR_GET_SECUREBITS,   PR_GET_TSC,
               PR_GET_TID_ADDRESS, kGetWriteOrExecute,  kGetAuxiliaryVector, kNameMapping});
    addAll("prctl", Verdict::deny(EINVAL));
    // A further filter can only refuse more, unless it has a listener.
    allowEach(SYS_seccomp, 0, {SECCOMP_SET_MODE_FILTER},
              {masked(1, ~uint64_t{SECCOMP_FILTER_FLAG_TSYNC}, 0)});
    addAll("seccomp", Verdict::deny(EINVAL));

    // The limits are the policy's, so they can only be read.
    allowEach(SYS_prlimit64, 0, {0}, {equals(2, 0)});
    addAll("prlimit64 setrlimit", Verdict::fail(EPERM));
    // Without a rule, the broker answers and leaves out the machine's name.
    table_.add(SYS_uname, {}, Verdict::allow(), Standing::ByRule);
    addAll("uname", Verdict::broker());
  }

  CallTable table_;
};

} // namespace

bool isKnownRequest(uint32_t request) {
  return std::ranges::find(kKnownRequests, request) != kKnownRequests.end();
}

CallTable defaultCallsWith(const Numbering &numbering) { return Defaults(numbering).take(); }

CallTable defaultCalls(const policy::ClassPolicy &policy) {
  return defaultCallsWith(Numbering(policy));
}

} // namespace cheri::process
