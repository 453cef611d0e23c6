// A real helper makes seeded random calls of every kind that the broker copies arguments for. No
// call may fault or end it, leak a file descriptor of the host's, or reach what is not granted.
// Paths stay inside the scratch folder, and addresses are the test's own.

#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "cheri/process/linux_calls.h"
#include "loopback.h"

namespace cheri::process {
namespace {

/// f is a file descriptor, p a path, o room, n a number, a an address, z its size, m a message.
constexpr auto kCalls = std::to_array<std::pair<int, std::string_view>>({
    {SYS_open, "pnn"},         {SYS_openat, "fpnn"},     {SYS_creat, "pn"},
    {SYS_stat, "po"},          {SYS_lstat, "po"},        {SYS_newfstatat, "fpon"},
    {SYS_statx, "fpnno"},      {SYS_statfs, "po"},       {SYS_access, "pn"},
    {SYS_faccessat2, "fpnn"},  {SYS_readlink, "pon"},    {SYS_readlinkat, "fpon"},
    {SYS_truncate, "pz"},      {SYS_chmod, "pn"},        {SYS_fchmod, "fn"},
    {SYS_fchmodat, "fpn"},     {SYS_chown, "pzz"},       {SYS_fchown, "fzz"},
    {SYS_fchownat, "fpzzn"},   {SYS_utimensat, "fpon"},  {SYS_utime, "po"},
    {SYS_futimesat, "fpo"},    {SYS_mkdir, "pn"},        {SYS_mkdirat, "fpn"},
    {SYS_symlink, "pp"},       {SYS_symlinkat, "pfp"},   {SYS_unlink, "p"},
    {SYS_unlinkat, "fpn"},     {SYS_rename, "pp"},       {SYS_renameat2, "fpfpn"},
    {SYS_link, "pp"},          {SYS_linkat, "fpfpn"},    {SYS_umask, "n"},
    {SYS_connect, "faz"},      {SYS_bind, "faz"},        {SYS_accept4, "foon"},
    {SYS_sendto, "foznaz"},    {SYS_sendmsg, "fmn"},     {SYS_sendmmsg, "fmzn"},
    {SYS_setsockopt, "fzzoz"}, {SYS_memfd_create, "pn"}, {SYS_ioctl, "fno"},
    {SYS_close, "f"},          {SYS_close, "f"},         {SYS_write, "foz"},
});

// NOLINTNEXTLINE(bugprone-random-generator-seed): `run` seeds it, so that a failure repeats.
class RandomNotifications : public kernel::Scratch {
protected:
  void run(unsigned seed) {
    random_.seed(seed);
    fs::create_directories(at("open/sub"));
    const Loopback granted(SOCK_DGRAM);
    const Loopback other(SOCK_DGRAM);
    Puppet puppet(grantBoth("open") + grant("read", "opener") + granted.grant() +
                  "probe.descriptors = 14");
    addresses_ = {granted.address, other.address, other.address};
    addresses_.back().sin_family = AF_UNSPEC;
    if (seed % 2 == 1)
      puppet.probe.securityManager = [](const std::string &) { return true; };

    for (int step = 0; step < 1500; ++step) {
      if (step % 50 == 0) {
        puppet.call(SYS_close_range, 3, 13, 0);
        puppet.call(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
        puppet.call(SYS_open, at("opener/file"), O_RDONLY);
        puppet.call(SYS_open, at("opener"), O_RDONLY);
        puppet.call(SYS_open, at("open"), O_RDONLY);
      }
      const auto &[number, letters] = pick(kCalls);
      std::array<uint64_t, 6> words{};
      for (size_t index = 0; index < words.size(); ++index)
        words[index] = index < letters.size() ? argument(puppet, letters[index]) : random_();
      const auto [a, b, c, d, e, f] = words;
      const int64_t result = puppet.call(number, a, b, c, d, e, f);
      ASSERT_NE(result, Puppet::kEnded) << callName(number);
      successes_ += result >= 0 ? 1 : 0;
      if (result > 0 && (number == SYS_open || number == SYS_openat)) {
        const fs::path opened = fs::read_symlink("/proc/" + std::to_string(puppet.child->pid()) +
                                                 "/fd/" + std::to_string(result));
        ASSERT_FALSE(opened.native().starts_with(at("secret"))) << opened;
      }
    }
    EXPECT_FALSE(isReadable(other.file.number()));
    removeAll(at("open"));
  }

  /// A folder may have lost the rights that this needs.
  static void removeAll(const fs::path &path) {
    if (fs::is_directory(fs::symlink_status(path))) {
      fs::permissions(path, fs::perms::owner_all);
      for (const auto &entry : fs::directory_iterator(path))
        removeAll(entry);
    }
    fs::remove(path);
  }

  /// What must not change.
  [[nodiscard]] std::string survey() const {
    std::string text;
    for (const char *name : {"secret", "secret/file", "opener", "opener/file"}) {
      struct stat status{};
      lstat(at(name).c_str(), &status);
      text += std::to_string(status.st_ctim.tv_sec) + "." + std::to_string(status.st_ctim.tv_nsec) +
              " " + std::to_string(status.st_size) + "\n";
    }
    return text;
  }

  int successes_ = 0;

private:
  template <typename Items> const Items::value_type &pick(const Items &items) {
    return items[random_() % items.size()];
  }

  uint64_t argument(Puppet &puppet, char letter) {
    constexpr auto kWild = std::to_array<uint64_t>({0, 1, ~0ULL, 1ULL << 63, kArena + kArenaSize});
    if (letter != 'f' && letter != 'z' && random_() % 16 == 0)
      return pick(kWild);
    switch (letter) {
    case 'f':
      // Linux ignores the upper half.
      return (3 + random_() % 8) | (random_() % 4 == 0 ? random_() << 32 : 0);
    case 'p':
      return puppet.toWord(path());
    case 'o':
      return puppet.allocate(4096);
    case 'a':
      return puppet.copy(pick(addresses_));
    case 'z':
      return pick(std::array<uint64_t, 8>{0, 1, 2, 13, 16, 16, 16, 129});
    case 'm': {
      msghdr header{};
      header.msg_name = reinterpret_cast<void *>(argument(puppet, 'a'));
      header.msg_namelen = argument(puppet, 'z');
      header.msg_iov = reinterpret_cast<iovec *>(puppet.copy(
          iovec{reinterpret_cast<void *>(argument(puppet, 'o')), argument(puppet, 'n')}));
      header.msg_iovlen = pick(std::array<uint64_t, 5>{0, 1, 1, 1, ~0ULL});
      header.msg_control = reinterpret_cast<void *>(argument(puppet, 'o'));
      header.msg_controllen = random_() % 8 == 0 ? argument(puppet, 'n') : 0;
      const uint64_t message = puppet.copy(mmsghdr{header, 0});
      // Any further messages are empty.
      puppet.allocate(129 * sizeof(mmsghdr));
      return message;
    }
    default:
      return pick(std::array<uint64_t, 10>{0, 0, 0, 1, 2, 0755, O_CREAT | O_RDWR, AT_EMPTY_PATH,
                                           uint64_t{1} << random_() % 32, random_()});
    }
  }

  std::string path() {
    constexpr std::array kNames{"a", "b", "sub", "sub/a", "file", ".", ""};
    const std::array<std::string, 8> starts{
        at("open/"),           at("open/"),
        at("open/../secret/"), at("opener/"),
        at("secret/"),         "",
        "../secret/",          "/dev/fd/" + std::to_string(3 + random_() % 8) + "/"};
    return pick(starts) + pick(kNames);
  }

  std::mt19937_64 random_;
  std::vector<sockaddr_in> addresses_;
};

TEST_F(RandomNotifications, ReachOnlyWhatIsGranted) {
  const fs::path start = fs::current_path();
  fs::current_path(at("opener"));
  const std::string before = survey();
  const auto countOpen = [] {
    return std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [](const auto &entry) {
      // A relay closes its pipes in its own time.
      std::error_code closed;
      return !fs::read_symlink(entry, closed).native().starts_with("pipe:") && !closed;
    });
  };
  const auto open = countOpen();
  const char *wanted = std::getenv("CHERI_FUZZ_SEEDS");
  const int seeds = wanted != nullptr ? std::stoi(wanted) : 2;
  for (int seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_EQ(faultOf([&] { run(seed); }), "none");
    EXPECT_EQ(survey(), before);
    EXPECT_LE(countOpen(), open);
  }
  EXPECT_GT(successes_, 50 * seeds);
  fs::current_path(start);
}

} // namespace
} // namespace cheri::process
