#include <array>
#include <thread>
#include <vector>

#include "guest.h"

namespace cheri::test {

class Visits : public Machine {
protected:
  static bool isUsual(Sandbox &entered) { return Visit(entered).isUsual(); }
  static void runOnce(Sandbox &entered) {
    run(entered, [](Guest &) {});
  }
  Pointer pin(Thread &thread) { return thread.delegatePrivate(memory, Access::Read, "array"); }

  std::array<std::byte, 8> memory{};
};

TEST_F(Visits, OnlyAThreadThatHasRunInTheSandboxMakesAUsualOne) {
  EXPECT_FALSE(isUsual(*sandbox));
  {
    const Visit idle(*sandbox);
  }
  EXPECT_FALSE(isUsual(*sandbox));
  runOnce(*sandbox);
  EXPECT_TRUE(isUsual(*sandbox));
  std::thread([&] {
    runOnce(*create());
    EXPECT_FALSE(isUsual(*sandbox));
  }).join();
}

TEST_F(Visits, NoneIsUsualIfItIsNestedOrTimedOrTheSandboxIsRetired) {
  const auto timed = create({.timeout = std::chrono::hours(1)});
  runOnce(*timed);
  EXPECT_FALSE(isUsual(*timed));
  runOnce(*sandbox);
  {
    const Visit outer(*timed);
    EXPECT_FALSE(isUsual(*sandbox));
  }
  sandbox->retire("a test");
  EXPECT_FALSE(isUsual(*sandbox));
  EXPECT_TRUE(sandbox->sweep());
}

TEST_F(Visits, PrivateCapabilitiesLastForAUsualOneAndNoLonger) {
  runOnce(*sandbox);
  Pointer array;
  Pointer reference;
  {
    const Visit visit(*sandbox);
    ASSERT_TRUE(visit.isUsual());
    Thread &thread = visit.thread();
    array = pin(thread);
    reference = thread.sealPrivate(kReference, {});
    Pointer inner;
    thread.outside([&] { inner = pin(Visit(*sandbox).thread()); });
    EXPECT_EQ(thread.remaining(inner), 0);
    EXPECT_EQ(thread.remaining(array), memory.size());
    EXPECT_NE(thread.unsealPrivate(reference, kReference), nullptr);
  }
  const auto expectEnded = [&](Thread &thread) {
    EXPECT_EQ(thread.remaining(array), 0);
    EXPECT_EQ(thread.unsealPrivate(reference, kReference), nullptr);
  };
  expectEnded(Visit(*sandbox).thread());
  expectEnded(Visit(*sandbox, Visit::Timed::Closing).thread());
}

TEST_F(Visits, PinsEndInAnyOrderAndUpToALimit) {
  constexpr size_t kMost = 3968;
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  std::vector<Pointer> pins;
  while (pins.size() < kMost)
    pins.push_back(pin(thread));
  EXPECT_THROW(pin(thread), Fault);
  const auto isReleased = [](size_t index) { return index % 1000 == 0 || index == kMost - 1; };
  for (size_t index = 0; index < kMost; ++index)
    if (isReleased(index))
      thread.revokePrivate(pins[index]);
  thread.revokePrivate(pins.back());
  EXPECT_EQ(thread.remaining(pin(thread)), memory.size());
  for (size_t index = 0; index < kMost; ++index)
    ASSERT_EQ(thread.remaining(pins[index]), isReleased(index) ? 0 : memory.size()) << index;
}

TEST_F(Visits, AReleasedPinStaysEmptyForAWhile) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  for (int round = 0; round < 5; ++round) {
    const Pointer stale = pin(thread);
    thread.revokePrivate(stale);
    for (int later = 0; later < 127; ++later) {
      const Pointer next = pin(thread);
      ASSERT_EQ(thread.remaining(stale), 0);
      thread.revokePrivate(next);
    }
  }
}

} // namespace cheri::test
