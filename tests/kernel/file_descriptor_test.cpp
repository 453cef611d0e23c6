#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <future>

#include "harness.h"

namespace cheri::kernel {
namespace {

using FileDescriptors = Scratch;

std::array<int, 2> makePipe(Probe &probe) {
  const Pointer ends = probe.allocate(2 * sizeof(int));
  EXPECT_EQ(probe.call(SYS_pipe, ends), 0);
  return probe.load<std::array<int, 2>>(ends);
}

int64_t lockFile(Probe &probe, int64_t file, short type, int command = F_SETLK) {
  struct flock lock{};
  lock.l_type = type;
  return probe.call(SYS_fcntl, file, command, probe.copy(lock));
}

TEST_F(FileDescriptors, ArgumentsOutsideTheirBoundsFault) {
  Probe probe(grant("read", "open"));
  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const Pointer four = probe.copy(std::array{'a', 'b', 'c', 'd'});
  EXPECT_EQ(faultOf([&] { probe.call(SYS_read, file, four, 5); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_read, file, four, -1); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_read, file, four.address(), 4); }), "TAG");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_open, four, O_RDONLY); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_fstat, file, four); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_fcntl, file, F_GETLK, four); }), "BOUNDS");
  EXPECT_EQ(faultOf([&] { probe.call(SYS_poll, four, 1, 0); }), "BOUNDS");
  const Pointer constant =
      probe.callForPointer(SYS_mmap, 0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_read, file, constant, 4); }), "PERMISSION");

  const Pointer vector = probe.copy(iovec{.iov_base = nullptr, .iov_len = 5});
  Visit(*probe.sandbox).thread().storeCapability(vector, four);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_readv, file, vector, 1); }), "BOUNDS");
  EXPECT_EQ(probe.read(file), "open/file");
}

TEST_F(FileDescriptors, TheHostsAreOutOfReachUntilHandedOver) {
  const int hosts = open(at("secret/file").c_str(), O_RDONLY);
  Probe probe;
  EXPECT_EQ(probe.call(SYS_read, hosts, probe.allocate(1), 1), -EBADF);
  EXPECT_EQ(probe.call(SYS_close, hosts), -EBADF);
  EXPECT_EQ(probe.call(SYS_read, 0, probe.allocate(1), 1), -EBADF);
  EXPECT_EQ(probe.process().adopt(hosts).number, 3);
  EXPECT_EQ(probe.read(3), "secret/file");
  EXPECT_EQ(probe.call(SYS_close, 3), 0);
  EXPECT_EQ(close(hosts), 0);
  EXPECT_EQ(probe.process().adopt(hosts).number, -EBADF);
}

TEST_F(FileDescriptors, StandardOutputCanOnlyBeWritten) {
  Probe probe;
  testing::internal::CaptureStdout();
  EXPECT_EQ(probe.call(SYS_write, 1, "out", 3), 3);
  const int64_t copy = probe.call(SYS_dup, 1);
  for (const long call : {SYS_ftruncate, SYS_lseek, SYS_fchmod, SYS_read, SYS_flock})
    EXPECT_EQ(probe.call(call, copy, 0, 0), -EBADF) << call;
  EXPECT_EQ(probe.call(SYS_fcntl, 1, F_SETFL, O_NONBLOCK), -EBADF);
  EXPECT_EQ(probe.call(SYS_close, 1), 0);
  EXPECT_EQ(write(1, "!", 1), 1);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "out!");
}

TEST_F(FileDescriptors, AreLimitedAndClosedOnReset) {
  const auto hostCount = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  Probe probe("probe.descriptors = 6");
  const auto before = hostCount();
  EXPECT_TRUE(probe.process().isPristine());
  makePipe(probe);
  EXPECT_EQ(probe.call(SYS_pipe, probe.allocate(8)), -EMFILE);
  EXPECT_EQ(probe.call(SYS_dup2, 3, 6), -EBADF);
  EXPECT_EQ(probe.call(SYS_dup, 3), 5);
  EXPECT_FALSE(probe.process().isPristine());
  probe.process().reset();
  EXPECT_EQ(hostCount(), before);
  EXPECT_EQ(probe.call(SYS_close, 3), -EBADF);
  EXPECT_EQ(makePipe(probe), (std::array{3, 4}));
}

TEST_F(FileDescriptors, LocksHoldBetweenSandboxes) {
  Probe first(grantBoth("open"));
  Probe second(grantBoth("open"));
  const int64_t reader = first.call(SYS_open, at("open/file"), O_RDONLY);
  const int64_t writer = first.call(SYS_open, at("open/file"), O_RDWR);
  const int64_t rival = second.call(SYS_open, at("open/file"), O_RDWR);
  EXPECT_EQ(lockFile(first, reader, F_WRLCK), -EBADF);
  EXPECT_EQ(lockFile(first, reader, F_RDLCK), 0);
  EXPECT_EQ(lockFile(first, writer, F_WRLCK), 0) << "a sandbox does not conflict with itself";
  EXPECT_EQ(lockFile(second, rival, F_RDLCK), -EAGAIN);

  second.call(SYS_close, second.call(SYS_open, at("open/file"), O_RDWR));
  EXPECT_EQ(lockFile(second, rival, F_RDLCK), -EAGAIN) << "closing drops only one's own locks";
  auto waiting =
      std::async(std::launch::async, [&] { return lockFile(second, rival, F_WRLCK, F_SETLKW); });
  first.call(SYS_close, reader);
  EXPECT_EQ(waiting.get(), 0);

  EXPECT_EQ(lockFile(first, writer, F_RDLCK), -EAGAIN);
  second.callForPointer(SYS_mmap, 0, 9, PROT_READ | PROT_WRITE, MAP_SHARED, rival, 0);
  second.process().closeFileDescriptors();
  EXPECT_EQ(lockFile(first, writer, F_WRLCK), 0) << "a mapping keeps no lock alive";
}

TEST_F(FileDescriptors, TestingALockDescribesTheRivalsLock) {
  Probe first(grantBoth("open"));
  Probe second(grantBoth("open"));
  const int64_t file = first.call(SYS_open, at("open/file"), O_RDWR);
  first.call(SYS_lseek, file, 2, SEEK_SET);
  using Lock = struct flock;
  ASSERT_EQ(first.call(SYS_fcntl, file, F_SETLK, first.copy(Lock{F_WRLCK, SEEK_CUR, 1, 4, 0})), 0);
  const auto ask = [&](Probe &probe) {
    const Pointer lock = probe.copy(Lock{F_RDLCK, SEEK_SET, 0, 0, 0});
    probe.call(SYS_fcntl, probe.call(SYS_open, at("open/file"), O_RDONLY), F_GETLK, lock);
    const auto answer = probe.load<Lock>(lock);
    return std::array<int64_t, 3>{answer.l_type, answer.l_start, answer.l_len};
  };
  EXPECT_EQ(ask(second), (std::array<int64_t, 3>{F_WRLCK, 3, 4}));
  EXPECT_EQ(ask(first), (std::array<int64_t, 3>{F_UNLCK, 0, 0}));
}

TEST_F(FileDescriptors, AnyKindCanBeLockedAndAskedForItsFlags) {
  ASSERT_EQ(mkfifo(at("open/fifo").c_str(), 0600), 0);
  Probe first(grantBoth("open"));
  Probe second(grantBoth("open"));
  const int64_t fifo = first.call(SYS_open, at("open/fifo"), O_RDWR);
  const int64_t rival = second.call(SYS_open, at("open/fifo"), O_RDWR);
  EXPECT_EQ(lockFile(first, fifo, F_WRLCK), 0);
  EXPECT_EQ(lockFile(second, rival, F_WRLCK), -EAGAIN);
  first.call(SYS_close, fifo);
  EXPECT_EQ(lockFile(second, rival, F_WRLCK), 0);
  EXPECT_EQ(lockFile(first, first.call(SYS_open, at("open"), O_RDONLY), F_RDLCK), 0);

  const auto [in, out] = makePipe(first);
  EXPECT_EQ(lockFile(first, out, F_WRLCK), 0);
  EXPECT_EQ(first.call(SYS_fcntl, in, F_SETPIPE_SZ, 8192), 8192);
  first.call(SYS_close, out);
  EXPECT_EQ(first.read(in), "") << "the lock has kept no writer alive";
  for (const int standard : {0, 1, 2})
    EXPECT_EQ(first.call(SYS_fcntl, standard, F_SETFL, first.call(SYS_fcntl, standard, F_GETFL)),
              0);
}

TEST_F(FileDescriptors, SendfileCopiesBetweenFiles) {
  Probe probe(grantBoth("open"));
  const int64_t from = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const int64_t to = probe.call(SYS_creat, at("open/copy"), 0600);
  const Pointer offset = probe.copy(off_t{5});
  EXPECT_EQ(probe.call(SYS_sendfile, to, from, offset, 100), 4);
  EXPECT_EQ(probe.load<off_t>(offset), 9);
  EXPECT_EQ(contents("open/copy"), "file");
}

TEST_F(FileDescriptors, MappingsAreSharedOrPrivateAndNeverExecutable) {
  Probe probe(grantBoth("open"));
  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDWR);
  const int writable = PROT_READ | PROT_WRITE;
  const Pointer own = probe.callForPointer(SYS_mmap, 0, 9, writable, MAP_PRIVATE, file, 0);
  const Pointer shared = probe.callForPointer(SYS_mmap, 0, 9, writable, MAP_SHARED, file, 0);
  Visit(*probe.sandbox).thread().store(own, 'P');
  Visit(*probe.sandbox).thread().store(shared + 1, 'S');
  EXPECT_EQ(probe.call(SYS_msync, shared, 9, MS_SYNC), 0);
  EXPECT_EQ(contents("open/file"), "oSen/file");
  EXPECT_EQ(probe.call(SYS_msync, shared, 4097, MS_SYNC), -ENOMEM);

  const int64_t reader = probe.call(SYS_open, at("open/file"), O_RDONLY);
  EXPECT_EQ(probe.call(SYS_mmap, 0, 9, writable, MAP_SHARED, reader, 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_mmap, 0, 9, PROT_EXEC, MAP_PRIVATE, reader, 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_mprotect, own, 9, PROT_READ | PROT_EXEC), -EACCES);
  EXPECT_EQ(probe.call(SYS_mmap, own, 9, writable, MAP_PRIVATE | MAP_FIXED, reader, 0), -EINVAL);
  EXPECT_EQ(probe.call(SYS_munmap, own, 9), 0);
  EXPECT_EQ(faultOf([&] { probe.run("Java_load", {own.word()}); }), "REVOKED");
}

Word mapShared(Probe &probe, const std::string &path) {
  return probe
      .callForPointer(SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
                      probe.call(SYS_open, path, O_RDWR), 0)
      .word();
}

TEST_F(FileDescriptors, AMutexInAFileJoinsSandboxes) {
  Probe first(grantBoth("open"));
  Probe second(grantBoth("open"));
  const Word mine = mapShared(first, at("open/file"));
  const Word theirs = mapShared(second, at("open/file"));
  ASSERT_EQ(first.run("Java_share", {mine, integer(PTHREAD_MUTEX_STALLED)}).value, 0U);
  EXPECT_EQ(first.run("Java_lock", {mine}).value, 0U);
  EXPECT_EQ(second.run("Java_unlock", {theirs}).value, uint64_t{EPERM});
  auto waiting =
      std::async(std::launch::async, [&] { return second.run("Java_lock", {theirs}).value; });
  second.awaitWaiters(1);
  EXPECT_EQ(first.run("Java_unlock", {mine}).value, 0U);
  EXPECT_EQ(waiting.get(), 0U);
}

TEST_F(FileDescriptors, ARobustMutexOutlivesItsOwnersSandbox) {
  for (const auto end : {&Process::closeFileDescriptors, &Process::reset}) {
    Probe first(grantBoth("open"));
    Probe second(grantBoth("open"));
    const Word mine = mapShared(first, at("open/file"));
    const Word theirs = mapShared(second, at("open/file"));
    ASSERT_EQ(first.run("Java_share", {mine, integer(PTHREAD_MUTEX_ROBUST)}).value, 0U);
    EXPECT_EQ(first.run("Java_lock", {mine}).value, 0U);
    EXPECT_EQ(second.run("Java_tryLock", {theirs}).value, uint64_t{EBUSY});
    (first.process().*end)();
    EXPECT_EQ(second.run("Java_tryLock", {theirs}).value, uint64_t{EOWNERDEAD});
  }
}

TEST_F(FileDescriptors, NeitherGlibcNorASandboxLocksTheOthersMutex) {
  if (__has_feature(thread_sanitizer))
    GTEST_SKIP() << "it locks an invalid mutex on purpose";
  Probe probe(grantBoth("open"));
  const Word guests = mapShared(probe, at("open/file"));
  const int file = open(at("open/file").c_str(), O_RDWR);
  auto *hosts = static_cast<pthread_mutex_t *>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  ASSERT_EQ(probe.run("Java_share", {guests, integer(PTHREAD_MUTEX_ROBUST)}).value, 0U);
  EXPECT_EQ(pthread_mutex_lock(hosts), EINVAL);

  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ASSERT_EQ(pthread_mutex_init(hosts, &attributes), 0);
  EXPECT_EQ(faultOf([&] { probe.run("Java_lock", {guests}); }), "ABORT");
  munmap(hosts, 4096);
  close(file);
}

TEST_F(FileDescriptors, AMappedFileThatShrinksIsAFault) {
  for (const bool inTheGate : {false, true}) {
    fs::resize_file(at("open/file"), 9);
    Probe probe(grant("read", "open"));
    const int64_t file = probe.call(SYS_open, at("open/file"), O_RDONLY);
    const Pointer mapping = probe.callForPointer(SYS_mmap, 0, 9, PROT_READ, MAP_SHARED, file, 0);
    fs::resize_file(at("open/file"), 0);
    EXPECT_EQ(faultOf([&] {
                if (inTheGate)
                  probe.call(SYS_open, mapping, O_RDONLY);
                else
                  probe.run("Java_load", {mapping.word()});
              }),
              "BOUNDS");
  }
}

TEST_F(FileDescriptors, AdviceDiscardsOnlyTheSandboxesOwnWritablePages) {
  Probe probe(grant("read", "open"));
  const Pointer own = probe.callForPointer(SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Visit(*probe.sandbox).thread().store(own, 'x');
  EXPECT_EQ(probe.call(SYS_madvise, own, 4096, MADV_DONTNEED), 0);
  EXPECT_EQ(probe.load<char>(own), 0);
  EXPECT_EQ(probe.call(SYS_madvise, own, 4096, MADV_REMOVE), -EINVAL) << "it cannot be ignored";

  alignas(4096) std::array<std::byte, 4096> hosts{std::byte{1}};
  {
    const Visit visit(*probe.sandbox);
    const Pointer lent = visit.thread().delegatePrivate(hosts, Access::ReadWrite, "array");
    EXPECT_EQ(probe.call(SYS_madvise, lent, 4096, MADV_DONTNEED), -EINVAL);
  }
  EXPECT_EQ(hosts[0], std::byte{1});

  const int64_t file = probe.call(SYS_open, at("open/file"), O_RDONLY);
  const Pointer readOnly = probe.callForPointer(SYS_mmap, 0, 9, PROT_READ, MAP_SHARED, file, 0);
  EXPECT_EQ(probe.call(SYS_madvise, readOnly, 9, MADV_DONTNEED), -EINVAL) << "and no fault";
}

TEST_F(FileDescriptors, MappingsCountAgainstTheMemoryQuota) {
  Probe probe("probe.memory = 8m");
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  EXPECT_GT(probe.call(SYS_mmap, 0, 4 << 20, PROT_READ | PROT_WRITE, flags, -1, 0), 0);
  EXPECT_EQ(probe.call(SYS_mmap, 0, 5 << 20, PROT_READ | PROT_WRITE, flags, -1, 0), -ENOMEM);
}

TEST_F(FileDescriptors, PollSeesOnlyTheSandboxesOwn) {
  Probe probe;
  const auto [in, out] = makePipe(probe);
  const Pointer entries = probe.copy(std::array{pollfd{in, POLLIN, 0}, pollfd{-1, POLLIN, 0}});
  EXPECT_EQ(probe.call(SYS_poll, entries, 2, 1), 0);
  probe.call(SYS_write, out, "x", 1);
  EXPECT_EQ(probe.call(SYS_poll, entries, 2, -1), 1);
  EXPECT_EQ(probe.load<pollfd>(entries).revents, POLLIN);

  const int hosts = fcntl(1, F_DUPFD, 50);
  const Pointer foreign = probe.copy(pollfd{hosts, POLLOUT, 0});
  EXPECT_EQ(probe.call(SYS_poll, foreign, 1, -1), 1);
  EXPECT_EQ(probe.load<pollfd>(foreign).revents, POLLNVAL);
  close(hosts);
}

TEST_F(FileDescriptors, SelectNeedsOnlyAsMuchOfASetAsItsCountCovers) {
  Probe probe;
  const auto [in, out] = makePipe(probe);
  const Pointer set = probe.copy((uint64_t{1} << in) | (uint64_t{1} << out));
  EXPECT_EQ(probe.call(SYS_select, out + 1, 0, set, 0, 0), 1);
  EXPECT_EQ(probe.load<uint64_t>(set), uint64_t{1} << out);
  EXPECT_EQ(faultOf([&] { probe.call(SYS_select, 65, 0, set, 0, 0); }), "BOUNDS");
}

TEST_F(FileDescriptors, SelectWaitsPastAHangUpThatNoSetAsksFor) {
  Probe probe;
  const auto [in, out] = makePipe(probe);
  probe.call(SYS_close, out);
  const auto select = [&](Pointer readable) {
    return probe.call(SYS_select, in + 1, readable, 0, probe.copy(uint64_t{1} << in),
                      probe.copy(timeval{0, 200'000}));
  };
  EXPECT_EQ(select(probe.copy(uint64_t{1} << in)), 1);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(select(Pointer()), 0);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(200));
}

TEST_F(FileDescriptors, ALargeWriteToAPipeArrivesWhole) {
  constexpr int64_t kSize = (int64_t{3} << 20) + 5;
  Probe probe;
  const std::array<int, 2> ends = makePipe(probe);
  const Pointer from = probe.allocate(kSize);
  const Pointer into = probe.allocate(kSize);
  Visit(*probe.sandbox).thread().store(from + (kSize - 1), 'z');
  auto written =
      std::async(std::launch::async, [&] { return probe.call(SYS_write, ends[1], from, kSize); });
  for (int64_t done = 0, size = 0; done < kSize; done += size)
    ASSERT_GT(size = probe.call(SYS_read, ends[0], into + done, kSize - done), 0);
  EXPECT_EQ(written.get(), kSize);
  EXPECT_EQ(probe.load<char>(into + (kSize - 1)), 'z');
}

TEST_F(FileDescriptors, ABrokenPipeDoesNotSignalTheHost) {
  Probe probe;
  const auto [in, out] = makePipe(probe);
  probe.call(SYS_close, in);
  EXPECT_EQ(probe.call(SYS_write, out, "x", 1), -EPIPE);
}

TEST_F(FileDescriptors, ACallThatWaitsDoesNotHoldUpASweep) {
  Probe probe;
  const std::array<int, 2> ends = makePipe(probe);
  const Pointer into = probe.allocate(2);
  auto read =
      std::async(std::launch::async, [&] { return probe.call(SYS_read, ends[0], into, 1); });
  probe.awaitWaiters(1);
  probe.call(SYS_write, ends[1], "x", 1);
  EXPECT_EQ(read.get(), 1);
  EXPECT_EQ(probe.load<char>(into), 'x');
}

TEST_F(FileDescriptors, ATimeoutStopsEveryWait) {
  ASSERT_EQ(mkfifo(at("open/fifo").c_str(), 0600), 0);
  Probe holder(grantBoth("open"));
  ASSERT_EQ(lockFile(holder, holder.call(SYS_open, at("open/file"), O_RDWR), F_WRLCK), 0);
  const std::vector<std::function<void(Probe &)>> waits{
      [](Probe &probe) { probe.read(makePipe(probe)[0]); },
      [](Probe &probe) { probe.call(SYS_nanosleep, probe.copy(timespec{INT64_MAX, 0})); },
      [](Probe &probe) { probe.call(SYS_poll, 0, 0, -1); },
      [](Probe &probe) { probe.run("Java_deadlock"); },
      [&](Probe &probe) { probe.call(SYS_open, at("open/fifo"), O_RDONLY); },
      [&](Probe &probe) {
        lockFile(probe, probe.call(SYS_open, at("open/file"), O_RDWR), F_WRLCK, F_SETLKW);
      },
  };
  for (const auto &wait : waits) {
    Probe probe(grantBoth("open") + "probe.timeout = 200ms");
    EXPECT_EQ(faultOf([&] { wait(probe); }), "TIMEOUT") << &wait - waits.data();
  }
}

} // namespace
} // namespace cheri::kernel
