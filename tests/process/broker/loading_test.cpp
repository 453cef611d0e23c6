// What the loader and the C library may read with no grant, and what they may not.

#include <linux/netlink.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "harness.h"

namespace cheri::process {
namespace {

class Loading : public kernel::Scratch {
protected:
  std::string place(const char *library, const std::string &name) const {
    fs::create_directories(fs::path(at(name)).parent_path());
    fs::copy_file(library, at(name));
    return at(name);
  }
};

TEST_F(Loading, ALibraryGetsThoseThatItNames) {
  for (const std::string folder : {"a/bin", "b/lib"}) {
    const std::string outer = place(OUTER_LIBRARY, folder.substr(0, 1) + "/bin/libouter.so");
    place(INNER_LIBRARY, folder + "/libinner.so");
    Puppet puppet("", {.library = outer});
    EXPECT_EQ(puppet.call(kLoad, outer), 42);
    EXPECT_EQ(puppet.log(), "");
    EXPECT_EQ(puppet.probe.denials, 0);
  }
}

TEST_F(Loading, TheLibraryIsTheOneThatWasLaunched) {
  const std::string outer = place(OUTER_LIBRARY, "bin/outer.tmp");
  place(INNER_LIBRARY, "bin/libinner.so");
  Puppet puppet("", {.library = outer});
  fs::remove(outer);
  EXPECT_EQ(puppet.call(kLoad, outer), 42);
  EXPECT_EQ(puppet.call(SYS_open, outer, O_RDWR), -EACCES);
}

TEST_F(Loading, TheSearchPathIsUsedAndItsLinksAreFollowed) {
  const std::string outer = place(OUTER_LIBRARY, "bin/libouter.so");
  fs::create_symlink(place(INNER_LIBRARY, "secret/libinner.so.1.2"), at("open/libinner.so"));
  Puppet puppet("", {.environment = {"LD_LIBRARY_PATH=" + at("open")}, .library = outer});
  EXPECT_EQ(puppet.call(kLoad, outer), 42);
  EXPECT_EQ(puppet.log(), "");
}

TEST_F(Loading, NothingThatItCouldWriteRunsBeforeConfinement) {
  std::ofstream(at("open/libc.so.6")) << "planted";
  Puppet puppet(
      grant("write", "open") + grant("write", "secret/tls"),
      {.environment = {"LD_LIBRARY_PATH=" + at("open") + ":" + at("secret") + ":" + at("opener"),
                       "LD_PRELOAD=" + at("open/libc.so.6"), "KEPT=yes"}});
  const auto variable = [&](const char *name) {
    const uint64_t value = puppet.allocate(4096);
    return puppet.call(kReadVariable, name, value) < 0 ? "unset" : std::string(puppet.at(value));
  };
  EXPECT_EQ(variable("LD_LIBRARY_PATH"), at("opener"));
  EXPECT_EQ(variable("LD_PRELOAD"), "unset");
  EXPECT_EQ(variable("KEPT"), "yes");
  EXPECT_EQ(variable("PATH"), "unset");
  puppet.call(SYS_umask, 022);
  EXPECT_LOGGED(puppet, at("open") + " is left out of LD_LIBRARY_PATH");
  EXPECT_LOGGED(puppet, "LD_PRELOAD is not passed on");
}

TEST_F(Loading, OnlySharedObjectsAreReadableBesideIt) {
  const std::string outer = place(OUTER_LIBRARY, "open/libouter.so");

  const std::string elsewhere = place(INNER_LIBRARY, "secret/libinner.so");
  Puppet puppet(grant("write", "open"), {.library = outer});
  EXPECT_EQ(puppet.call(SYS_open, at("open/file"), O_RDONLY), -EACCES);
  EXPECT_EQ(puppet.call(SYS_open, at("open"), O_RDONLY), -EACCES);

  EXPECT_EQ(puppet.call(SYS_open, elsewhere, O_RDONLY), -EACCES);
  ASSERT_EQ(puppet.call(SYS_symlink, elsewhere, at("open/libinner.so")), 0);
  EXPECT_EQ(puppet.call(kLoad, outer), -1);
  EXPECT_LOGGED(puppet, "probe.read = " + elsewhere);
}

TEST_F(Loading, WhatItCanWriteIsNotReadableAsALibrary) {
  const std::string inner = place(INNER_LIBRARY, "open/libinner.so");
  Puppet puppet(grant("write", "open") + grantBoth("opener"),
                {.library = place(OUTER_LIBRARY, "open/libouter.so")});
  EXPECT_EQ(puppet.call(SYS_open, inner, O_RDONLY), -EACCES);
  EXPECT_EQ(puppet.call(SYS_rename, inner, at("opener/moved")), -EACCES);
}

TEST_F(Loading, AGrantBelowItsFolderDoesNotHideItsNeighbours) {
  const std::string outer = place(OUTER_LIBRARY, "open/libouter.so");
  place(INNER_LIBRARY, "open/libinner.so");
  EXPECT_EQ(Puppet(grantBoth("open/sub"), {.library = outer}).call(kLoad, outer), 42);
}

TEST_F(Loading, ALibraryBesideItIsRealAndCannotBeChanged) {
  const std::string inner = place(INNER_LIBRARY, "bin/libinner.so");
  Puppet puppet("", {.library = place(OUTER_LIBRARY, "bin/libouter.so")});
  fs::copy_file(at("secret/file"), at("bin/text.so"));
  EXPECT_EQ(puppet.call(SYS_open, at("bin/text.so"), O_RDONLY), -EACCES);
  EXPECT_EQ(puppet.call(SYS_open, inner, O_RDWR), -EACCES);
  EXPECT_EQ(puppet.call(SYS_unlink, inner), -EACCES);
  EXPECT_EQ(puppet.call(SYS_fchmod, puppet.call(SYS_open, inner, O_RDONLY), 0), -EACCES);
}

TEST_F(Loading, TheCLibraryLooksAroundQuietly) {
  const auto learner = std::make_shared<policy::Learner>(at("learned"));
  const std::string before = contents("learned");
  for (const Extras &extras : {Extras(), Extras{.learner = learner}}) {
    Puppet puppet("", extras);
    EXPECT_EQ(puppet.call(kUseLibraries), 0);
    EXPECT_EQ(puppet.call(SYS_access, "/sys/dev/block", F_OK), -EACCES);
    EXPECT_EQ(puppet.log(), "");
    EXPECT_EQ(puppet.probe.denials, 0);
  }
  EXPECT_EQ(contents("learned"), before);
}

TEST_F(Loading, RoutineCallsWorkQuietly) {
  Puppet puppet(grantBoth("open"));
  const uint64_t room = puppet.allocate(4096);
  const int64_t file = puppet.call(SYS_creat, at("open/new"), 0600);
  const std::vector<std::array<uint64_t, 5>> calls{
      {SYS_uname, room},
      {SYS_sysinfo, room},
      {SYS_getrusage, RUSAGE_THREAD, room},
      {SYS_getrandom, room, 16},
      {SYS_statfs, puppet.toWord(at("open")), room},
      {SYS_fstatfs, puppet.toWord(file), room},
      {SYS_fallocate, puppet.toWord(file), 0, 0, 4096},
      {SYS_sync_file_range, puppet.toWord(file), 0, 4096, SYNC_FILE_RANGE_WRITE},
      {SYS_fadvise64, puppet.toWord(file), 0, 0, POSIX_FADV_DONTNEED},
      {SYS_prctl, PR_SET_NAME, puppet.toWord("worker")},
      {SYS_prctl, PR_GET_NAME, room},
      {SYS_prctl, PR_GET_SECUREBITS},
      {SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET},
      {SYS_sched_getaffinity, 0, 1024, room},
      {SYS_sched_setaffinity, 0, 1024, room},
      {SYS_sched_getscheduler, puppet.toWord(puppet.child->pid())},
      {SYS_prlimit64, 0, RLIMIT_NOFILE, 0, room}};
  for (const auto &[number, a, b, c, d] : calls)
    EXPECT_GE(puppet.call(number, a, b, c, d), 0) << callName(number);
  EXPECT_EQ(puppet.call(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), -EAFNOSUPPORT);
  ASSERT_EQ(puppet.call(kStartThread, SYS_pause), 0);
  EXPECT_EQ(puppet.call(kNameThread, "pool-1"), 0);
  EXPECT_EQ(puppet.log(), "");
}

TEST_F(Loading, DescriptionsOfTheMachineReadAsInTheHost) {
  Puppet puppet;
  for (const char *path :
       {"/etc/localtime", "/etc/timezone", "/proc/self/cgroup", "/proc/sys/kernel/osrelease",
        "/proc/sys/net/ipv4/tcp_fastopen", "/sys/devices/system/cpu/online",
        "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"})
    EXPECT_EQ(std::min<int64_t>(puppet.call(SYS_open, path, O_RDONLY), 0),
              kernel::hostCall(SYS_access, path, R_OK))
        << path;
  EXPECT_EQ(puppet.log(), "");
}

TEST_F(Loading, OnlyWhatALibraryCanDoWithoutIsHidden) {
  Puppet puppet;
  std::error_code none;
  for (const fs::path &disk : fs::directory_iterator("/sys/block", none))
    EXPECT_EQ(puppet.call(SYS_open, disk / "queue/rotational", O_RDONLY), -EACCES);
  // Only root may read it, and it holds an address of Linux's own.
  EXPECT_LT(puppet.call(SYS_open, "/sys/devices/system/cpu/cpu0/crash_notes", O_RDONLY), 0);
  EXPECT_EQ(puppet.log(), "");
  for (const std::string path : {"/sys/devices/virtual/gpio/gpio1/value", "/sys/fs/cgroup/tasks"}) {
    EXPECT_EQ(puppet.call(SYS_open, path, O_RDONLY), -EACCES);
    EXPECT_LOGGED(puppet, "probe.read = " + path);
  }
  EXPECT_EQ(puppet.call(SYS_access, "/sys/block/none", W_OK), -EACCES);
  EXPECT_LOGGED(puppet, "probe.write = /sys/block/none");
}

TEST_F(Loading, ADamagedLibraryDoesNotUpsetTheHost) {
  const std::string outer = place(OUTER_LIBRARY, "bin/libouter.so");
  const HostFile file = openFile(outer, O_RDWR);
  const std::string ones(400, '\xff');
  // Its program headers, and then the header that says where those are.
  for (const off_t offset : {72, 16}) {
    ASSERT_EQ(pwrite(file.number(), ones.data(), ones.size(), offset), 400);
    EXPECT_EQ(Puppet("", {.library = outer}).call(kLoad, outer), -1);
  }
}

} // namespace
} // namespace cheri::process
