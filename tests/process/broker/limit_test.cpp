// The policy's `threads`, `descriptors` and `memory`.

#include <sys/resource.h>

#include <csignal>

#include "harness.h"

namespace cheri::process {
namespace {

using Limits = kernel::Scratch;

constexpr int64_t kMebibyte = 1 << 20;

int64_t mapPages(Puppet &puppet, int64_t size, int flags, int protection = PROT_READ | PROT_WRITE) {
  return puppet.call(SYS_mmap, 0, size, protection, flags | MAP_ANONYMOUS, -1, 0);
}

TEST_F(Limits, ThreadsComeBackWhenTheyEnd) {
  Puppet puppet("probe.threads = 2");
  EXPECT_EQ(puppet.call(kStartThread, SYS_pause), 0);
  for (int round = 0; round < 20; ++round) {
    ASSERT_EQ(puppet.call(kStartThread, SYS_getpid), 0);
    ASSERT_EQ(puppet.call(kJoinThread), puppet.child->pid());
  }
  EXPECT_EQ(puppet.call(kStartThread, SYS_pause), 0);
  EXPECT_EQ(puppet.call(kStartThread, SYS_pause), EAGAIN);
  EXPECT_LOGGED(puppet, "probe.threads = 4");
  puppet.child->setRuntimeThreads(2);
  EXPECT_EQ(puppet.call(kStartThread, SYS_pause), 0);
}

TEST_F(Limits, ARuleOnStartThreadSparesTheThreadsThatServeJava) {
  Puppet refusing("probe.syscall.start_thread = errno EPERM");
  EXPECT_EQ(refusing.call(kStartThread, SYS_pause), EPERM);
  refusing.child->setRuntimeThreads(2);
  EXPECT_EQ(refusing.call(kStartThread, SYS_pause), 0);
  EXPECT_EQ(refusing.probe.denials, 1);
  EXPECT_EQ(refusing.log(), "");

  Puppet faulting("probe.syscall.start_thread = fault");
  faulting.start(kStartThread, SYS_pause);
  const Notification notification = faulting.awaitNotification();
  EXPECT_EQ(faultOf([&] { faulting.serve(notification); }), "PERMISSION");
}

TEST_F(Limits, TheLibraryCannotTakeTheRoomOfAThreadThatServesJava) {
  constexpr int kThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  Puppet puppet("probe.threads = 0");
  puppet.child->setRuntimeThreads(3);
  ASSERT_EQ(puppet.call(kStartThread, SYS_clone, kThread), 0);
  EXPECT_EQ(puppet.call(kJoinThread), -EAGAIN);
  EXPECT_EQ(puppet.call(kStartThread, SYS_pause), 0);
}

TEST_F(Limits, AThreadThatServesJavaStartsEvenIfAnotherHasJustLeft) {
  Puppet puppet;
  puppet.probe.securityManager = [](const std::string &) { return false; };
  puppet.child->setRuntimeThreads(2);
  ASSERT_EQ(puppet.call(kStartThread, SYS_getpid), 0);
  puppet.child->setRuntimeThreads(3);
  puppet.child->setRuntimeThreads(2);
  EXPECT_EQ(puppet.call(kStartThread, SYS_getpid), 0);
  EXPECT_EQ(puppet.call(kStartThread, SYS_getpid), EACCES);
}

TEST_F(Limits, NoThreadGetsATableOfFileDescriptorsOfItsOwn) {
  Puppet puppet;
  EXPECT_EQ(puppet.call(SYS_close_range, 3, 3, CLOSE_RANGE_UNSHARE), -EINVAL);
  EXPECT_EQ(puppet.call(SYS_unshare, CLONE_FILES), -ENOSYS);
  EXPECT_EQ(puppet.call(SYS_close_range, 3, 3, 0), 0);
}

TEST_F(Limits, ItCannotParkFilesInThePortersSocket) {
  Puppet puppet;
  ASSERT_EQ(puppet.probe.process().adopt(STDERR_FILENO).number, 3);
  std::ignore = puppet.child->memoryUsed();
  struct Rights {
    size_t length = CMSG_LEN(sizeof(int));
    std::array<int, 3> rest{SOL_SOCKET, SCM_RIGHTS, 3};
  };
  msghdr message{};
  message.msg_control = reinterpret_cast<void *>(puppet.copy(Rights()));
  message.msg_controllen = CMSG_LEN(sizeof(int));
  ASSERT_EQ(puppet.call(SYS_sendmsg, kPorterSocket, puppet.copy(message), 0), 0);
  EXPECT_EQ(puppet.probe.process().adopt(STDERR_FILENO).number, -EIO);
  std::ignore = puppet.child->memoryUsed();
  ASSERT_TRUE(isReadable(puppet.child->exitFile(), 30'000));
  EXPECT_EQ(puppet.child->ending(), "was killed by SIGKILL");
}

TEST_F(Limits, AnOpenPastTheLastDescriptorMakesNoFile) {
  Puppet puppet(grantBoth("open") + "probe.descriptors = 5");
  EXPECT_EQ(puppet.call(SYS_dup, 1), 3);
  EXPECT_EQ(puppet.call(SYS_open, at("open/file"), O_RDONLY), 4);
  EXPECT_EQ(puppet.call(SYS_dup, 1), -EMFILE);
  EXPECT_EQ(puppet.call(SYS_open, at("open/file"), O_RDONLY), -EMFILE);
  EXPECT_EQ(puppet.call(SYS_creat, at("open/new"), 0600), -EMFILE);
  EXPECT_EQ(puppet.probe.process().adopt(STDERR_FILENO).number, -EMFILE);
  EXPECT_FALSE(fs::exists(at("open/new")));
  EXPECT_LOGGED(puppet, "probe.descriptors = 10");
  puppet.call(SYS_close, 3);
  EXPECT_EQ(puppet.call(SYS_creat, at("open/new"), 0600), 3);
}

TEST_F(Limits, PrivateMappingsAreBounded) {
  Puppet puppet("probe.memory = 64m\nprobe.threads = 0");
  EXPECT_EQ(mapPages(puppet, 1024 * kMebibyte, MAP_PRIVATE), -ENOMEM);
  EXPECT_EQ(mapPages(puppet, 1024 * kMebibyte, MAP_PRIVATE | MAP_GROWSDOWN), -EINVAL);
  const int64_t reserved = mapPages(puppet, 1024 * kMebibyte, MAP_PRIVATE, PROT_NONE);
  ASSERT_GT(reserved, 0);
  EXPECT_EQ(puppet.call(SYS_mprotect, reserved, 1024 * kMebibyte, PROT_WRITE), -ENOMEM);
  EXPECT_EQ(puppet.call(SYS_mprotect, reserved, 64 * kMebibyte, PROT_WRITE), 0);
}

TEST_F(Limits, EveryKindOfMemoryIsCounted) {
  constexpr int64_t kSize = 4 * kMebibyte;
  Puppet puppet("probe.memory = 64m");
  uint64_t used = puppet.child->memoryUsed();
  const auto expectGrowth = [&](const char *kind) {
    const uint64_t before = std::exchange(used, puppet.child->memoryUsed());
    // Linux sums its counters lazily.
    EXPECT_GE(used, before + kSize * 3 / 4) << kind;
  };
  const int64_t own = mapPages(puppet, kSize, MAP_PRIVATE);
  puppet.call(kFill, own, kSize);
  puppet.call(SYS_mprotect, own, kSize, PROT_NONE);
  expectGrowth("private");
  const int64_t shared = mapPages(puppet, kSize, MAP_SHARED);
  puppet.call(kFill, shared, kSize);
  puppet.call(SYS_munmap, shared + 4096, kSize - 4096);
  expectGrowth("shared");
  EXPECT_EQ(puppet.call(SYS_fallocate, kArenaFile, 0, kArenaSize, kSize), 0);
  expectGrowth("the launch's file");
  EXPECT_EQ(puppet.call(SYS_fallocate, puppet.call(SYS_memfd_create, "own", 0), 0, 0, kSize), 0);
  expectGrowth("a memory file");
  EXPECT_FALSE(puppet.probe.process().writesFiles());

  EXPECT_EQ(mapPages(puppet, 60 * kMebibyte, MAP_SHARED), -ENOMEM);
  EXPECT_EQ(mapPages(puppet, -1, MAP_SHARED), -ENOMEM);
  EXPECT_EQ(puppet.call(SYS_open, "/dev/zero", O_RDWR), -EACCES);
}

TEST_F(Limits, MemoryFilesCountEvenOnceTheyAreClosed) {
  Puppet puppet("probe.descriptors = 40");
  for (int count = 0; count < 40; ++count)
    ASSERT_EQ(puppet.call(SYS_close, puppet.call(SYS_memfd_create, "own", 0)), 0);
  EXPECT_EQ(puppet.call(SYS_memfd_create, "own", 0), -EMFILE);
  EXPECT_LOGGED(puppet,
                "40 memory files; to allow more, set in the policy: probe.descriptors = 80");
}

TEST_F(Limits, APipeHasTheSizeLimitOfAnyUser) {
  int most = 0;
  std::ifstream("/proc/sys/fs/pipe-max-size") >> most;
  EXPECT_EQ(Puppet().call(SYS_fcntl, STDOUT_FILENO, F_SETPIPE_SZ, 2 * most), -EPERM);
}

TEST_F(Limits, ItIsTheFirstToGoWhenMemoryRunsOut) {
  const Puppet puppet;
  int score = 0;
  std::ifstream("/proc/" + std::to_string(puppet.child->pid()) + "/oom_score_adj") >> score;
  EXPECT_EQ(score, 1000);
}

TEST_F(Limits, ItLeavesTheHostMostOfTheUsersQueuedSignals) {
  rlimit before{};
  getrlimit(RLIMIT_SIGPENDING, &before);
  const rlimit lower{.rlim_cur = 400, .rlim_max = before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_SIGPENDING, &lower), 0);
  Puppet puppet;
  setrlimit(RLIMIT_SIGPENDING, &before);
  // Each timer takes one. Other tests of the same user may have some.
  int timers = 0;
  while (timers < 400 && puppet.call(SYS_timer_create, CLOCK_MONOTONIC, 0, puppet.allocate(8)) == 0)
    ++timers;
  EXPECT_LE(timers, 100);
  EXPECT_EQ(puppet.call(SYS_timer_create, CLOCK_MONOTONIC, 0, puppet.allocate(8)), -EAGAIN);
}

TEST_F(Limits, ItCannotHideByEndingItsFirstThread) {
  Puppet puppet;
  puppet.start(SYS_exit, 0);
  for (int wait = 0; wait < 30'000 && !isReadable(puppet.child->exitFile(), 1); ++wait)
    std::ignore = puppet.child->memoryUsed();
  EXPECT_EQ(puppet.child->ending(), "was killed by SIGKILL");
}

} // namespace
} // namespace cheri::process
