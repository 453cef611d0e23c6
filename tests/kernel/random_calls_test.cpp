// System calls with random arguments. CHERI_FUZZ_SEEDS asks for more than the one seed.

#include <algorithm>
#include <random>

#include "cheri/kernel/describe.h"
#include "harness.h"

namespace cheri::kernel {
namespace {

constexpr size_t kCanarySize = 4096;
constexpr size_t kDelegatedSize = 200;
constexpr std::byte kCanary{0xa5};

/// All that have a row, but for those that only wait or that could name an address on the network.
std::vector<long> callsToTry() {
  constexpr std::array kLeftOut{SYS_pause, SYS_nanosleep, SYS_clock_nanosleep, SYS_connect,
                                SYS_bind,  SYS_listen,    SYS_sendto,          SYS_sendmsg,
                                SYS_sync,  SYS_syncfs,    SYS_sendmmsg};
  std::vector<long> calls;
  for (int number = 0; number < 512; ++number)
    if (!describeCall(number).ends_with("(always fails)") &&
        std::ranges::find(kLeftOut, number) == kLeftOut.end())
      calls.push_back(number);
  return calls;
}

class RandomCalls : public Scratch {
protected:
  /// Runs one sandbox until a timeout retires it, or for 1,000 calls.
  void runSandbox(std::mt19937 &random, std::span<std::byte> delegated) {
    Probe probe(grantBoth("open") + "probe.timeout = 20ms\nprobe.memory = 16m\n"
                                    "probe.descriptors = 12\nprobe.syscall.ioctl = allow");
    probe.call(SYS_close, 1);
    probe.call(SYS_close, 2);
    std::vector<Word> pointers;
    for (const size_t size : {1, 8, 16, 150, 5000})
      pointers.push_back(probe.allocate(size).word());
    const std::array<int64_t, 16> numbers{0, 0, 0,  1,   1,   2,    3,  4,
                                          5, 8, 66, 200, 201, 4096, -1, AT_FDCWD};
    const std::array names{"open/file", "open/sub", "open/new", "secret/file", "open/../secret"};

    for (int count = 0; count < 1000 && !probe.sandbox->retired(); ++count) {
      const Visit visit(*probe.sandbox);
      Thread &thread = visit.thread();
      const auto pickArgument = [&]() -> Word {
        switch (random() % 8) {
        case 0:
          return probe.toWord(at(names.at(random() % names.size())));
        case 1:
          return (Pointer(pointers[random() % pointers.size()]) + (random() % 4 == 0 ? 1 : 0))
              .word();
        case 2:
          return (thread.delegatePrivate(delegated, Access::ReadWrite, "test buffer") +
                  (random() % 2 * (random() % (kDelegatedSize + 1))))
              .word();
        default:
          return integer(random() % 50 == 0 ? reinterpret_cast<uintptr_t>(delegated.data() - 8)
                                            : numbers.at(random() % numbers.size()));
        }
      };
      std::vector<Word> words{integer(calls[random() % calls.size()])};
      std::generate_n(std::back_inserter(words), 6, pickArgument);
      int64_t result = -1;
      faults += faultOf([&] { result = probe.run("Java_call", words).value; }) != "none" ? 1 : 0;
      successes += result >= 0 ? 1 : 0;
    }
  }

  std::vector<long> calls = callsToTry();
  int faults = 0;
  int successes = 0;
};

TEST_F(RandomCalls, HarmNothingOutsideTheSandbox) {
  const fs::path start = fs::current_path();
  fs::current_path(root);
  const auto hostCount = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const Probe first;
  const auto fileDescriptorsBefore = hostCount();
  std::vector<std::byte> memory((2 * kCanarySize) + kDelegatedSize, kCanary);
  const std::span<std::byte> delegated = std::span(memory).subspan(kCanarySize, kDelegatedSize);

  const char *seeds = std::getenv("CHERI_FUZZ_SEEDS");
  for (int seed = 1; seed <= (seeds != nullptr ? std::stoi(seeds) : 1); ++seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 20; ++round) {
      // On a busy machine, even setting a sandbox up can outlast its timeout.
      const std::string fault = faultOf([&] { runSandbox(random, delegated); });
      ASSERT_TRUE(fault == "none" || fault == "TIMEOUT") << fault << " with seed " << seed;
    }
    std::ranges::fill(delegated, kCanary);
    ASSERT_EQ(std::ranges::count(memory, kCanary), std::ssize(memory)) << "seed " << seed;
    ASSERT_EQ(contents("secret/file"), "secret/file") << "seed " << seed;
    ASSERT_EQ(std::distance(fs::directory_iterator(root), {}), 3) << "seed " << seed;
    ASSERT_EQ(hostCount(), fileDescriptorsBefore) << "seed " << seed;
  }
  EXPECT_GT(faults, 100);
  EXPECT_GT(successes, 100);
  fs::current_path(start);
  // The sandbox may have taken away a folder's permissions.
  for (const fs::directory_entry &entry : fs::recursive_directory_iterator(root))
    if (!entry.is_symlink())
      fs::permissions(entry, fs::perms::owner_all);
}

} // namespace
} // namespace cheri::kernel
