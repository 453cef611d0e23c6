// What a sandbox shares with its host's process, and must neither see nor disturb.

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "harness.h"

namespace cheri::kernel {
namespace {

using Host = Scratch;

std::string numbered(const char *folder, int64_t number) { return folder + std::to_string(number); }

int modeOf(const std::string &path) { return static_cast<int>(fs::status(path).permissions()); }

auto countHostFileDescriptors() {
  return std::distance(fs::directory_iterator("/proc/self/fd"), {});
}

TEST_F(Host, FileDescriptorsByNameAreTheSandboxesOwn) {
  const int hosts = open(at("open/sub/deep").c_str(), O_RDONLY);
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_open, numbered("/dev/fd/", hosts), O_RDONLY), -ENOENT);
  probe.call(SYS_dup2, probe.call(SYS_open, at("open/file"), O_RDONLY), hosts);
  fs::create_symlink("/dev/fd", at("open/link"));
  for (const std::string &folder :
       {at("open/link/"), std::string("/proc/self/fd/"), std::string("/proc/thread-self/fd/")})
    EXPECT_EQ(probe.read(probe.call(SYS_open, numbered(folder.c_str(), hosts), O_RDONLY)),
              "open/file");

  const Pointer name = probe.allocate(PATH_MAX);
  probe.call(SYS_readlink, numbered("/dev/fd/", hosts), name, PATH_MAX);
  EXPECT_EQ(probe.text(name), at("open/file"));
  EXPECT_EQ(probe.call(SYS_chmod, numbered("/dev/fd/", hosts), 0604), 0);
  EXPECT_EQ(modeOf(at("open/file")), 0604);
  EXPECT_NE(modeOf(at("open/sub/deep")), 0604);

  const std::string folder = numbered("/dev/fd/", probe.call(SYS_open, at("open/sub"), O_RDONLY));
  EXPECT_EQ(probe.read(probe.call(SYS_open, folder + "/deep", O_RDONLY)), "open/sub/deep");
  EXPECT_EQ(probe.call(SYS_open, folder + "/../../secret/file", O_RDONLY), -EACCES);
  close(hosts);
}

TEST_F(Host, AFileDescriptorsNameBringsNoNewRight) {
  Probe probe(grant("write", "open"));
  const int hosts = open(at("secret/file").c_str(), O_RDONLY);
  const std::string handed = numbered("/dev/fd/", probe.process().adopt(hosts).number);
  const int64_t again = probe.call(SYS_open, handed, O_RDONLY);
  EXPECT_EQ(probe.read(again), "secret/file");
  EXPECT_EQ(probe.call(SYS_fchmod, again, 0), -EACCES);
  for (const int flags : {O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC})
    EXPECT_EQ(probe.call(SYS_open, handed, flags), -EACCES) << flags;
  for (const long call : {SYS_chmod, SYS_truncate, SYS_unlink})
    EXPECT_EQ(probe.call(call, handed, 0), -EACCES) << call;
  EXPECT_EQ(probe.call(SYS_linkat, AT_FDCWD, handed, AT_FDCWD, at("open/new"), AT_SYMLINK_FOLLOW),
            -EACCES);
  const int64_t writer = probe.call(SYS_open, at("open/file"), O_WRONLY);
  EXPECT_EQ(probe.call(SYS_open, numbered("/dev/fd/", writer), O_RDONLY), -EACCES);
  close(hosts);
}

TEST_F(Host, StandardOutputCanBeOpenedByNameAndOnlyWritten) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const int saved = dup(STDERR_FILENO);
  dup2(ends[1], STDERR_FILENO);
  Probe probe(grantBoth("open"));
  const int flags = O_WRONLY | O_CREAT | O_TRUNC;
  EXPECT_EQ(probe.call(SYS_write, probe.call(SYS_open, "/dev/stderr", flags, 0666), "pipe", 4), 4);
  EXPECT_EQ(probe.call(SYS_open, "/dev/stderr", O_RDONLY), -EACCES);
  const std::string reader = numbered("/dev/fd/", probe.process().adopt(ends[0]).number);
  EXPECT_EQ(probe.read(probe.call(SYS_open, reader, O_RDONLY)), "pipe");
  EXPECT_EQ(probe.call(SYS_open, reader, O_WRONLY), -EACCES);

  const int log = open(at("open/file").c_str(), O_WRONLY | O_APPEND);
  dup2(log, STDERR_FILENO);
  EXPECT_EQ(probe.call(SYS_write, probe.call(SYS_open, "/dev/stderr", flags, 0666), "!", 1), 1);
  EXPECT_EQ(probe.call(SYS_truncate, "/dev/stderr", 0), -EACCES);
  dup2(saved, STDERR_FILENO);
  EXPECT_EQ(contents("open/file"), "open/file!");
  for (const int each : {saved, log, ends[0], ends[1]})
    close(each);
}

TEST_F(Host, StandardInputNeedsAGrantOfItsOwn) {
  const int saved = dup(STDIN_FILENO);
  const int input = open(at("secret/file").c_str(), O_RDONLY);
  dup2(input, STDIN_FILENO);
  EXPECT_EQ(Probe("probe.read = /dev").call(SYS_open, "/dev/stdin", O_RDONLY), -EACCES);
  Probe granted("probe.read = /dev/stdin");
  EXPECT_EQ(granted.read(granted.call(SYS_open, "/dev/stdin", O_RDONLY)), "secret/file");
  dup2(saved, STDIN_FILENO);
  close(saved);
  close(input);
}

TEST_F(Host, NoGrantShowsItsAddressesOrArguments) {
  Probe probe("probe.read = /proc");
  for (const char *name : {"self/status", "self/limits", "self/task", "cpuinfo", "mounts"})
    EXPECT_GE(probe.call(SYS_open, std::string("/proc/") + name, O_RDONLY), 0) << name;
  for (const std::string folder : {"/proc/self/", "/proc/thread-self/"})
    for (const char *name :
         {"mem", "environ", "maps", "smaps", "cmdline", "stat", "auxv", "syscall", "fd", "fdinfo/1",
          "map_files", "map_files/1-2", "map_files/../status"})
      EXPECT_EQ(probe.call(SYS_open, folder + name, O_RDONLY), -EACCES) << folder << name;
  const int64_t self = probe.call(SYS_open, "/proc/self", O_RDONLY);
  EXPECT_EQ(probe.call(SYS_openat, self, "maps", O_RDONLY), -EACCES);
  const int hosts = open(at("secret/file").c_str(), O_RDONLY);
  const int unused = fcntl(hosts, F_DUPFD, 100);
  EXPECT_EQ(probe.call(SYS_open, numbered("/proc/self/fd/", unused), O_RDONLY), -ENOENT);
  close(unused);
  close(hosts);
}

TEST_F(Host, NoGrantChangesItsCode) {
  fs::copy_file(PROBE_CLASS, at("open/libloaded.so"));
  void *library = dlopen(at("open/libloaded.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);
  const int jar = open(at("open/used.jar").c_str(), O_RDONLY | O_CREAT, 0600);
  Probe probe(grantBoth("open"));
  for (const char *name : {"open/libloaded.so", "open/used.jar"}) {
    EXPECT_EQ(probe.call(SYS_open, at(name), O_WRONLY), -EACCES) << name;
    EXPECT_EQ(probe.call(SYS_rename, at("open/file"), at(name)), -EACCES) << name;
    EXPECT_EQ(probe.call(SYS_link, at(name), at("open/alias")), -EACCES) << name;
    const int64_t reader = probe.call(SYS_open, at(name), O_RDONLY);
    EXPECT_EQ(probe.call(SYS_fchmod, reader, 0), -EACCES) << name;
    EXPECT_EQ(probe.call(SYS_close, reader), 0) << name;
  }
  close(jar);
  dlclose(library);
  EXPECT_EQ(probe.call(SYS_unlink, at("open/used.jar")), 0);
}

TEST_F(Host, NoOtherNameReachesItsCode) {
  fs::copy_file(PROBE_CLASS, at("open/sub/libloaded.so"));
  fs::create_hard_link(at("open/sub/libloaded.so"), at("open/alias"));
  void *library = dlopen(at("open/sub/libloaded.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_open, at("open/alias"), O_WRONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/sub"), at("open/moved")), -EACCES);
  EXPECT_EQ(probe.call(SYS_chmod, at("open/sub"), 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_fchmod, probe.call(SYS_open, at("open/sub"), O_RDONLY), 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/sub/deep"), at("open/sub/beside")), 0);

  fs::rename(at("open/sub"), at("open/moved"));
  EXPECT_EQ(probe.call(SYS_open, at("open/moved/libloaded.so"), O_WRONLY), -EACCES);
  dlclose(library);
  EXPECT_EQ(probe.call(SYS_rename, at("open/moved"), at("open/sub")), 0);
}

TEST_F(Host, OnlyAFolderKeepsItsSetGroupBit) {
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_chmod, at("open/sub"), 06775), 0);
  EXPECT_EQ(probe.call(SYS_fchmod, probe.call(SYS_open, at("open"), O_RDONLY), 02770), 0);
  EXPECT_EQ(probe.call(SYS_chmod, at("open/file"), 06775), 0);
  EXPECT_EQ(modeOf(at("open/sub")), 02775);
  EXPECT_EQ(modeOf(at("open")), 02770);
  EXPECT_EQ(modeOf(at("open/file")), 0775);
}

TEST_F(Host, NoGrantReachesAJvmsCounters) {
  std::string folder = "/tmp/hsperfdata_test-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/1") << "counters";
  Probe probe("probe.read = " + folder + "\nprobe.write = " + folder);
  EXPECT_EQ(probe.call(SYS_open, folder + "/1", O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_truncate, folder + "/1", 0), -EACCES);
  fs::remove_all(folder);
}

TEST_F(Host, ADeviceCanBeWrittenButNotChanged) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_EQ(unlockpt(master), 0);
  const std::string terminal = ptsname(master);
  const int mode = modeOf(terminal);
  Probe probe("probe.write = " + terminal);
  const int64_t file = probe.call(SYS_open, terminal, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  EXPECT_EQ(probe.call(SYS_write, file, "x", 1), 1);
  EXPECT_EQ(probe.call(SYS_fchmod, file, 0), -EACCES);
  for (const std::string &name : {terminal, numbered("/dev/fd/", file)}) {
    EXPECT_EQ(probe.call(SYS_chmod, name, 0), -EACCES);
    EXPECT_EQ(probe.call(SYS_chown, name, -1, -1), -EACCES);
    EXPECT_EQ(probe.call(SYS_utimensat, AT_FDCWD, name, 0, 0), -EACCES);
  }
  EXPECT_EQ(modeOf(terminal), mode);
  close(master);
}

bool makeDevice(const std::string &path) {
  // Since Linux 5.8, anyone may make the second of these.
  return mknod(path.c_str(), S_IFCHR | 0600, makedev(1, 3)) == 0 ||
         mknod(path.c_str(), S_IFCHR | 0600, 0) == 0;
}

TEST_F(Host, ADeviceThatIsSwappedInMeanwhileIsNotChanged) {
  if (!makeDevice(at("open/sub/node")))
    GTEST_SKIP() << "this user can make no device here";
  Probe probe(grantBoth("open"));
  // The security manager is asked between a path's resolution and its use.
  probe.securityManager = [&](const std::string & /*permission*/) {
    if (!fs::exists(at("open/other/node")))
      fs::rename(at("open/sub"), at("open/other"));
    return true;
  };
  for (const long call : {SYS_chmod, SYS_unlink}) {
    fs::create_directory(at("open/other"));
    EXPECT_EQ(probe.call(call, at("open/other/node"), 0), -EACCES) << call;
    EXPECT_EQ(modeOf(at("open/other/node")), 0600) << call;
    fs::rename(at("open/other"), at("open/sub"));
  }
}

TEST_F(Host, ADeviceCannotBeRemovedOrReplaced) {
  const std::string node = at("open/node");
  if (!makeDevice(node))
    GTEST_SKIP() << "this user can make no device here";
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_unlink, node), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, node, at("open/new")), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/file"), node), -EACCES);
  EXPECT_EQ(probe.call(SYS_link, node, at("open/new")), -EACCES);
  EXPECT_TRUE(fs::is_character_file(node));
}

TEST_F(Host, EachSandboxHasItsOwnMask) {
  const mode_t hosts = umask(0);
  umask(hosts);
  Probe probe(grantBoth("open"));
  Probe other(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_umask, 0), hosts);
  EXPECT_FALSE(probe.process().isPristine());
  probe.call(SYS_creat, at("open/wide"), 0666);
  probe.call(SYS_mkdir, at("open/folder"), 0777);
  other.call(SYS_creat, at("open/others"), 0666);
  EXPECT_EQ(probe.call(SYS_umask, 07067), 0);
  probe.call(SYS_creat, at("open/narrow"), 0666);
  probe.call(SYS_mknod, at("open/fifo"), S_IFIFO | 0666, 0);
  probe.call(SYS_creat, at("open/wide"), 0666);

  EXPECT_EQ(modeOf(at("open/wide")), 0666);
  EXPECT_EQ(modeOf(at("open/folder")), 0777);
  EXPECT_EQ(modeOf(at("open/others")), static_cast<int>(0666 & ~hosts));
  EXPECT_EQ(modeOf(at("open/narrow")), 0600);
  EXPECT_EQ(modeOf(at("open/fifo")), 0600);
  EXPECT_EQ(umask(hosts), hosts);
  EXPECT_EQ(probe.call(SYS_umask, 0), 067);
  probe.process().reset();
  EXPECT_EQ(probe.call(SYS_umask, 0), hosts);
}

/// Locks ten bytes from `start` on.
int setLock(int file, int command, short type, off_t start) {
  const struct flock lock{type, SEEK_SET, start, 10, 0};
  return fcntl(file, command, &lock);
}

TEST_F(Host, KeepsItsLocksWhenASandboxClosesTheFile) {
  const std::string path = at("open/file");
  const int rival = open(path.c_str(), O_RDWR);
  const int hosts = open(path.c_str(), O_RDWR);
  const int reader = open(path.c_str(), O_RDONLY);
  const auto before = countHostFileDescriptors();
  // Linux reports this lock in place of the host's.
  ASSERT_EQ(setLock(reader, F_OFD_SETLK, F_RDLCK, 0), 0);
  ASSERT_EQ(setLock(hosts, F_SETLK, F_RDLCK, 20), 0);
  for (int round = 0; round < 20; ++round) {
    Probe probe(grantBoth("open"));
    const int64_t file = probe.call(SYS_open, path, O_RDWR);
    EXPECT_EQ(probe.read(file), "open/file");
    using Lock = struct flock;
    for (const int command : {F_SETLK, F_OFD_SETLK})
      EXPECT_EQ(probe.call(SYS_fcntl, file, command, probe.copy(Lock{F_RDLCK, SEEK_SET, 40, 1, 0})),
                0);
    EXPECT_EQ(probe.call(SYS_close, file), 0);
    EXPECT_EQ(setLock(rival, F_OFD_SETLK, F_WRLCK, 40), 0) << "the sandbox's locks are gone";
    setLock(rival, F_OFD_SETLK, F_UNLCK, 40);
    EXPECT_EQ(probe.call(SYS_write, probe.call(SYS_open, path, O_RDONLY), "x", 1), -EBADF);
    if (round == 0)
      probe.process().adopt(hosts);
  }
  EXPECT_EQ(setLock(rival, F_OFD_SETLK, F_WRLCK, 20), -1);
  EXPECT_LE(countHostFileDescriptors(), before + 4) << "what is kept open is used again";

  Probe probe(grantBoth("open"));
  const int64_t file = probe.call(SYS_open, path, O_RDWR | O_TRUNC);
  EXPECT_EQ(fs::file_size(path), 0U);
  setLock(hosts, F_SETLK, F_UNLCK, 20);
  probe.call(SYS_close, file);
  EXPECT_EQ(countHostFileDescriptors(), before);
  for (const int each : {rival, hosts, reader})
    close(each);
}

} // namespace
} // namespace cheri::kernel
