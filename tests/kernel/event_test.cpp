#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <csignal>
#include <thread>

#include "sockets.h"

namespace cheri::kernel {
namespace {

int64_t watch(Probe &probe, int64_t set, int64_t file, uint32_t events, uint64_t data = 0,
              int operation = EPOLL_CTL_ADD) {
  return probe.call(SYS_epoll_ctl, set, operation, file,
                    probe.copy(epoll_event{.events = events, .data = {.u64 = data}}));
}

TEST(Epoll, ReportsWhatIsReadyWithItsData) {
  Probe probe;
  const auto [near, far] = makePair(probe, SOCK_STREAM);
  const int64_t set = probe.call(SYS_epoll_create1, EPOLL_CLOEXEC);
  EXPECT_EQ(probe.call(SYS_fcntl, set, F_GETFD), FD_CLOEXEC);
  ASSERT_EQ(watch(probe, set, near, EPOLLIN | EPOLLET, 0xfedcba9876543210), 0);
  const Pointer events = probe.allocate(2 * sizeof(epoll_event));
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 2, 0), 0);

  probe.call(SYS_write, far, "x", 1);
  ASSERT_EQ(probe.call(SYS_epoll_pwait, set, events, 2, -1, 0, 0), 1);
  const auto event = probe.load<epoll_event>(events);
  EXPECT_EQ(uint32_t{event.events}, EPOLLIN);
  EXPECT_EQ(uint64_t{event.data.u64}, 0xfedcba9876543210);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 2, 1), 0) << "the edge has passed";

  EXPECT_EQ(watch(probe, set, near, EPOLLOUT, 7, EPOLL_CTL_MOD), 0);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 2, 0), 1);
  EXPECT_EQ(probe.call(SYS_epoll_ctl, set, EPOLL_CTL_DEL, near, 0), 0);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 2, 0), 0);
}

TEST(Epoll, ForgetsAFileThatIsClosed) {
  Probe probe;
  const int64_t set = probe.call(SYS_epoll_create, 1);
  const int near = makePair(probe, SOCK_STREAM)[0];
  ASSERT_EQ(watch(probe, set, near, EPOLLOUT), 0);
  probe.call(SYS_close, near);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, probe.allocate(sizeof(epoll_event)), 1, 0), 0);
}

TEST(Epoll, APointerAsDataWorksUntilItsBlockIsFreed) {
  Probe probe;
  const auto [near, far] = makePair(probe, SOCK_STREAM);
  const auto follow = [&](bool frees) {
    return probe.run("Java_followEvents", {integer(near), integer(far), integer(frees ? 1 : 0)});
  };
  EXPECT_EQ(follow(false).value, 321U);
  EXPECT_EQ(faultOf([&] { follow(true); }), "REVOKED");
}

TEST(Epoll, ReachesNeitherTheHostsFilesNorItsMemory) {
  Probe probe;
  const int64_t set = probe.call(SYS_epoll_create1, 0);
  const int hosts = epoll_create1(0);
  const int high = fcntl(hosts, F_DUPFD, 100);
  const Pointer events = probe.allocate(sizeof(epoll_event));
  EXPECT_EQ(watch(probe, set, high, EPOLLIN), -EBADF);
  EXPECT_EQ(probe.call(SYS_epoll_wait, high, events, 1, 0), -EBADF);
  close(hosts);
  close(high);

  const char secret = 's';
  const int near = makePair(probe, SOCK_STREAM)[0];
  ASSERT_EQ(watch(probe, set, near, EPOLLOUT, reinterpret_cast<uintptr_t>(&secret)), 0);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 0, 0), -EINVAL);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_epoll_wait, set, events, 2, 0); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_epoll_ctl, set, EPOLL_CTL_MOD, near, events + 1); }),
            "BOUNDS");
  ASSERT_EQ(probe.call(SYS_epoll_wait, set, events, 1, 0), 1);
  const Pointer data =
      Visit(*probe.sandbox).thread().loadCapability(events + offsetof(epoll_event, data));
  EXPECT_EQ(faultOf([&] { probe.run("Java_load", {data.word()}); }), "TAG");
}

TEST(Epoll, SetsAndTimersCountAsFileDescriptors) {
  Probe probe("probe.descriptors = 4");
  EXPECT_EQ(probe.call(SYS_epoll_create1, 0), 3);
  EXPECT_EQ(probe.call(SYS_epoll_create1, 0), -EMFILE);
  EXPECT_EQ(probe.call(SYS_timerfd_create, CLOCK_MONOTONIC, 0), -EMFILE);
}

TEST(Epoll, AWaitHoldsUpNoSweepAndEndsAtAReset) {
  Probe probe;
  const int64_t set = probe.call(SYS_epoll_create1, 0);
  const Pointer events = probe.allocate(sizeof(epoll_event));
  const std::jthread waiter([&] {
    EXPECT_EQ(faultOf([&] { probe.call(SYS_epoll_wait, set, events, 1, -1); }), "RESET");
  });
  probe.awaitWaiters(1);
  probe.sandbox->retire("the test resets it");
}

TEST(Epoll, SignalsNeitherEndAWaitNorStartItAfresh) {
  const auto before = std::signal(SIGPROF, [](int) {});
  Probe probe("probe.timeout = 30s");
  const int64_t set = probe.call(SYS_epoll_create1, 0);
  const Pointer events = probe.allocate(sizeof(epoll_event));
  {
    const std::jthread profiler([target = pthread_self()](const std::stop_token &stop) {
      for (; !stop.stop_requested(); usleep(1000))
        pthread_kill(target, SIGPROF);
    });
    const auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(probe.call(SYS_epoll_wait, set, events, 1, 30), 0);
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(30));

    constexpr long kPwait2 = 441;
    const bool linuxHasIt = syscall(kPwait2, -1, 0, 0, 0, 0, 0) == -1 && errno != ENOSYS;
    EXPECT_EQ(probe.call(kPwait2, set, events, 1, probe.copy(timespec{0, 30'000'000}), 0, 0),
              linuxHasIt ? 0 : -ENOSYS);
  }
  std::ignore = std::signal(SIGPROF, before);
}

TEST(Timers, ExpireThroughEpollAndRead) {
  Probe probe;
  const int64_t timer = probe.call(SYS_timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK);
  const int64_t set = probe.call(SYS_epoll_create1, 0);
  ASSERT_EQ(watch(probe, set, timer, EPOLLIN), 0);
  ASSERT_EQ(probe.call(SYS_timerfd_settime, timer, 0, probe.copy(itimerspec{{7, 0}, {900, 0}}), 0),
            0);
  const Pointer state = probe.allocate(sizeof(itimerspec));
  EXPECT_EQ(probe.call(SYS_timerfd_gettime, timer, state), 0);
  EXPECT_GT(probe.load<itimerspec>(state).it_value.tv_sec, 0);

  const Pointer soon = probe.copy(itimerspec{{}, {0, 1000}});
  EXPECT_EQ(faultOf([&] { probe.call(SYS_timerfd_settime, timer, 0, soon, state + 1); }), "BOUNDS");
  ASSERT_EQ(probe.call(SYS_timerfd_settime, timer, 0, soon, state), 0);
  EXPECT_EQ(probe.load<itimerspec>(state).it_interval.tv_sec, 7);
  EXPECT_EQ(probe.call(SYS_epoll_wait, set, probe.allocate(sizeof(epoll_event)), 1, -1), 1);
  EXPECT_EQ(probe.call(SYS_read, timer, state, 8), 8);
  EXPECT_EQ(probe.load<uint64_t>(state), 1U);
}

TEST(Timers, CannotWakeTheMachine) {
  Probe probe;
  EXPECT_EQ(probe.call(SYS_timerfd_create, CLOCK_REALTIME_ALARM, 0), -EPERM);
  EXPECT_EQ(probe.call(SYS_timerfd_create, CLOCK_BOOTTIME_ALARM, 0), -EPERM);
}

} // namespace
} // namespace cheri::kernel
