// Linux itself runs the filters, in a child process.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "random_rules.h"

namespace cheri::process {
namespace {

constexpr int kNotInstalled = 99;

/// Runs `body` under the filters, and returns the child's wait status.
template <typename Body> int inChild(const std::vector<const Filter *> &filters, const Body &body) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    for (const Filter *filter : filters) {
      const sock_fprog program{static_cast<uint16_t>(filter->instructions().size()),
                               const_cast<sock_filter *>(filter->instructions().data())};
      if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0)
        syscall(SYS_exit_group, kNotInstalled);
    }
    body();
    syscall(SYS_exit_group, 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// The errno of each call under the filters, or 0 where it succeeds.
std::vector<int> errorsUnder(const std::vector<const Filter *> &filters,
                             const std::vector<Invocation> &calls) {
  const size_t size = calls.size() * sizeof(int);
  auto *shared = static_cast<int *>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const int status = inChild(filters, [&] {
    int *into = shared;
    for (const auto &[call, w] : calls)
      *into++ = syscall(call, w[0], w[1], w[2], w[3], w[4], w[5]) == -1 ? errno : 0;
  });
  EXPECT_EQ(status, 0);
  std::vector<int> errors(shared, shared + calls.size());
  munmap(shared, size);
  return errors;
}

/// An errno that stands for the verdict, so that the call fails and still shows what it was given.
int errorFor(const Verdict &verdict) {
  return 1 + (static_cast<int>(verdict.kind) * 200) + verdict.error;
}

TEST(Linux, GivesTheVerdictsOfRandomPolicies) {
  // Linux prefers the newest filter's errno. This one stops a call that a wrong filter allows.
  CallTable stopAll{{}, Verdict::fail(4000)};
  stopAll.add(SYS_seccomp, {}, Verdict::allow());
  stopAll.add(SYS_exit_group, {}, Verdict::allow());
  const Filter backstop(stopAll);

  const char *wanted = std::getenv("CHERI_FUZZ_SEEDS");
  std::set<Verdict::Kind> kinds;
  size_t longJumps = 0;
  for (uint64_t seed = 0; seed < (wanted != nullptr ? std::stoull(wanted) : 40); ++seed) {
    RandomRules random(seed, seed % 4 == 0 ? 30 : 5);
    CallTable table = merge(random.defaults, random.policy);
    table.otherwise = Verdict::fail(errorFor(table.otherwise));
    for (auto &[call, cases] : table.calls)
      for (Case &each : cases)
        each.verdict = Verdict::fail(errorFor(each.verdict));
    table.add(SYS_exit_group, {}, Verdict::allow());
    const Filter filter(table);
    longJumps += std::ranges::count(filter.instructions(), BPF_JMP | BPF_JA, &sock_filter::code);

    std::vector<Invocation> calls(300);
    std::ranges::generate(calls, [&] { return random.invocation(); });
    const std::vector<int> errors = errorsUnder({&backstop, &filter}, calls);
    for (size_t index = 0; index < calls.size(); ++index) {
      const Verdict expected = random.expected(calls[index]);
      ASSERT_EQ(errors[index], errorFor(expected)) << "seed " << seed << ", call " << index;
      kinds.insert(expected.kind);
    }
  }
  EXPECT_EQ(kinds.size(), 6);
  EXPECT_GT(longJumps, 0);
}

TEST(Linux, AllowsFailsAndNotifies) {
  CallTable table{{}, Verdict::allow()};
  table.add(SYS_getuid, {}, Verdict::fail(EIO));
  table.add(SYS_getgid, {}, Verdict::broker());
  const Filter filter(table);
  // A notification that nobody listens for fails with ENOSYS.
  EXPECT_EQ(errorsUnder({&filter}, {{SYS_getpid, {}}, {SYS_getuid, {}}, {SYS_getgid, {}}}),
            (std::vector{0, EIO, ENOSYS}));
}

TEST(Linux, IgnoresTheHighHalfOfAnIntAndSoDoesTheFilter) {
  const int file = memfd_create("filter-test", MFD_CLOEXEC);
  const Invocation padded{SYS_fcntl, {uint64_t{1} << 32 | file, uint64_t{7} << 40 | F_GETFD}};
  CallTable table{{}, Verdict::allow()};
  table.add(SYS_fcntl,
            {{.argument = 0, .value = uint64_t(file)}, {.argument = 1, .value = F_GETFD}},
            Verdict::fail(EIO));
  const Filter filter(table);
  EXPECT_EQ(errorsUnder({}, {padded}), std::vector{0});
  EXPECT_EQ(errorsUnder({&filter}, {padded}), std::vector{EIO});
  close(file);
}

TEST(Linux, TakesTheLongestFilterThatCompiles) {
  CallTable table{{}, Verdict::allow()};
  const auto refuse = [&](uint64_t id) {
    table.add(SYS_getsid, {{.value = id}}, Verdict::fail(EIO));
  };
  uint64_t last = 0;
  while (last < 2025)
    refuse(++last);
  std::optional<Filter> longest;
  while (refusalOf([&] { longest = Filter(table); }) == "no refusal")
    refuse(++last);
  ASSERT_TRUE(longest);
  EXPECT_GE(longest->instructions().size(), BPF_MAXINSNS - 2);
  EXPECT_EQ(
      errorsUnder({&*longest}, {{SYS_getsid, {0}}, {SYS_getsid, {1}}, {SYS_getsid, {last - 1}}}),
      (std::vector{0, EIO, EIO}));
}

bool endedByTheFilter(int status) { return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS; }

TEST(Linux, EndsAProcessThatMakesAnX32Call) {
  const Filter allowAll({{}, Verdict::allow()});
  const auto call = [] { syscall(__X32_SYSCALL_BIT | SYS_getpid); };
  EXPECT_EQ(inChild({}, call), 0);
  EXPECT_TRUE(endedByTheFilter(inChild({&allowAll}, call)));
}

TEST(Linux, EndsAProcessThatMakesAnI386Call) {
  const Filter allowAll({{}, Verdict::allow()});
  const auto call = [] {
    int getPid = 20;
    asm volatile("int $0x80" : "+a"(getPid) : : "r8", "r9", "r10", "r11", "memory");
  };
  if (inChild({}, call) != 0)
    GTEST_SKIP() << "this Linux has no i386 calls";
  EXPECT_TRUE(endedByTheFilter(inChild({&allowAll}, call)));
}

} // namespace
} // namespace cheri::process
