// What a helper can never do, and what it can do that looks alike. The only other process that
// these tests name is a second helper of their own.

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <csignal>
#include <thread>

#include "harness.h"

namespace cheri::process {
namespace {

TEST(Guards, OtherProcessesAreOutOfReach) {
  Puppet other;
  const int id = other.child->pid();
  Puppet puppet;
  const uint64_t room = puppet.allocate(256);
  EXPECT_EQ(puppet.call(SYS_kill, id, SIGKILL), -EPERM);
  EXPECT_EQ(puppet.call(SYS_kill, -id, SIGKILL), -EPERM);
  EXPECT_EQ(puppet.call(SYS_tkill, id, SIGKILL), -EPERM);
  EXPECT_EQ(puppet.call(SYS_tgkill, id, id, SIGKILL), -EPERM);
  EXPECT_EQ(puppet.call(SYS_tgkill, puppet.child->pid(), id, SIGKILL), -ESRCH);
  EXPECT_EQ(puppet.call(SYS_rt_sigqueueinfo, id, SIGKILL, room), -EPERM);
  EXPECT_EQ(puppet.call(SYS_ptrace, PTRACE_ATTACH, id), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_process_vm_readv, id, room, 1, room, 1, 0), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_pidfd_open, id, 0), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_prlimit64, id, RLIMIT_NOFILE, 0, room), -EPERM);
  EXPECT_EQ(puppet.call(SYS_setpriority, PRIO_PROCESS, id, 10), -ESRCH);
  EXPECT_EQ(puppet.call(SYS_setpriority, PRIO_PGRP, id, 10), -EPERM);
  EXPECT_EQ(puppet.call(SYS_sched_getaffinity, id, 256, room), -ESRCH);
  EXPECT_EQ(puppet.call(SYS_clock_gettime, ~id * 8 + 2, room), -EINVAL);
  EXPECT_EQ(puppet.call(SYS_fcntl, kOrderSocket, F_SETOWN, id), -EINVAL);
  EXPECT_EQ(puppet.call(SYS_fcntl, kOrderSocket, F_SETFL, O_ASYNC), -EINVAL);
  EXPECT_LOGGED(puppet, "denied a signal to another process");
  EXPECT_LOGGED(puppet, "ptrace is not available in a sandbox");
  EXPECT_EQ(other.call(SYS_getpid), id);
}

TEST(Guards, ItsOwnThreadsAndSignalsAreItsOwn) {
  Puppet puppet;
  const int id = puppet.child->pid();
  const uint64_t room = puppet.allocate(256);
  EXPECT_EQ(puppet.call(kCatchSignal, SIGUSR1), SIGUSR1);
  EXPECT_EQ(puppet.call(SYS_kill, id, 0), 0);
  EXPECT_GT(puppet.call(SYS_sched_getaffinity, id, 256, room), 0);
  EXPECT_EQ(puppet.call(SYS_setpriority, PRIO_PROCESS, id, 19), 0);
  EXPECT_EQ(puppet.call(SYS_setpriority, PRIO_PROCESS, 0, 0), -EACCES);
  for (const int clock : {CLOCK_MONOTONIC, ~id * 8 + 2, ~id * 8 + 6, ~0 * 8 + 2})
    EXPECT_EQ(puppet.call(SYS_clock_gettime, clock, room), 0) << clock;
  EXPECT_EQ(puppet.call(kRunNewCode, 7), 7);
  EXPECT_EQ(puppet.log(), "");
}

TEST(Guards, ItCannotStartAProcessOrLeaveTheFilter) {
  Puppet puppet;
  const uint64_t room = puppet.allocate(256);
  for (const int number : {SYS_fork, SYS_vfork, SYS_clone3, SYS_io_uring_setup, SYS_userfaultfd,
                           SYS_unshare, SYS_setsid, SYS_personality, 512, 1000})
    EXPECT_EQ(puppet.call(number), -ENOSYS) << number;
  EXPECT_EQ(puppet.call(SYS_shmget, 0, 0, 0), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_clone, SIGCHLD), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_clone, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_execve, PUPPET, room, room), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_prctl, PR_SET_PDEATHSIG, 0), -EINVAL);
  EXPECT_EQ(puppet.call(SYS_prctl, PR_SET_DUMPABLE, 0), -EINVAL);
  EXPECT_EQ(puppet.call(SYS_setuid, getuid()), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_setrlimit, RLIMIT_CORE, room), -EPERM);
  EXPECT_EQ(puppet.call(SYS_prlimit64, 0, RLIMIT_CORE, room, 0), -EPERM);

  const uint64_t allow = puppet.copy(sock_filter BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const uint64_t program = puppet.copy(sock_fprog{1, reinterpret_cast<sock_filter *>(allow)});
  EXPECT_EQ(
      puppet.call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, program),
      -EINVAL);
  EXPECT_EQ(puppet.call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, program),
            0);
  EXPECT_EQ(puppet.call(SYS_fork), -ENOSYS);
}

TEST(Guards, AnotherAbiEndsIt) {
  Puppet x32;
  EXPECT_EQ(x32.call(0x40000000 + SYS_getpid), Puppet::kEnded);
  EXPECT_EQ(x32.child->ending(), "was killed by SIGSYS");
  // A Linux without the other ABI has a different signal for it.
  EXPECT_EQ(Puppet().call(kOldAbi), Puppet::kEnded);
}

TEST(Guards, ItInheritsNothing) {
  const HostFile leaky(open(PUPPET, O_RDONLY));
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  const auto check = [&] {
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    Puppet puppet;
    puppet.call(SYS_getpid);
    const std::string folder = "/proc/" + std::to_string(puppet.child->pid());
    std::set<int> files;
    for (const auto &file : fs::directory_iterator(folder + "/fd"))
      files.insert(std::stoi(file.path().filename()));
    // No other file can replace the porter's socket.
    EXPECT_EQ(files, (std::set{0, 1, 2, kPorterSocket, kOrderSocket, kArenaFile}));
    EXPECT_EQ(puppet.call(SYS_dup2, kOrderSocket, kPorterSocket), -EBADF);
    EXPECT_EQ(getpgid(puppet.child->pid()), puppet.child->pid());
    const std::string status = puppet.read(puppet.call(SYS_open, "/proc/self/status", O_RDONLY));
    for (const char *line : {"SigBlk:\t0000000000000000", "CapEff:\t0000000000000000",
                             "CapPrm:\t0000000000000000", "NoNewPrivs:\t1"})
      EXPECT_NE(status.find(line), std::string::npos) << line;
    const uint64_t limit = puppet.allocate(sizeof(rlimit));
    puppet.call(SYS_getrlimit, RLIMIT_CORE, limit);
    EXPECT_LE(puppet.load<rlimit>(limit).rlim_max, 1U);
    rlimit hosts{};
    getrlimit(RLIMIT_SIGPENDING, &hosts);
    puppet.call(SYS_getrlimit, RLIMIT_SIGPENDING, limit);
    EXPECT_LE(puppet.load<rlimit>(limit).rlim_max, hosts.rlim_cur / 4);
  };
  std::thread(check).join();
  withoutCall(SYS_close_range, ENOSYS, check);
}

TEST(Guards, ADeviceRequestNeedsARuleAndMustBeKnown) {
  Puppet plain;
  const uint64_t room = plain.allocate(256);
  EXPECT_EQ(plain.call(SYS_ioctl, kOrderSocket, FIONREAD, room), 0);
  EXPECT_EQ(plain.call(SYS_ioctl, kOrderSocket, TCGETS, room), -ENOTTY);
  EXPECT_EQ(plain.log(), "");
  EXPECT_EQ(plain.call(SYS_ioctl, kOrderSocket, TIOCOUTQ, room), -EACCES);
  EXPECT_LOGGED(plain, "probe.syscall.ioctl = allow if arg0 == 257 and arg1 == 0x5411");

  Puppet ruled("probe.syscall.ioctl = allow");
  EXPECT_EQ(ruled.call(SYS_ioctl, kOrderSocket, TIOCOUTQ, room), 0);
  EXPECT_EQ(ruled.call(SYS_ioctl, kOrderSocket, FIOASYNC, room), -ENOTTY);
  EXPECT_LOGGED(ruled, "ioctl 0x5452 is not available");
}

TEST(Guards, TheMachinesNameNeedsARule) {
  utsname real{};
  uname(&real);
  for (const auto &[rule, name] : {std::pair<std::string, std::string>("", "localhost"),
                                   {"probe.syscall.uname = allow", real.nodename}}) {
    Puppet puppet(rule);
    const uint64_t room = puppet.allocate(sizeof real);
    ASSERT_EQ(puppet.call(SYS_uname, room), 0);
    const auto shown = puppet.load<utsname>(room);
    EXPECT_STREQ(shown.release, real.release);
    EXPECT_EQ(shown.nodename, name);
    EXPECT_EQ(puppet.probe.denials, 0);
  }
}

TEST(Guards, RulesRefuseAndFault) {
  Puppet puppet(
      "probe.syscall.dup = errno ENOSPC if arg0 == 1\nprobe.syscall.mkdir = fault\n"
      "probe.syscall.sendmsg = deny\nprobe.syscall.write = deny\nprobe.syscall.recvmsg = deny");
  EXPECT_EQ(puppet.call(SYS_dup, (int64_t{1} << 32) + 1), -ENOSPC);
  EXPECT_EQ(puppet.call(SYS_dup, 2), 3);
  EXPECT_EQ(puppet.probe.process().adopt(STDERR_FILENO).number, 4);
  puppet.start(SYS_mkdir, "", 0);
  const Notification notification = puppet.awaitNotification();
  EXPECT_EQ(faultOf([&] { puppet.serve(notification); }), "PERMISSION");
  puppet.child->refuse(notification, EROFS);
  EXPECT_EQ(puppet.finish(), -EROFS);
  EXPECT_EQ(puppet.probe.denials, 2);
  EXPECT_EQ(puppet.log(), "");
}

TEST(Guards, NoRuleLeavesItTheListener) {
  EXPECT_THROW(Puppet("probe.syscall.close = deny"), LoadError);
  EXPECT_THROW(Puppet("probe.syscall.close = fault"), LoadError);
}

TEST(Guards, LandlockHoldsIfTheBrokerLetsACallThrough) {
  if (kernel::hostCall(SYS_landlock_create_ruleset, 0, 0, 1) < 1)
    GTEST_SKIP() << "this Linux has no Landlock";
  Puppet puppet;
  puppet.start(SYS_open, PUPPET, O_RDONLY);
  seccomp_notif_resp response{.id = puppet.awaitNotification().id,
                              .val = 0,
                              .error = 0,
                              .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ASSERT_EQ(ioctl(puppet.child->listener(), SECCOMP_IOCTL_NOTIF_SEND, &response), 0);
  EXPECT_EQ(puppet.finish(), -EACCES);
}

} // namespace
} // namespace cheri::process
