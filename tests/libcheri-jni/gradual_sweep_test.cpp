// Sweeps of a heap that is large enough to be read a part at a time, where Linux allows that.
#include <thread>

#include "guest.h"

namespace cheri::test {
namespace {

class GradualSweep : public Machine {
protected:
  static constexpr int64_t kSize = 64 << 20;

  void SetUp() override {
    run(*sandbox, [&](Guest &guest) {
      low = guest.malloc(kSize);
      high = low + (kSize - 8);
      guest.storePointer(low + 8, Guest::constant());
    });
  }

  [[nodiscard]] uint64_t sweeps() const { return sandboxClass->counters().sweeps; }

  static void movePointer(Guest &guest, Word from, Word to) {
    guest.storePointer(to, guest.loadPointer(from));
    guest.storePointer(from, {});
  }

  /// These leave the tag in no frame that a sweep would see.
  void storeFreedBlock(Word place) {
    run(*sandbox, [&](Guest &guest) {
      guest.storePointer(place, guest.malloc(32));
      guest.free(guest.loadPointer(place));
    });
  }
  abi::Tag tagAt(Word place) {
    abi::Tag tag = 0;
    run(*sandbox, [&](Guest &guest) { tag = guest.loadPointer(place).tag; });
    return tag;
  }

  Word low{};
  Word high{};
};

TEST_F(GradualSweep, FindsAStalePointerThatMovesToWhereItHasBeen) {
  storeFreedBlock(high);
  const abi::Tag stale = tagAt(high);
  // The first sweep is due after about this many frees, and takes 1,024 batches of 64.
  constexpr int kPairsBeforeMove = 20'000;
  const auto churn = [&](int pairs) {
    run(*sandbox, [&](Guest &guest) {
      for (int pair = 0; pair < pairs; ++pair)
        guest.free(guest.malloc(32));
    });
  };
  churn(kPairsBeforeMove);
  run(*sandbox, [&](Guest &guest) { movePointer(guest, high, low); });
  while (sweeps() == 0)
    churn(1000);
  EXPECT_NE(tagAt(low), stale);
  EXPECT_TRUE(
      faults(FaultKind::Revoked, "", [&](Guest &guest) { guest.load(guest.loadPointer(low)); }));
}

TEST_F(GradualSweep, KeepsBlocksThatAreAllocatedMeanwhile) {
  constexpr int kKept = 4096;
  run(*sandbox, [&](Guest &guest) {
    // The revoker leaves descriptors released, which the next sweep finds still marked as freed.
    for (int pair = 0; pair < 1000; ++pair)
      guest.free(guest.malloc(32));
  });
  std::jthread revoker([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      sandbox->sweep(std::chrono::seconds(30));
  });
  for (int64_t turn = 0; sweeps() < 4 || turn < 2 * int64_t{kKept}; ++turn)
    run(*sandbox, [&](Guest &guest) {
      const Word place = low + (turn % kKept + 1) * (kSize / (kKept + 1) / 8 * 8);
      if (turn >= kKept) {
        guest.load(guest.loadPointer(place));
        guest.free(guest.loadPointer(place));
      }
      guest.storePointer(place, guest.malloc(32));
    });
}

TEST_F(GradualSweep, ReleasesALeakButNotAReferenceThatKeepsMoving) {
  run(*sandbox, [&](Guest &guest) {
    guest.storePointer(high, newReference(guest));
    newReference(guest);
  });
  std::jthread mover([&](const std::stop_token &stop) {
    for (bool isHigh = true; !stop.stop_requested(); isHigh = !isHigh)
      run(*sandbox,
          [&](Guest &guest) { movePointer(guest, isHigh ? high : low, isHigh ? low : high); });
  });
  for (int round = 0; round < 12; ++round)
    EXPECT_TRUE(sandbox->sweep(std::chrono::seconds(30)));
  mover = {};
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 1);
}

TEST_F(GradualSweep, TheRevokerReleasesWhatAnUnfinishedSweepHadSeenHeld) {
  run(*sandbox, [&](Guest &guest) {
    guest.storePointer(low, newReference(guest));
    for (int pair = 0; pair < 20'000; ++pair)
      guest.free(guest.malloc(32));
    guest.storePointer(low, {});
  });
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 1);
}

} // namespace
} // namespace cheri::test
