#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <thread>

#include "harness.h"

namespace cheri::kernel {
namespace {

using Paths = Scratch;

/// With CHERI_TEST_OPENAT2_ERROR set, the tests run on a Linux whose `openat2` fails in that way.
class WithoutOpenat2 : public testing::Environment {
  void SetUp() override {
    const char *error = std::getenv("CHERI_TEST_OPENAT2_ERROR");
    if (error == nullptr)
      return;
    std::array<sock_filter, 4> code{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<unsigned>(std::stoi(error))),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{.len = code.size(), .filter = code.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    ASSERT_EQ(syscall(SYS_openat2, 0, 0, 0, 0), -1);
    ASSERT_EQ(errno, std::stoi(error));
  }
};
[[maybe_unused]] const auto *const kLinux = testing::AddGlobalTestEnvironment(new WithoutOpenat2);

TEST_F(Paths, NothingIsGrantedByDefault) {
  Probe probe;
  EXPECT_EQ(probe.call(SYS_open, at("open/file"), O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, at("missing/file"), O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_stat, "/", probe.allocate(sizeof(struct stat))), -EACCES);
}

TEST_F(Paths, ReadGrantsAFolderAndNothingBesideIt) {
  Probe probe(grant("read", "open"));
  EXPECT_EQ(probe.read(probe.call(SYS_open, at("open/sub/deep"), O_RDONLY)), "open/sub/deep");
  EXPECT_EQ(probe.read(probe.call(SYS_open, at("open//sub/.././file"), O_RDONLY)), "open/file");
  EXPECT_EQ(probe.call(SYS_open, at("open/missing"), O_RDONLY), -ENOENT);
  EXPECT_EQ(probe.call(SYS_open, at("open/missing/../file"), O_RDONLY), -ENOENT);
  EXPECT_EQ(probe.call(SYS_open, at("open/file/"), O_RDONLY), -ENOTDIR);
  for (const char *name : {"opener/file", "open/../secret/file", "open/..", "secret/file/x"})
    EXPECT_EQ(probe.call(SYS_open, at(name), O_RDONLY), -EACCES) << name;
}

TEST_F(Paths, ReadDoesNotImplyAnyChange) {
  Probe probe(grant("read", "open"));
  const std::string file = at("open/file");
  for (const int flags : {O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC, O_RDONLY | O_CREAT, O_ACCMODE})
    EXPECT_EQ(probe.call(SYS_open, file, flags, 0600), -EACCES) << flags;
  for (const long call : {SYS_unlink, SYS_truncate, SYS_chmod, SYS_chown, SYS_lchown})
    EXPECT_EQ(probe.call(call, file, 0, 0), -EACCES) << call;
  EXPECT_EQ(probe.call(SYS_mkdir, at("open/new"), 0700), -EACCES);
  EXPECT_EQ(probe.call(SYS_access, file, W_OK), -EACCES);
  const int64_t opened = probe.call(SYS_open, file, O_RDONLY);
  EXPECT_EQ(probe.call(SYS_fchmod, opened, 0777), -EACCES);
  EXPECT_EQ(probe.call(SYS_utimensat, opened, 0, 0, 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_fchownat, opened, "", 0, 0, AT_EMPTY_PATH), -EACCES);
  EXPECT_EQ(contents("open/file"), "open/file");
}

TEST_F(Paths, WriteDoesNotImplyRead) {
  Probe probe(grant("write", "open"));
  EXPECT_EQ(probe.call(SYS_write, probe.call(SYS_creat, at("open/new"), 06755), "hi", 2), 2);
  EXPECT_EQ(contents("open/new"), "hi");
  EXPECT_EQ(fs::status(at("open/new")).permissions() & fs::perms::set_uid, fs::perms::none);
  EXPECT_EQ(probe.call(SYS_open, at("open/new"), O_RDWR), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, at("open/new"), O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/new"), at("open/newer")), 0);
  EXPECT_EQ(probe.call(SYS_unlink, at("open/newer")), 0);
}

TEST_F(Paths, AFileCanBeGrantedBeforeItExists) {
  Probe probe(grantBoth("secret/log"));
  EXPECT_GE(probe.call(SYS_open, at("secret/log"), O_RDWR | O_CREAT, 0600), 0);
  EXPECT_EQ(probe.call(SYS_open, at("secret/log2"), O_RDWR | O_CREAT, 0600), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, at("secret/file"), O_RDONLY), -EACCES);
}

TEST_F(Paths, AncestorsCanBeLookedUpButNotListed) {
  Probe probe(grant("read", "open/sub"));
  const Pointer status = probe.allocate(sizeof(struct stat));
  EXPECT_EQ(probe.call(SYS_lstat, root, status), 0);
  EXPECT_TRUE(S_ISDIR(probe.load<struct stat>(status).st_mode));
  EXPECT_EQ(probe.call(SYS_readlink, root, status, 8), -EINVAL);
  EXPECT_EQ(probe.call(SYS_mkdir, root, 0700), -EEXIST);
  EXPECT_TRUE(probe.logged.empty());
  EXPECT_EQ(probe.call(SYS_stat, at("open/file"), status), -EACCES);
  EXPECT_EQ(probe.call(SYS_open, at("open"), O_RDONLY), -EACCES);
}

TEST_F(Paths, SymbolicLinksWorkInsideAndNeverLeadOut) {
  fs::create_symlink(at("open/sub/deep"), at("open/inside"));
  fs::create_symlink("../secret", at("open/outside"));
  fs::create_symlink(at("secret/new"), at("open/dangling"));
  fs::create_symlink("loop", at("open/loop"));
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.read(probe.call(SYS_open, at("open/inside"), O_RDONLY)), "open/sub/deep");
  EXPECT_EQ(probe.call(SYS_open, at("open/inside"), O_RDONLY | O_NOFOLLOW), -ELOOP);
  EXPECT_EQ(probe.call(SYS_open, at("open/loop"), O_RDONLY), -ELOOP);
  EXPECT_EQ(probe.call(SYS_open, at("open/outside/file"), O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_unlink, at("open/outside/file")), -EACCES);
  EXPECT_EQ(probe.call(SYS_creat, at("open/dangling"), 0600), -EACCES);
  EXPECT_EQ(probe.call(SYS_chmod, at("open/outside"), 0), -EACCES);
  EXPECT_EQ(probe.call(SYS_lstat, at("open/outside/"), probe.allocate(256)), -EACCES);
  EXPECT_EQ(probe.call(SYS_unlink, at("open/outside")), 0);
  EXPECT_EQ(contents("secret/file"), "secret/file");
}

TEST_F(Paths, AGrantMayBeSpelledThroughALink) {
  fs::create_symlink("open", at("alias"));
  Probe probe(grant("read", "alias"));
  EXPECT_EQ(probe.read(probe.call(SYS_open, at("alias/file"), O_RDONLY)), "open/file");
  EXPECT_EQ(probe.read(probe.call(SYS_open, at("open/file"), O_RDONLY)), "open/file");
  EXPECT_EQ(probe.call(SYS_readlink, at("alias"), probe.allocate(16), 16), 4);
}

TEST_F(Paths, ASandboxCannotRedirectItsOwnGrant) {
  const std::string policy = grant("write", "open") + grant("read", "open/view");
  Probe first(policy);
  ASSERT_EQ(first.call(SYS_symlink, at("secret"), at("open/view")), 0);
  EXPECT_EQ(first.call(SYS_open, at("open/view/file"), O_RDONLY), -EACCES);
  Probe nextRun(policy);
  EXPECT_EQ(nextRun.call(SYS_open, at("open/view/file"), O_RDONLY), -EACCES);
}

TEST_F(Paths, ALinkCannotTakeTheGrantsPlace) {
  Probe probe(grant("write", "open") + grant("write", "log"));
  EXPECT_EQ(probe.call(SYS_symlink, at("secret"), at("log")), -EACCES);
  ASSERT_EQ(probe.call(SYS_symlink, at("secret"), at("open/link")), 0);
  EXPECT_EQ(probe.call(SYS_link, at("open/link"), at("log")), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/link"), at("log")), -EACCES);
  EXPECT_EQ(probe.call(SYS_rename, at("open/file"), at("log")), 0);
  EXPECT_EQ(
      probe.call(SYS_renameat2, AT_FDCWD, at("log"), AT_FDCWD, at("open/link"), RENAME_EXCHANGE),
      -EACCES);
}

TEST_F(Paths, DotsAndSlashesDoNotRemoveWhatLinuxWouldKeep) {
  fs::create_directory(at("open/empty"));
  fs::create_symlink("empty", at("open/link"));
  Probe probe(grantBoth("open"));
  EXPECT_EQ(probe.call(SYS_rmdir, at("open/empty/.")), -EINVAL);
  EXPECT_EQ(probe.call(SYS_rmdir, at("open/link/")), -ENOTDIR);
  EXPECT_EQ(probe.call(SYS_unlink, at("open/file/")), -ENOTDIR);
  EXPECT_EQ(probe.call(SYS_rmdir, at("open/empty/")), 0);
}

TEST_F(Paths, ANewNameBringsNoNewRight) {
  Probe probe(grantBoth("open") + grant("read", "opener") + grant("write", "secret") +
              grant("read", "secret/to/file"));
  for (const long call : {SYS_link, SYS_rename}) {
    EXPECT_EQ(probe.call(call, at("opener/file"), at("open/new")), -EACCES);
    EXPECT_EQ(probe.call(call, at("secret/file"), at("open/new")), -EACCES);
    EXPECT_EQ(probe.call(call, at("open/file"), at("outside")), -EACCES);
    EXPECT_EQ(probe.call(call, at("open/file"), at("open/" + std::to_string(call))), 0);
  }
  fs::create_directory(at("secret/from"));
  EXPECT_EQ(probe.call(SYS_rename, at("secret/from"), at("secret/to")), -EACCES);
  EXPECT_EQ(probe.call(SYS_renameat2, AT_FDCWD, at("open/sub/deep"), AT_FDCWD, at("secret/file"),
                       RENAME_EXCHANGE),
            -EACCES);
}

TEST_F(Paths, AReadableFolderCannotBeMovedOutOfSight) {
  Probe probe(grant("write", "secret") + grantBoth("open"));
  const int64_t folder = probe.call(SYS_open, at("open/sub"), O_RDONLY | O_DIRECTORY);
  EXPECT_EQ(probe.call(SYS_rename, at("open/sub"), at("secret/sub")), -EACCES)
      << "its descriptor, and any look-up under way, would reach what is moved into it there";
  EXPECT_EQ(probe.call(SYS_rename, at("open/sub"), at("open/other")), 0);
  EXPECT_EQ(probe.read(probe.call(SYS_openat, folder, "deep", O_RDONLY)), "open/sub/deep");
  EXPECT_EQ(probe.call(SYS_rename, at("open/file"), at("secret/new")), 0);
}

TEST_F(Paths, RelativePathsStartAtTheFolderOrTheWorkingDirectory) {
  Probe probe(grant("read", "open"));
  EXPECT_EQ(probe.read(probe.call(SYS_open, fs::relative(at("open/file")), O_RDONLY)), "open/file");
  const int64_t folder = probe.call(SYS_open, at("open/sub"), O_RDONLY | O_DIRECTORY);
  EXPECT_EQ(probe.read(probe.call(SYS_openat, folder, "../file", O_RDONLY)), "open/file");
  EXPECT_EQ(probe.call(SYS_openat, folder, "../../secret/file", O_RDONLY), -EACCES);
  fs::rename(at("open/sub"), at("secret/sub"));
  EXPECT_EQ(probe.call(SYS_openat, folder, "deep", O_RDONLY), -EACCES);
  EXPECT_EQ(probe.call(SYS_chdir, at("open")), -ENOSYS);
}

TEST_F(Paths, ALinkSwappedInMeanwhileNeverLeadsOut) {
  fs::copy_file(at("open/file"), at("open/sub/file"));
  fs::create_symlink("../secret", at("open/link"));
  Probe probe(grant("read", "open"));
  const std::jthread swapper([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      renameat2(AT_FDCWD, at("open/sub").c_str(), AT_FDCWD, at("open/link").c_str(),
                RENAME_EXCHANGE);
  });
  for (int opened = 0; opened < 2000;) {
    if (const int64_t file = probe.call(SYS_open, at("open/sub/file"), O_RDONLY); file >= 0) {
      ASSERT_EQ(probe.read(file), "open/file");
      probe.call(SYS_close, file);
      ++opened;
    }
  }
}

TEST_F(Paths, ALinkSwappedInAsTheLastNameNeverLeadsOut) {
  fs::create_symlink("../secret", at("open/link"));
  struct stat secret{};
  ASSERT_EQ(stat(at("secret").c_str(), &secret), 0);
  Probe probe(grant("read", "open"));
  const std::jthread swapper([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      renameat2(AT_FDCWD, at("open/sub").c_str(), AT_FDCWD, at("open/link").c_str(),
                RENAME_EXCHANGE);
  });
  const Pointer status = probe.allocate(sizeof secret);
  for (int found = 0; found < 2000;) {
    if (probe.call(SYS_stat, at(found % 2 == 0 ? "open/sub" : "open/sub/"), status) == 0) {
      ASSERT_TRUE(S_ISDIR(probe.load<struct stat>(status).st_mode));
      ASSERT_NE(probe.load<struct stat>(status).st_ino, secret.st_ino);
      ++found;
    }
  }
}

TEST_F(Paths, ChangingAModeNeedNotFollowALink) {
  constexpr long kChangeModeWithFlags = 452;
  fs::create_symlink("file", at("open/link"));
  Probe probe(grant("write", "open"));
  const auto change = [&](const char *name) {
    return probe.call(kChangeModeWithFlags, AT_FDCWD, at(name), 0600, AT_SYMLINK_NOFOLLOW);
  };
  EXPECT_EQ(change("open/link"), -EOPNOTSUPP);
  EXPECT_EQ(change("secret/file"), -EACCES);
  EXPECT_EQ(change("open/file"), 0);
  EXPECT_EQ(fs::status(at("open/file")).permissions(), fs::perms(0600));
}

} // namespace
} // namespace cheri::kernel
