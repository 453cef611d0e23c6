// Paths, file descriptors and locks.

#include <linux/seccomp.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <utime.h>

#include <csignal>

#include "harness.h"

namespace cheri::process {
namespace {

using Files = kernel::Scratch;

struct stat statusAt(const std::string &path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
  return status;
}

/// Who holds a lock on the file, as another open file description sees it, or zero.
pid_t lockHolder(const HostFile &file) {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  EXPECT_EQ(fcntl(file.number(), F_OFD_GETLK, &lock), 0);
  return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

TEST_F(Files, OnlyWhatIsGrantedOpens) {
  Puppet puppet(grant("read", "open"));
  fs::create_symlink(at("secret/file"), at("open/link"));
  for (const char *name : {"secret/file", "opener/file", "open/../secret/file", "open/link"})
    EXPECT_EQ(puppet.call(SYS_open, at(name), O_RDONLY), -EACCES) << name;
  EXPECT_EQ(puppet.call(SYS_openat, AT_FDCWD, at("open/file"), O_RDWR), -EACCES);
  EXPECT_EQ(puppet.probe.denials, 5);
  EXPECT_LOGGED(puppet, "add to the policy: probe.read = " + at("secret/file"));

  const int64_t file = puppet.call(SYS_open, at("open/file"), O_RDONLY | O_CLOEXEC);
  EXPECT_EQ(file, 3);
  const int served = puppet.served;
  EXPECT_EQ(puppet.read(file), "open/file");
  EXPECT_EQ(puppet.call(SYS_fcntl, file, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(puppet.call(SYS_fcntl, file, F_GETFL) & O_NONBLOCK, 0);
  EXPECT_EQ(puppet.served, served);
}

TEST_F(Files, APathThatChangesMeanwhileGainsNothing) {
  fs::create_directory(at("oven"));
  fs::copy_file(at("secret/file"), at("oven/file"));
  Puppet puppet(grant("read", "open"));
  const uint64_t path = puppet.toWord(at("open/file"));
  ASSERT_EQ(puppet.call(kSwapByte, path + root.size() + 2, 'p', 'v'), 0);
  for (int opened = 0, denied = 0; opened < 20 || denied < 20;) {
    const int64_t file = puppet.call(SYS_open, path, O_RDONLY);
    ++(file >= 0 ? opened : denied);
    ASSERT_EQ(puppet.read(file), file >= 0 ? "open/file" : "error 9");
    puppet.call(SYS_close, file);
  }
}

TEST_F(Files, SignalsDoNotMakeACallHappenTwice) {
  // With the flag for that, Linux gets as far as the missing program.
  if (kernel::hostCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                       SECCOMP_FILTER_FLAG_NEW_LISTENER | (1 << 5), 0) != -EFAULT)
    GTEST_SKIP() << "before Linux 5.19 they can";
  Puppet puppet(grantBoth("open"));
  ASSERT_EQ(puppet.call(kCatchSignal, SIGALRM), SIGALRM);
  ASSERT_EQ(puppet.call(SYS_setitimer, ITIMER_REAL, puppet.copy(itimerval{{0, 200}, {0, 200}}), 0),
            0);
  for (int round = 0; round < 100; ++round) {
    ASSERT_EQ(puppet.call(SYS_open, at("open/new"), O_CREAT | O_EXCL | O_WRONLY, 0600), 3);
    ASSERT_EQ(puppet.call(SYS_close, 3), 0);
    ASSERT_EQ(puppet.call(SYS_unlink, at("open/new")), 0);
  }
}

TEST_F(Files, BadPointersFailAsOnLinux) {
  Puppet puppet(grant("read", "open"));
  EXPECT_EQ(puppet.call(SYS_open, 0, O_RDONLY), -EFAULT);
  EXPECT_EQ(puppet.call(SYS_stat, at("open"), 0), -EFAULT);
  EXPECT_EQ(puppet.call(SYS_open, std::string(5000, 'a'), O_RDONLY), -ENAMETOOLONG);
  const std::string path = at("open/file");
  const uint64_t last = kArena + kArenaSize - path.size() - 1;
  path.copy(puppet.at(last), path.size());
  EXPECT_EQ(puppet.call(SYS_access, last, R_OK), 0);
  *puppet.at(last + path.size()) = 'x';
  EXPECT_EQ(puppet.call(SYS_access, last, R_OK), -EFAULT);
}

TEST_F(Files, NamesAreMadeMovedAndRemoved) {
  Puppet puppet(grantBoth("open"));
  puppet.call(SYS_umask, 027);
  EXPECT_EQ(puppet.call(SYS_mkdir, at("open/new"), 0777), 0);
  const int64_t folder = puppet.call(SYS_open, at("open/new"), O_PATH | O_DIRECTORY);
  EXPECT_EQ(puppet.call(SYS_write, puppet.call(SYS_openat, folder, "a", O_CREAT | O_WRONLY, 06666),
                        "hi", 2),
            2);
  EXPECT_EQ(puppet.call(SYS_renameat, folder, "a", folder, "../b"), 0);
  EXPECT_EQ(puppet.call(SYS_renameat, folder, "../b", folder, "../../b"), -EACCES);
  EXPECT_EQ(puppet.call(SYS_symlinkat, "../b", folder, "link"), 0);
  EXPECT_EQ(puppet.textFrom(SYS_readlink, at("open/new/link")), "../b");
  const uint64_t status = puppet.allocate(sizeof(struct stat));
  EXPECT_EQ(puppet.call(SYS_newfstatat, folder, "link", status, 0), 0);
  EXPECT_EQ(puppet.load<struct stat>(status).st_mode, S_IFREG | 0640);
  EXPECT_EQ(puppet.call(SYS_newfstatat, folder, "", status, AT_EMPTY_PATH), 0);
  EXPECT_EQ(puppet.load<struct stat>(status).st_mode, S_IFDIR | 0750);
  EXPECT_EQ(puppet.call(SYS_unlinkat, folder, "link", 0), 0);
  EXPECT_EQ(puppet.call(SYS_rmdir, at("open/new")), 0);
  EXPECT_EQ(contents("open/b"), "hi");
  EXPECT_EQ(puppet.call(SYS_openat, 99, "a", O_RDONLY), -EBADF);
  EXPECT_GE(puppet.call(SYS_open, fs::relative(at("open/b")).native(), O_RDONLY), 0);
  EXPECT_EQ(puppet.textFrom(SYS_readlink, "/proc/self/cwd"), "error 13");
}

TEST_F(Files, ChangingAnOpenFileNeedsTheWriteGrant) {
  Puppet puppet(grant("read", "open") + grant("write", "open/sub"));
  const uint64_t times = puppet.copy(std::array<timeval, 2>{{{1, 0}, {2, 3}}});
  for (const auto &[name, result] : {std::pair("open/file", -EACCES), {"open/sub/deep", 0}}) {
    const int64_t file = puppet.call(SYS_open, at(name), O_RDONLY);
    EXPECT_EQ(puppet.call(SYS_fchmod, file, 04604), result);
    EXPECT_EQ(puppet.call(SYS_chmod, "/dev/fd/" + std::to_string(file), 0604), result);
    EXPECT_EQ(puppet.call(SYS_fchown, file, getuid(), -1), result);
    EXPECT_EQ(puppet.call(SYS_utimensat, file, 0, 0, 0), result);
    EXPECT_EQ(puppet.call(SYS_utime, at(name), puppet.copy(utimbuf{5, 6})), result);
    EXPECT_EQ(puppet.call(SYS_futimesat, file, 0, times), result);
    EXPECT_EQ(puppet.call(SYS_fsetxattr, file, "user.a", "b", 1, 0), -EOPNOTSUPP);
    EXPECT_EQ(statusAt(at(name)).st_mode == (S_IFREG | 0604), result == 0);
    EXPECT_EQ(statusAt(at(name)).st_mtim.tv_nsec == 3000, result == 0);
  }
  EXPECT_EQ(puppet.call(SYS_fchmod, AT_FDCWD, 0700), -EBADF);
}

TEST_F(Files, ProcSelfIsTheHelper) {
  Puppet puppet("probe.read = /proc\nprobe.write = /proc\n" + grant("read", "open"));
  const std::string self = std::to_string(puppet.child->pid());
  EXPECT_EQ(puppet.textFrom(SYS_readlink, "/proc/self"), self);
  EXPECT_EQ(puppet.textFrom(SYS_readlink, "/proc/thread-self"), self + "/task/" + self);
  EXPECT_EQ(puppet.read(puppet.call(SYS_open, "/proc/self/comm", O_RDONLY)), "cheri-helper\n");
  EXPECT_GE(puppet.call(SYS_open, "/proc/thread-self/maps", O_RDONLY), 0);
  EXPECT_EQ(puppet.call(SYS_open, "/proc/self/comm", O_WRONLY), -EACCES);
  for (const char *name : {"mem", "pagemap", "stack", "fdinfo/1"})
    EXPECT_EQ(puppet.call(SYS_open, std::string("/proc/self/") + name, O_RDONLY), -EACCES) << name;
  const std::string host = "/proc/" + std::to_string(getpid());
  for (const char *name : {"", "/status", "/mem", "/maps", "/fd", "/fd/1"})
    EXPECT_EQ(puppet.call(SYS_open, host + name, O_RDONLY), -EACCES) << name;

  const std::string own =
      "/proc/self/fd/" + std::to_string(puppet.call(SYS_open, at("open/file"), O_RDONLY));
  EXPECT_EQ(puppet.textFrom(SYS_readlink, own), at("open/file"));
  EXPECT_EQ(puppet.read(puppet.call(SYS_open, own, O_RDONLY)), "open/file");
  EXPECT_EQ(puppet.call(SYS_open, own, O_RDWR), -EACCES);
  EXPECT_EQ(puppet.call(SYS_open, "/dev/stdin", O_RDONLY), -EACCES);
}

TEST_F(Files, AGrantInProcSelfIsForTheHelpersFile) {
  Puppet puppet("probe.read = /proc/self/mountinfo");
  EXPECT_GE(puppet.call(SYS_open, "/proc/self/mountinfo", O_RDONLY), 0);
  EXPECT_EQ(puppet.call(SYS_open, "/proc/self/mounts", O_RDONLY), -EACCES);
  EXPECT_LOGGED(puppet, "probe.read = /proc/self/mounts");
}

TEST_F(Files, TheHelperOwnsItsLocksUntilItIsClosedDown) {
  Puppet puppet(grantBoth("open"));
  const HostFile watcher = openFile(at("open/file"), O_RDWR);
  EXPECT_FALSE(puppet.probe.process().writesFiles());
  const int64_t file = puppet.call(SYS_open, at("open/file"), O_RDWR);
  EXPECT_TRUE(puppet.probe.process().writesFiles());
  struct flock lock{};
  lock.l_type = F_WRLCK;
  EXPECT_EQ(puppet.call(SYS_fcntl, file, F_SETLK, puppet.copy(lock)), 0);
  EXPECT_EQ(puppet.call(SYS_fchmod, file, 0600), 0);
  EXPECT_EQ(lockHolder(watcher), puppet.child->pid());
  puppet.probe.process().closeFileDescriptors();
  EXPECT_EQ(lockHolder(watcher), 0);
  EXPECT_EQ(puppet.child->ending(), "was killed by SIGKILL");
}

TEST_F(Files, TheHostKeepsItsLocksAndFewFileDescriptors) {
  Puppet puppet(grantBoth("open"));
  const HostFile hosts = openFile(at("open/file"), O_RDWR);
  ASSERT_EQ(lockf(hosts.number(), F_TLOCK, 0), 0);
  const auto countOpen = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = countOpen();
  for (int round = 0; round < 10; ++round) {
    const int64_t file = puppet.call(SYS_open, at("open/file"), O_RDWR | O_NOFOLLOW);
    const int64_t other = puppet.call(SYS_open, at("open/file"), O_RDWR | O_EXCL);
    EXPECT_EQ(puppet.read(file), "open/file");
    EXPECT_EQ(puppet.read(other), "open/file");
    EXPECT_EQ(puppet.call(SYS_flock, file, LOCK_EX | LOCK_NB), 0);
    EXPECT_EQ(puppet.call(SYS_fchmod, file, 0600), 0);
    puppet.call(SYS_close_range, file, other, 0);
  }
  EXPECT_EQ(lockHolder(hosts), getpid());
  EXPECT_EQ(countOpen(), before + 1);
}

TEST_F(Files, ADelegatedFileAppearsAndIsTakenBack) {
  Puppet puppet;
  kernel::Process &process = puppet.probe.process();
  EXPECT_FALSE(process.isPristine());
  const HostFile file = openFile(at("secret/file"));
  const kernel::Process::Adopted adopted = process.adopt(file.number());
  ASSERT_EQ(adopted.number, 3);
  EXPECT_TRUE(process.holds(adopted));
  EXPECT_TRUE(adopted.isCopyOf(file.number()));
  EXPECT_EQ(puppet.read(3), "secret/file");
  EXPECT_EQ(puppet.call(SYS_fchmod, 3, 0), -EACCES);
  EXPECT_EQ(puppet.call(SYS_open, "/dev/fd/3", O_RDWR), -EACCES);
  process.takeBack(adopted);
  EXPECT_FALSE(process.holds(adopted));
  EXPECT_EQ(puppet.read(3), "error 9");

  // The number is no longer Java's to take.
  const kernel::Process::Adopted again = process.adopt(file.number());
  EXPECT_EQ(puppet.call(SYS_dup2, kArenaFile, again.number), again.number);
  process.takeBack(again);
  EXPECT_EQ(puppet.call(SYS_close, again.number), 0);
  puppet.child->kill();
  EXPECT_EQ(process.adopt(file.number()).number, -EIO);
}

TEST_F(Files, ADelegatedFileGainsNothingByItsNumber) {
  Puppet puppet(grantBoth("open"));
  const auto delegate = [&](int flags) {
    return puppet.probe.process().adopt(openFile(at("secret/file"), flags).number()).number;
  };
  const int writing = delegate(O_WRONLY | O_APPEND);
  const std::string toWrite = "/proc/self/fd/" + std::to_string(writing);
  EXPECT_EQ(puppet.call(SYS_open, toWrite, O_RDONLY), -EACCES);
  EXPECT_EQ(puppet.call(SYS_fchmod, writing, 0777), -EACCES);
  EXPECT_EQ(puppet.call(SYS_linkat, writing, "", AT_FDCWD, at("open/link"), AT_EMPTY_PATH),
            -EINVAL);
  EXPECT_EQ(
      puppet.call(SYS_linkat, AT_FDCWD, toWrite, AT_FDCWD, at("open/link"), AT_SYMLINK_FOLLOW),
      -EACCES);

  const int reading = delegate(O_RDONLY);
  const std::string toRead = "/proc/self/fd/" + std::to_string(reading);
  EXPECT_EQ(puppet.call(SYS_open, toRead, O_RDONLY | O_TRUNC), -EACCES);
  EXPECT_EQ(puppet.call(SYS_truncate, toRead, 0), -EACCES);
  EXPECT_EQ(puppet.call(SYS_utimensat, reading, 0, 0, 0), -EACCES);
  EXPECT_EQ(puppet.read(puppet.call(SYS_open, toRead, O_RDONLY)), "secret/file");
}

TEST_F(Files, AnErrorDoesNotTellWhatExistsOutsideTheGrants) {
  Puppet puppet(grant("read", "open"));
  const uint64_t status = puppet.allocate(sizeof(struct stat));
  for (const std::string name : {"secret/file", "secret/none", "secret/file/below", "none/none"}) {
    EXPECT_EQ(puppet.call(SYS_stat, at(name), status), -EACCES) << name;
    EXPECT_EQ(puppet.call(SYS_open, at(name + ".so"), O_RDONLY), -EACCES) << name;
  }
  for (const std::string name : {"secret", "none"})
    EXPECT_EQ(puppet.call(SYS_stat, at(name + "/../open/file"), status), 0) << name;
}

TEST_F(Files, StandardOutputCanOnlyBeAddedTo) {
  Puppet puppet(grant("write", "open"));
  const HostFile saved(dup(STDOUT_FILENO));
  const HostFile output = openFile(at("output"), O_RDWR | O_CREAT);
  dup2(output.number(), STDOUT_FILENO);
  const std::array<iovec, 3> parts{{{reinterpret_cast<void *>(puppet.toWord("c")), 1},
                                    {nullptr, 0},
                                    {reinterpret_cast<void *>(puppet.toWord("d")), 1}}};
  const std::vector<int64_t> results{
      puppet.call(SYS_write, 1, "a", 1),
      write(STDOUT_FILENO, "b", 1),
      puppet.call(SYS_writev, 1, puppet.copy(parts), 3),
      puppet.call(SYS_ftruncate, 1, 0),
      puppet.call(SYS_lseek, 1, 0, SEEK_SET),
      puppet.call(SYS_read, 1, puppet.allocate(1), 1),
      puppet.call(SYS_read, 0, puppet.allocate(1), 1),
      puppet.call(SYS_open, "/dev/stdout", O_RDONLY),
      puppet.call(SYS_write, puppet.call(SYS_open, "/dev/stdout", O_WRONLY | O_TRUNC), "e", 1)};
  for (int wait = 0; wait < 5000 && contents("output").size() < 5; ++wait)
    usleep(1000);
  dup2(saved.number(), STDOUT_FILENO);
  EXPECT_EQ(results, (std::vector<int64_t>{1, 1, 2, -EINVAL, -ESPIPE, -EBADF, -EBADF, -EACCES, 1}));
  EXPECT_EQ(contents("output"), "abcde");

  puppet.call(SYS_dup2, puppet.call(SYS_creat, at("open/own"), 0600), 1);
  EXPECT_EQ(puppet.call(SYS_write, 1, "f", 1), 1);
  EXPECT_EQ(contents("open/own"), "f");
}

TEST_F(Files, ALearnerRecordsWhatWouldBeDenied) {
  Puppet puppet("", {.learner = std::make_shared<policy::Learner>(at("learned"))});
  EXPECT_EQ(puppet.call(SYS_fchmod, puppet.call(SYS_open, at("secret/file"), O_RDONLY), 0600), 0);
  EXPECT_EQ(puppet.call(SYS_ioctl, kOrderSocket, TIOCOUTQ, puppet.allocate(4)), 0);
  for (const std::string &line : {grant("read", "secret/file"), grant("write", "secret/file"),
                                  std::string("probe.syscall.ioctl = allow if arg0 == 257")})
    EXPECT_NE(contents("learned").find(line), std::string::npos) << contents("learned");
}

TEST_F(Files, ASecurityManagerCanRefuse) {
  Puppet puppet(grant("read", "open"));
  puppet.probe.securityManager = [&](const std::string &asked) {
    return asked == at("open/file read");
  };
  EXPECT_GE(puppet.call(SYS_open, at("open/file"), O_RDONLY), 0);
  EXPECT_EQ(puppet.call(SYS_open, at("open/sub/deep"), O_RDONLY), -EACCES);
  EXPECT_EQ(puppet.call(kStartThread, SYS_getpid), EACCES);
  EXPECT_LOGGED(puppet, "denied by the security manager");
  puppet.child->setRuntimeThreads(2);
  EXPECT_EQ(puppet.call(kStartThread, SYS_getpid), 0);
  EXPECT_EQ(puppet.call(kStartThread, SYS_getpid), EACCES);
}

} // namespace
} // namespace cheri::process
