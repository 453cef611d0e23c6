// How a helper starts and ends.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "harness.h"

namespace cheri::process {

void withoutCall(uint32_t number, int error, const std::function<void()> &body) {
  std::thread([&] {
    std::array<sock_filter, 4> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{code.size(), code.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    body();
  }).join();
}

namespace {

using Life = kernel::Scratch;

TEST_F(Life, TheEndingIsNamed) {
  Puppet exits;
  EXPECT_EQ(exits.call(SYS_exit_group, 3), Puppet::kEnded);
  EXPECT_EQ(exits.child->ending(), "exited with status 3");
  EXPECT_FALSE(exits.child->receive());
  Puppet crashes;
  EXPECT_EQ(crashes.call(kFill, 0, 1), Puppet::kEnded);
  EXPECT_EQ(crashes.child->ending(), "was killed by SIGSEGV");
}

TEST_F(Life, AStoppedHelperIsKilledAndReaped) {
  Puppet puppet;
  const int id = puppet.child->pid();
  kill(id, SIGSTOP);
  puppet.child.reset();
  EXPECT_EQ(waitpid(id, nullptr, WNOHANG), -1);
  EXPECT_EQ(errno, ECHILD);
}

TEST_F(Life, ItEndsWithTheThreadThatStartedIt) {
  std::optional<Puppet> puppet;
  std::thread([&] { puppet.emplace().call(SYS_getpid); }).join();
  ASSERT_TRUE(isReadable(puppet->child->exitFile(), 30'000));
  EXPECT_EQ(puppet->child->ending(), "was killed by SIGKILL");
}

TEST_F(Life, ItEndsWithItsHostEvenWithoutItsFirstThread) {
  std::optional<Puppet> puppet;
  std::thread([&] {
    ASSERT_EQ(puppet.emplace().call(kStartThread, SYS_pause), 0);
    puppet->start(SYS_exit, 0);
    // Linux shows no program for a thread that has ended.
    const fs::path program = "/proc/" + std::to_string(puppet->child->pid()) + "/exe";
    for (std::error_code error; !fs::read_symlink(program, error).empty();)
      usleep(1000);
    EXPECT_FALSE(isReadable(puppet->child->exitFile()));
  }).join();
  EXPECT_TRUE(isReadable(puppet->child->exitFile(), 30'000));
}

TEST_F(Life, AWaitingCallEndsWithTheHelperAndHoldsUpNoOther) {
  ASSERT_EQ(mkfifo(at("open/fifo").c_str(), 0600), 0);
  Puppet puppet(grant("read", "open"));
  puppet.start(kStartThread, SYS_open, at("open/fifo"), O_RDONLY);
  puppet.serve(puppet.awaitNotification());
  const Notification open = puppet.awaitNotification();
  ASSERT_EQ(puppet.finish(), 0);
  std::thread server([&] { puppet.serve(open); });
  puppet.probe.awaitWaiters(1);
  EXPECT_EQ(puppet.call(SYS_access, at("open/file"), R_OK), 0);
  puppet.child->kill();
  server.join();
  EXPECT_FALSE(puppet.probe.sandbox->superseded());
}

TEST_F(Life, AWaitingCallHasTheTimeout) {
  ASSERT_EQ(mkfifo(at("open/fifo").c_str(), 0600), 0);
  Puppet puppet(grant("read", "open") + "probe.timeout = 100ms");
  EXPECT_EQ(faultOf([&] { puppet.call(SYS_open, at("open/fifo"), O_RDONLY); }), "TIMEOUT");
}

TEST_F(Life, WhatLinuxLacksIsNamed) {
  EXPECT_EQ(missingForConfinement(), std::vector<std::string>());
  for (const auto &[call, name] : {std::pair(SYS_seccomp, "lacks seccomp filters"),
                                   {SYS_pidfd_open, "lacks pidfd_open"},
                                   {SYS_process_vm_readv, "lacks process_vm_readv"}}) {
    std::string message;
    withoutCall(call, ENOSYS, [&] {
      try {
        const Puppet puppet;
      } catch (const LoadError &error) {
        message = error.what();
      }
    });
    EXPECT_NE(message.find(name), std::string::npos) << message;
  }
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(Life, TheDoctorNamesWhatLinuxLacks) {
  // A copy finds no compiler and no Java, and so is quick.
  fs::copy_file(COMMAND, at("open/cheri-jni"));
  const auto runDoctor = [&] {
    const std::string command =
        "JAVA_HOME=" + at("open") + " " + at("open/cheri-jni") + " doctor >" + at("report");
    // NOLINTNEXTLINE(bugprone-command-processor): the test has made these names.
    EXPECT_NE(std::system(command.c_str()), 0);
  };
  runDoctor();
  EXPECT_NE(contents("report").find("ok      Linux can confine a helper"), std::string::npos);
  withoutCall(SYS_seccomp, ENOSYS, runDoctor);
  EXPECT_NE(contents("report").find("FAILED  Linux can confine a helper, for isolation = process\n"
                                    "        This machine lacks seccomp filters"),
            std::string::npos)
      << contents("report");
}

TEST_F(Life, ItRunsWithoutLandlock) {
  withoutCall(SYS_landlock_create_ruleset, ENOSYS,
              [&] { EXPECT_EQ(Puppet().call(SYS_open, at("secret/file"), O_RDONLY), -EACCES); });
}

} // namespace
} // namespace cheri::process
