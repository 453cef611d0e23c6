// What the loader and the C library may read with no grant, and what they may not.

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
