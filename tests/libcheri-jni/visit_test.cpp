#include <array>
#include <thread>
#include <vector>

#include "guest.h"

namespace cheri::test {

class Visits : public Machine {
protected:
  static bool isPlain(Sandbox &entered) {
    Thread *thread = PlainVisit::admit(entered);
    if (thread != nullptr)
      const PlainVisit visit(*thread);
    return thread != nullptr;
  }
  static void runOnce(Sandbox &entered) {
    run(entered, [](Guest &) {});
  }
  Pointer pin(Thread &thread) { return thread.delegatePrivate(memory, Access::Read, "array"); }

  std::array<std::byte, 8> memory{};
};

TEST_F(Visits, OnlyAThreadThatHasRunInTheSandboxMakesAPlainOne) {
  EXPECT_FALSE(isPlain(*sandbox));
  {
    const Visit idle(*sandbox);
  }
  EXPECT_FALSE(isPlain(*sandbox));
  runOnce(*sandbox);
  EXPECT_TRUE(isPlain(*sandbox));
  std::thread([&] {
    runOnce(*create());
    EXPECT_FALSE(isPlain(*sandbox));
  }).join();
}

TEST_F(Visits, NoneIsPlainIfItIsNestedOrTimedOrTheSandboxIsRetired) {
  const auto timed = create({.timeout = std::chrono::hours(1)});
  runOnce(*timed);
  EXPECT_FALSE(isPlain(*timed));
  runOnce(*sandbox);
  {
    const Visit outer(*timed);
    EXPECT_FALSE(isPlain(*sandbox));
  }
  sandbox->retire("a test");
  EXPECT_FALSE(isPlain(*sandbox));
  EXPECT_TRUE(sandbox->sweep());
}

TEST_F(Visits, PrivateCapabilitiesLastForAPlainOneAndNoLonger) {
  runOnce(*sandbox);
  Pointer array;
  Pointer reference;
  {
    Thread *admitted = PlainVisit::admit(*sandbox);
    ASSERT_NE(admitted, nullptr);
    const PlainVisit visit(*admitted);
    Thread &thread = visit.thread();
    array = pin(thread);
    reference = thread.sealPrivate(SealType::Reference, {});
    Pointer inner;
    thread.outside([&] { inner = pin(Visit(*sandbox).thread()); });
    EXPECT_EQ(thread.remaining(inner), 0);
    EXPECT_EQ(thread.remaining(array), memory.size());
    EXPECT_NE(thread.unsealPrivate(reference, SealType::Reference), nullptr);
  }
  const auto expectEnded = [&](Thread &thread) {
    EXPECT_EQ(thread.remaining(array), 0);
    EXPECT_EQ(thread.unsealPrivate(reference, SealType::Reference), nullptr);
  };
  expectEnded(Visit(*sandbox).thread());
  expectEnded(PlainVisit(*PlainVisit::admit(*sandbox)).thread());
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
