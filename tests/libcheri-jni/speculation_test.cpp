// The machine's part in resisting speculation. No test can see a mispredicted path itself.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "cheri/speculation.h"
#include "guest.h"

namespace cheri::test {

TEST(Masks, KeepAnIndexOnlyBelowTheSize) {
  EXPECT_EQ(confine(6, 7), 6U);
  EXPECT_EQ(confine(UINT64_MAX - 1, UINT64_MAX), UINT64_MAX - 1);
  for (const uint64_t index : {uint64_t{7}, uint64_t{8}, uint64_t{1} << 32, UINT64_MAX})
    EXPECT_EQ(confine(index, 7), 0U);
  EXPECT_EQ(confine(1, 0), 0U);
}

TEST(Masks, AgreeWithWideArithmeticAtEveryEdge) {
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  constexpr auto kEdges = std::to_array<uint64_t>(
      {0, 1, 15, 16, 17, 31, 32, 33, kHalf - 1, kHalf, UINT64_MAX - 15, UINT64_MAX});
  for (const uint64_t base : kEdges)
    for (const uint64_t end : kEdges)
      for (const uint64_t address : kEdges)
        for (const uint64_t size : kEdges)
          ASSERT_EQ(maskIfCovered(base, end, address, size),
                    address >= base && __uint128_t{address} + size <= end ? UINT64_MAX : 0);
}

class Speculation : public Machine {
protected:
  Speculation() {
    static abi::Class layout = guestLayout();
    layout.resistsSpeculation = 1;
    sandboxClass = SandboxClass::adopt(layout);
    hardened = create();
  }

  /// What Linux says of the calling thread.
  static std::string storeBypass() {
    std::ifstream status("/proc/thread-self/status");
    for (std::string line; std::getline(status, line);)
      if (line.starts_with("Speculation_Store_Bypass:"))
        return line.substr(line.find('\t') + 1);
    return "unknown";
  }

  /// Stands in for a kernel that refuses: the calling thread's every `prctl` fails with `error`.
  static void failPrctl(uint32_t error) {
    auto filter =
        std::to_array<sock_filter>({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
    const sock_fprog program{filter.size(), filter.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  }

  std::shared_ptr<Sandbox> hardened;
};

TEST_F(Speculation, EachThreadTurnsStoreBypassOffForAHardenedClassOnly) {
  if (storeBypass() != "thread vulnerable")
    GTEST_SKIP() << "store bypass is not each thread's choice here: " << storeBypass();
  // The second thread takes over the first one's record.
  for (int round = 0; round < 2; ++round)
    std::thread([&] {
      std::string inside;
      run(*sandbox, [&](Guest &) { inside = storeBypass(); });
      EXPECT_EQ(inside, "thread vulnerable");
      run(*hardened, [&](Guest &) { inside = storeBypass(); });
      EXPECT_EQ(inside, "thread mitigated");
    }).join();
}

TEST_F(Speculation, AThreadThatCannotTurnItOffIsKeptOut) {
  bool ran = false;
  std::thread([&] {
    failPrctl(ENXIO);
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        run(*hardened, [&](Guest &) { ran = true; });
        ADD_FAILURE() << "the thread was let in";
      } catch (const LoadError &error) {
        EXPECT_TRUE(std::string_view(error.what()).starts_with("guest was built with -fspectre"));
      }
    }
    EXPECT_EQ(outcome(*sandbox, [](Guest &) {}), "no fault");
  }).join();
  EXPECT_FALSE(ran);
}

TEST_F(Speculation, AHardenedClassHasTheSameServicesAndFaults) {
  std::thread([&] {
    // Where Linux cannot turn store bypass off, stand in for a processor that has none.
    if (storeBypass() == "vulnerable")
      failPrctl(PR_SPEC_NOT_AFFECTED);
    Word block{};
    const auto outcomeOf = [&](const Body &body) { return outcome(*hardened, body); };
    EXPECT_EQ(outcomeOf([&](Guest &guest) {
                block = guest.realloc(guest.malloc(10), 32767);
                guest.store(guest.cast(block.value + 32766), 1);
                guest.free(block);
              }),
              "no fault");
    EXPECT_TRUE(isFault(outcomeOf([&](Guest &guest) { guest.free(block); }), FaultKind::Revoked));
    const std::string unknown = outcomeOf(
        [](Guest &guest) { guest.host(CHERI_SERVICE_MACHINE, CHERI_MACHINE_CALL_COUNT); });
    EXPECT_TRUE(isFault(unknown, FaultKind::Abort, "no operation"));
  }).join();
}

} // namespace cheri::test
