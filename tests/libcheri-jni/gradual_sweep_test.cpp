// Sweeps of a heap that is large enough to be read a part at a time, where Linux allows that.
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "guest.h"
#include "platform/write_watch.h"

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

/// After one gradual sweep, the next that `malloc` makes is of the young descriptors. Where Linux
/// does not report written pages, each is a sweep of everything.
class YoungSweep : public GradualSweep {
protected:
  /// Allocates and frees until a sweep ends, and notes the tags that it is given.
  void churnThroughSweep() {
    for (const uint64_t before = sweeps(); sweeps() == before;)
      run(*sandbox, [&](Guest &guest) {
        for (int pair = 0; pair < 1000; ++pair) {
          const Word block = guest.malloc(32);
          highest = std::max(highest, block.tag);
          reuses += block.tag == watched ? 1 : 0;
          guest.free(block);
        }
      });
  }

  testing::AssertionResult isRevokedAt(Word place) {
    return faults(FaultKind::Revoked, "",
                  [&](Guest &guest) { guest.load(guest.loadPointer(place)); });
  }

  abi::Tag highest = 0;
  /// Not a local, which a sweep might find in a saved register.
  abi::Tag stale = 0;
  abi::Tag watched = 0;
  int reuses = 0;
};

TEST_F(YoungSweep, KeepsTheQuarantineOfALargeHeapSmall) {
  // A sweep of it all is due after two million frees.
  run(*sandbox,
      [](Guest &guest) { guest.storePointer(guest.malloc(3 * kSize), Guest::constant()); });
  for (int round = 0; round < (write_watch::isAvailable() ? 4 : 2); ++round)
    churnThroughSweep();
  EXPECT_LT(highest, (write_watch::isAvailable() ? 600'000 : 2'500'000) * abi::kTagStride);
}

TEST_F(YoungSweep, FindsAStalePointerOnAPageThatWasWrittenBeforeAnEarlierOne) {
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.storePointer(high, guest.malloc(32)); });
  stale = tagAt(high);
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.free(guest.loadPointer(high)); });
  churnThroughSweep();
  EXPECT_NE(tagAt(high), stale);
  EXPECT_TRUE(isRevokedAt(high));
}

TEST_F(YoungSweep, LeavesAnOlderDescriptorToASweepOfEverything) {
  run(*sandbox, [&](Guest &guest) { guest.storePointer(high, guest.malloc(32)); });
  watched = tagAt(high);
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.free(guest.loadPointer(high)); });
  for (int round = 0; round < 3; ++round)
    churnThroughSweep();
  if (write_watch::isAvailable()) {
    EXPECT_EQ(reuses, 0);
    EXPECT_EQ(tagAt(high), watched);
  } else {
    EXPECT_NE(tagAt(high), watched);
  }
  EXPECT_TRUE(isRevokedAt(high));

  EXPECT_TRUE(sandbox->sweep());
  EXPECT_NE(tagAt(high), watched);
  EXPECT_TRUE(isRevokedAt(high));
}

TEST_F(YoungSweep, GivesWayToSweepsOfEverythingWhenMuchIsWritten) {
  run(*sandbox, [&](Guest &guest) { guest.storePointer(high, guest.malloc(32)); });
  stale = tagAt(high);
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) {
    guest.free(guest.loadPointer(high));
    for (int64_t offset = 0; offset < kSize / 2; offset += 4096)
      guest.storePointer(low + offset, Guest::constant());
  });
  churnThroughSweep();
  EXPECT_NE(tagAt(high), stale);
}

TEST_F(YoungSweep, GivesWayLikewiseWhenAnAnnexHoldsManyTags) {
  constexpr int64_t kFileSize = int64_t{8} << 30;
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(ftruncate(file, kFileSize), 0);
  const Word mapping =
      Visit(*sandbox).thread().map(kFileSize, Access::ReadWrite, {{file, 0, true}}).word();
  close(file);
  run(*sandbox, [&](Guest &guest) {
    guest.storePointer(high, guest.malloc(32));
    const auto &tagContext = *reinterpret_cast<const abi::TagContext *>(
        reinterpret_cast<std::byte *>(&guest.context) + abi::kTagContextOffset);
    const abi::Tag tag = Guest::constant().tag;
    for (int64_t offset = 0; offset < 40 << 20; offset += 8192)
      tagContext.storeInAnnex(&guest.context, mapping.value + offset, &tag, 1);
  });
  stale = tagAt(high);
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.free(guest.loadPointer(high)); });
  churnThroughSweep();
  churnThroughSweep();
  EXPECT_NE(tagAt(high), stale);
}

TEST_F(YoungSweep, FindsStalePointersOnPagesThatAreNewOrWereGivenBack) {
  constexpr int64_t kBlock = 4 << 20;
  Word given{};
  run(*sandbox, [&](Guest &guest) {
    guest.storePointer((given = guest.malloc(kBlock)) + kBlock / 2, Guest::constant());
  });
  churnThroughSweep();
  Word again{};
  Word beyond{};
  run(*sandbox, [&](Guest &guest) {
    guest.free(given);
    again = guest.malloc(kBlock) + kBlock / 2;
    beyond = guest.malloc(kBlock) + kBlock / 2;
  });
  ASSERT_EQ(again.value, given.value + kBlock / 2);
  storeFreedBlock(again);
  run(*sandbox, [&](Guest &guest) { guest.storePointer(beyond, guest.loadPointer(again)); });
  stale = tagAt(again);
  churnThroughSweep();
  for (const Word place : {again, beyond}) {
    EXPECT_NE(tagAt(place), stale);
    EXPECT_TRUE(isRevokedAt(place));
  }
}

TEST_F(YoungSweep, DoesNotHideALeakFromTheRevoker) {
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.storePointer(low, newReference(guest)); });
  churnThroughSweep();
  run(*sandbox, [&](Guest &guest) { guest.storePointer(low, {}); });
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 1);
}

} // namespace
} // namespace cheri::test
