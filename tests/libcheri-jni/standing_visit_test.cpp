#include "cheri/standing_visit.h"

#include <array>
#include <cfenv>
#include <thread>

#include "cheri/membarrier.h"
#include "guest.h"

namespace cheri::test {
namespace {

constexpr Ticket kTicket{7};

Word answerInFull(Thread & /*thread*/, uint32_t /*operation*/) { return integer(1); }
Word answerWithNote(Thread & /*thread*/, void *note) { return integer(*static_cast<int *>(note)); }
constexpr abi::Service kAnswer = Thread::cutShort<answerWithNote, Thread::serve<answerInFull>>;

} // namespace

class StandingVisits : public Machine {
protected:
  void SetUp() override {
    if (!membarrier::exists())
      GTEST_SKIP() << "no seat is reserved without membarrier";
    sandbox = create({.jni = kAnswer});
    ASSERT_TRUE(stand(*sandbox));
  }

  static void reserve(Sandbox &entered) {
    for (int visits = 0; visits < 5000; ++visits)
      const Visit idle(entered);
  }
  bool begin(Sandbox &entered) {
    StandingVisit visit;
    if (!visit.begin(entered, kTicket))
      return false;
    visit.setNote(&note);
    visit.end();
    return true;
  }
  bool stand(Sandbox &entered) {
    run(entered, [](Guest &) {});
    reserve(entered);
    return begin(entered);
  }
  static bool holdsTicket() { return StandingVisit().find(kTicket); }

  /// Runs `body` in a resumed stay, and says whether it was uneventful. Throws its fault.
  static bool stay(const Body &body) {
    StandingVisit visit;
    if (!visit.find(kTicket) || !visit.resume(kTicket))
      throw std::logic_error("the ticket is void");
    const std::array arguments{integer(reinterpret_cast<uintptr_t>(&body))};
    const Word result = visit.call(guestLayout().functions.data[0], arguments.data());
    if (visit.wasUneventful()) {
      visit.rest();
      return true;
    }
    const struct Ending {
      StandingVisit &visit;
      ~Ending() { visit.end(); }
    } ending{visit};
    std::ignore = visit.settle(result);
    return false;
  }
  static uint64_t ask(Guest &guest) { return guest.host(CHERI_SERVICE_JNI, 0).value; }

  int note = 2;
};

TEST_F(StandingVisits, OneBeginsOnlyWithAReservedSeatAndAUsualVisit) {
  const auto other = create();
  reserve(*other);
  EXPECT_FALSE(begin(*other));
  EXPECT_TRUE(stand(*other));
  std::thread([&] { EXPECT_FALSE(begin(*other)); }).join();

  const auto timed = create({.timeout = std::chrono::hours(1)});
  EXPECT_FALSE(stand(*timed));
  EXPECT_FALSE(holdsTicket());
  {
    const Visit outer(*timed);
    EXPECT_FALSE(begin(*other));
  }
  EXPECT_TRUE(begin(*other));
  other->supersede("a test");
  EXPECT_FALSE(begin(*other));
  EXPECT_FALSE(holdsTicket());
  EXPECT_EQ(other->threadsInside(), 0);
}

TEST_F(StandingVisits, EachStayIsAVisit) {
  const uint64_t before = sandboxClass->counters().calls;
  for (int stays = 0; stays < 3; ++stays)
    EXPECT_TRUE(stay([&](Guest &) { EXPECT_EQ(sandbox->threadsInside(), 1); }));
  EXPECT_EQ(sandbox->threadsInside(), 0);
  EXPECT_EQ(sandboxClass->counters().calls, before + 3);
  EXPECT_FALSE(StandingVisit().find(Ticket{8}));
  std::thread([] { EXPECT_FALSE(holdsTicket()); }).join();
}

TEST_F(StandingVisits, WhateverCouldChangeTheSeatVoidsTheTicket) {
  const auto voids = [&](const std::function<void()> &event) {
    StandingVisit visit;
    EXPECT_TRUE(stand(*sandbox));
    EXPECT_TRUE(visit.find(kTicket));
    event();
    return !holdsTicket() && !visit.resume(kTicket);
  };
  const auto elsewhere = [](auto event) { return [=] { std::thread(event).join(); }; };
  const auto other = create();
  EXPECT_TRUE(voids([&] { const Visit usual(*sandbox); }));
  EXPECT_TRUE(voids([&] { const Visit unusual(*other); }));
  EXPECT_TRUE(voids(Thread::clearHostNote));
  EXPECT_TRUE(voids(elsewhere([&] { EXPECT_TRUE(sandbox->sweep()); })));
  EXPECT_TRUE(voids(elsewhere([&] { const Visit inTheSameSeat(*sandbox); })));
  EXPECT_TRUE(voids(elsewhere([&] { sandbox->supersede("a test"); })));
}

TEST_F(StandingVisits, ACallThatLeavesSomethingBehindIsEventful) {
  EXPECT_TRUE(stay([](Guest &guest) { EXPECT_EQ(ask(guest), 2); }));
  EXPECT_FALSE(stay([](Guest &guest) { guest.gate([](Thread &) {}); }));
  EXPECT_FALSE(stay([](Guest &guest) { guest.machine(CHERI_MACHINE_HOLD_LOCK, guest.global()); }));
  EXPECT_TRUE(stay([](Guest &guest) { guest.machine(CHERI_MACHINE_DROP_LOCK, guest.global()); }));
  EXPECT_THROW(stay([](Guest &guest) { guest.load({}); }), Fault);
  EXPECT_TRUE(stay([](Guest &) {}));
}

TEST_F(StandingVisits, PrivateCapabilitiesLastForOneStay) {
  std::array<std::byte, 8> memory{};
  Pointer pin;
  Pointer reference;
  stay([&](Guest &guest) {
    guest.gate([&](Thread &thread) {
      pin = thread.delegatePrivate(memory, Access::Read, "array");
      reference = thread.sealPrivate(kReference, {});
    });
  });
  std::array<Pointer, 2> arguments;
  for (const uint32_t count : {2, 1}) {
    StandingVisit visit;
    ASSERT_TRUE(visit.find(kTicket) && visit.resume(kTicket));
    const std::array earlier = arguments;
    for (uint32_t index = 0; index < count; ++index)
      arguments[index] = visit.seal(index, kReference, {});
    Thread &thread = visit.thread();
    EXPECT_NE(thread.unsealPrivate(arguments[0], kReference), nullptr);
    for (const Pointer ended : {reference, earlier[0], earlier[1]})
      EXPECT_EQ(thread.unsealPrivate(ended, kReference), nullptr);
    EXPECT_EQ(thread.remaining(pin), 0);
    visit.rest();
  }
}

TEST_F(StandingVisits, AChangeOfRoundingEndsTheShortCutsOfThatCallOnly) {
  constexpr uint32_t kRoundUp = 0x4000;
  stay([](Guest &guest) {
    guest.machine(CHERI_MACHINE_SET_FLOAT_ENVIRONMENT, integer(kRoundUp));
    EXPECT_EQ(ask(guest), 1);
  });
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  EXPECT_TRUE(stay([](Guest &guest) { EXPECT_EQ(ask(guest), 2); }));
}

TEST_F(StandingVisits, ANestedRunHasNoShortCuts) {
  stay([](Guest &guest) {
    guest.gate([](Thread &thread) { run(thread, [](Guest &inner) { EXPECT_EQ(ask(inner), 1); }); });
    EXPECT_EQ(ask(guest), 2);
  });
}

TEST_F(StandingVisits, ARetirementDuringAStayFailsTheCall) {
  EXPECT_THROW(stay([&](Guest &) { sandbox->retire("a test"); }), Fault);
  EXPECT_FALSE(holdsTicket());
}

} // namespace cheri::test
