// Rules, the security manager, the log, learning, and threads.

#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <future>

#include "harness.h"

namespace cheri::kernel {
namespace {

using Supervision = Scratch;

TEST_F(Supervision, DefaultsAllowTheHarmlessAndNothingElse) {
  Probe probe;
  EXPECT_EQ(probe.call(SYS_getpid), getpid());
  EXPECT_EQ(probe.call(SYS_getrandom, probe.allocate(8), 8, 0), 8);
  EXPECT_EQ(probe.call(SYS_clock_gettime, CLOCK_MONOTONIC, probe.allocate(16)), 0);
  EXPECT_EQ(probe.call(SYS_ioctl, 1, TIOCGWINSZ, probe.allocate(8)), -ENOTTY);
  EXPECT_TRUE(probe.logged.empty());
  EXPECT_EQ(probe.call(SYS_uname, probe.allocate(sizeof(utsname))), -EACCES);
  for (const long call : {SYS_execve, SYS_kill, SYS_rt_sigaction, SYS_chdir, SYS_brk, 511, 100000})
    EXPECT_EQ(probe.call(call, 0, 0, 0), -ENOSYS) << call;
  EXPECT_EQ(faultOf([&] { probe.call(SYS_exit_group, 3); }), "ABORT");
}

TEST_F(Supervision, CallsWhoseErrorsNobodyLooksForGiveTheTruth) {
  Probe probe;
  EXPECT_EQ(probe.call(SYS_getppid), getppid());
  EXPECT_EQ(probe.call(SYS_getpgrp), getpgrp());
  EXPECT_EQ(probe.call(SYS_getpgid, 0), getpgrp());
  EXPECT_EQ(probe.call(SYS_getsid, getpid()), getsid(0));
  EXPECT_EQ(probe.call(SYS_getsid, getpid() + 1), -ESRCH);
  EXPECT_EQ(probe.call(SYS_getgroups, 0, 0), getgroups(0, nullptr));
  EXPECT_EQ(faultOf([&] { probe.call(SYS_getgroups, 2, probe.allocate(7)); }), "BOUNDS");
  EXPECT_EQ(probe.call(SYS_getpriority, PRIO_PROCESS, 0),
            syscall(SYS_getpriority, PRIO_PROCESS, 0));
  EXPECT_EQ(probe.call(SYS_sched_get_priority_max, SCHED_FIFO), 99);
  const Pointer ids = probe.copy(std::array{-1, -1, -1});
  EXPECT_EQ(probe.call(SYS_getresuid, ids, ids + 4, ids + 8), 0);
  EXPECT_EQ(probe.load<uid_t>(ids + 4), geteuid());
  const Pointer processor = probe.copy(-1);
  EXPECT_EQ(probe.call(SYS_getcpu, processor, 0), 0);
  EXPECT_GE(probe.load<int>(processor), 0);
  const Pointer machine = probe.allocate(sizeof(struct sysinfo));
  EXPECT_EQ(probe.call(SYS_sysinfo, machine), 0);
  EXPECT_GT(probe.load<struct sysinfo>(machine).totalram, 0U);
  EXPECT_TRUE(probe.logged.empty());
}

TEST_F(Supervision, RulesAllowFailOrFault) {
  Probe probe("probe.syscall.getpid = errno EPERM\n"
              "probe.syscall.execve = fault\n"
              "probe.syscall.uname = allow\n"
              "probe.syscall.open = allow\n"
              "probe.syscall.close = fault if arg0 == 7, errno EIO if arg0 == -1");
  EXPECT_EQ(probe.call(SYS_getpid), -EPERM);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_execve, 0, 0, 0); }), "PERMISSION");
  EXPECT_EQ(probe.call(SYS_uname, probe.allocate(sizeof(utsname))), 0);
  EXPECT_EQ(probe.call(SYS_open, at("open/file"), O_RDONLY), -EACCES) << "a rule grants no file";
  EXPECT_EQ(probe.call(SYS_close, 6), -EBADF);
  EXPECT_EQ(probe.call(SYS_close, 0xffffffffU), -EIO);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_close, (int64_t{1} << 32) + 7); }), "PERMISSION");
}

TEST_F(Supervision, ARuleAllowsOneIoctlOnOneFileDescriptor) {
  Probe probe(grant("read", "open") +
              "probe.syscall.ioctl = allow if arg0 == 3 and arg1 == 0x541b");
  const int64_t first = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const int64_t second = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const Pointer count = probe.copy(0);
  EXPECT_EQ(probe.call(SYS_ioctl, first, FIONREAD, count), 0);
  EXPECT_EQ(probe.load<int>(count), 9);
  EXPECT_EQ(probe.call(SYS_ioctl, second, FIONREAD, count), -EACCES);
  EXPECT_EQ(probe.call(SYS_ioctl, first, FIONBIO, count), -EACCES);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_ioctl, first, FIONREAD, count + 1); }), "BOUNDS");
}

TEST_F(Supervision, ADenialIsLoggedOnceWithTheLineThatAllowsIt) {
  const std::string odd = at("secret/a, b\nprobe.read = *");
  std::ofstream(odd) << "odd";
  Probe probe;
  EXPECT_EQ(probe.call(SYS_open, odd, O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, odd, O_RDONLY), -EACCES);
  EXPECT_EQ(probe.denials, 2);
  ASSERT_EQ(probe.logged.size(), 1U);
  const std::string &message = probe.logged.front();
  EXPECT_EQ(message.find('\n'), std::string::npos);

  const std::string lead = "add to the policy: ";
  Probe allowed(message.substr(message.find(lead) + lead.size()));
  EXPECT_EQ(allowed.read(allowed.call(SYS_open, odd, O_RDONLY)), "odd");
  EXPECT_EQ(allowed.call(SYS_open, at("secret/file"), O_RDONLY), -EACCES);
}

TEST_F(Supervision, TheLogCannotBeFlooded) {
  Probe probe;
  for (int index = 0; index < 1100; ++index)
    probe.call(SYS_open, at(std::to_string(index)), O_RDONLY);
  EXPECT_EQ(probe.logged.size(), 1001U);
  EXPECT_TRUE(probe.logged.back().ends_with("no more are logged"));
}

TEST_F(Supervision, LearningWritesTheLeastPolicy) {
  const auto trial = [&](Probe &probe) {
    const Pointer room = probe.allocate(sizeof(utsname));
    EXPECT_EQ(probe.call(SYS_lstat, root, room), 0);
    EXPECT_EQ(probe.call(SYS_lstat, at("open"), room), 0);
    EXPECT_EQ(probe.call(SYS_lstat, at("opener/file"), room), 0);
    EXPECT_GE(probe.call(SYS_open, at("open/file"), O_RDONLY), 0);
    EXPECT_GE(probe.call(SYS_open, at("open/sub/tmp1"), O_WRONLY | O_CREAT | O_EXCL, 0600), 0);
    EXPECT_EQ(probe.call(SYS_unlink, at("open/sub/tmp1")), 0);
    EXPECT_EQ(probe.call(SYS_uname, room), 0);
    EXPECT_TRUE(probe.logged.empty());
  };
  Probe learning("", std::make_shared<policy::Learner>(at("learned")));
  trial(learning);
  const std::string learned = contents("learned");
  EXPECT_EQ(learned.substr(learned.find('\n') + 1),
            grant("read", "open/file") + grant("write", "open/sub") +
                "probe.syscall.uname = allow\n" + grant("read", "opener/file"));
  Probe enforcing(learned);
  trial(enforcing);
}

TEST_F(Supervision, ASecurityManagerVetoesButDoesNotGrant) {
  Probe probe(grantBoth("open"));
  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDWR);
  std::string vetoed;
  probe.securityManager = [&](const std::string &asked) { return asked != vetoed; };
  EXPECT_EQ(probe.call(SYS_open, at("secret/file"), O_RDONLY), -EACCES);

  const std::vector<std::pair<std::string, std::function<int64_t()>>> cases{
      {"syscall ", [&] { return probe.call(SYS_getpid); }},
      {"readFileDescriptor ", [&] { return probe.call(SYS_read, file, probe.allocate(1), 1); }},
      {"writeFileDescriptor ", [&] { return probe.call(SYS_write, file, "x", 1); }},
      {at("open/file read"),
       [&] { return probe.call(SYS_open, at("open/sub/../file"), O_RDONLY); }},
      {at("open/file write"), [&] { return probe.call(SYS_open, at("open/file"), O_WRONLY); }},
      {at("open/file delete"), [&] { return probe.call(SYS_unlink, at("open/file")); }},
  };
  for (const auto &[permission, action] : cases) {
    vetoed = permission;
    EXPECT_EQ(action(), -EACCES) << permission;
    vetoed.clear();
    EXPECT_GE(action(), 0) << permission;
  }
}

TEST_F(Supervision, ASecurityManagerGrantsWhenItDecides) {
  Probe probe("probe.security-manager = decides");
  EXPECT_EQ(probe.call(SYS_open, at("open/file"), O_RDONLY), -EACCES) << "there is none yet";
  fs::create_symlink("../secret/file", at("open/link"));
  probe.securityManager = [&](const std::string &asked) {
    return asked.starts_with(at("open/")) && asked.ends_with(" read");
  };
  EXPECT_GE(probe.call(SYS_open, at("open/file"), O_RDONLY), 0);
  EXPECT_EQ(probe.call(SYS_open, at("open/file"), O_RDWR), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, at("open/link"), O_RDONLY), -EACCES);
}

TEST(Environment, HoldsOnlyWhatThePolicyNames) {
  unsetenv("TZ");
  setenv("CHERI_TEST_PASSED", "yes", 1);
  const policy::Policy policy = policy::Policy::parse(
      "x.env = CHERI_TEST_PASSED, CHERI_TEST_UNSET, A=b", "p", findSystemCall);
  EXPECT_EQ(Gate("x", policy.forClass("x")).environment(),
            (std::vector<std::string>{"CHERI_TEST_PASSED=yes", "A=b"}));
  EXPECT_TRUE(Gate("y", policy.forClass("y")).environment().empty());
}

TEST(Environment, HasTheHostsTimeZoneUnlessThePolicySetsOne) {
  setenv("TZ", "Asia/Tokyo", 1);
  const policy::Policy policy = policy::Policy::parse("x.env = TZ=UTC", "p", findSystemCall);
  EXPECT_EQ(Gate("x", policy.forClass("x")).environment(), std::vector<std::string>{"TZ=UTC"});
  EXPECT_EQ(Gate("y", policy.forClass("y")).environment(),
            std::vector<std::string>{"TZ=Asia/Tokyo"});
  unsetenv("TZ");

  Probe probe;
  for (const char *zone : {"/etc/localtime", "/usr/share/zoneinfo/Asia/Tokyo"})
    EXPECT_EQ(probe.call(SYS_access, zone, R_OK), fs::exists(zone) ? 0 : -ENOENT) << zone;
  EXPECT_TRUE(probe.logged.empty());
}

TEST(Environment, HasRandomBytesWithNoGrant) {
  Probe probe;
  const int64_t file = probe.call(SYS_open, "/dev/urandom", O_RDONLY);
  EXPECT_EQ(probe.call(SYS_read, file, probe.allocate(16), 16), 16);
  EXPECT_EQ(probe.call(SYS_open, "/dev/urandom", O_WRONLY), -EACCES);
}

TEST(Threads, AreLimitedAndGiveTheirQuotaBack) {
  Probe probe("probe.threads = 3");
  for (int round = 0; round < 20; ++round)
    ASSERT_EQ(probe.run("Java_crowd").value, 3U);
  EXPECT_FALSE(probe.process().hasThreads());
}

TEST(Threads, AFaultOnAWorkerEndsTheCallThatJoinsIt) {
  Probe probe;
  EXPECT_EQ(faultOf([&] { probe.run("Java_faultOnWorker"); }), "RESET");
  while (probe.process().hasThreads())
    sched_yield();
  EXPECT_EQ(probe.threadFault, static_cast<int>(FaultKind::Bounds));
}

TEST(Threads, AFutexWakesOnlyItsOwnSandbox) {
  Probe probe;
  Probe other;
  const Pointer word = probe.copy(5);
  EXPECT_EQ(probe.call(SYS_futex, word, FUTEX_WAIT, 4, 0), -EAGAIN);
  EXPECT_EQ(probe.call(SYS_futex, word, FUTEX_WAIT, 5, probe.copy(timespec{0, 1000})), -ETIMEDOUT);

  auto waiting =
      std::async(std::launch::async, [&] { return probe.call(SYS_futex, word, FUTEX_WAIT, 5, 0); });
  probe.awaitWaiters(1);
  EXPECT_EQ(other.call(SYS_futex, word.address(), FUTEX_WAKE, 1), 0);
  EXPECT_EQ(probe.call(SYS_futex, word.address(), FUTEX_WAKE, 1), 1);
  EXPECT_EQ(waiting.get(), 0);
}

} // namespace
} // namespace cheri::kernel
