#include <cfenv>
#include <stdexcept>

#include "guest.h"

namespace cheri::test {

using Faults = Machine;

TEST_F(Faults, NameTheAccessTheObjectAndTheFrames) {
  try {
    run(*sandbox, [](Guest &guest) { guest.store(guest.pushLocal(10) + 12, 0); });
    FAIL();
  } catch (const Fault &fault) {
    EXPECT_TRUE(testing::internal::RE::FullMatch(
        fault.report(), "cheri-jni: BOUNDS fault: store of 1 byte at 0x[0-9a-f]+ is 2 bytes past "
                        "the end of the 10-byte local 'buffer' at 0x[0-9a-f]+\n"
                        "    #0 inlined guest.c:20\n    #1 run guest.c:10\n"))
        << fault.report();
  }
}

TEST_F(Faults, HaveTheKindThatCheriWouldGive) {
  using enum FaultKind;
  using abi::Check;
  EXPECT_TRUE(faults(Tag, "null", [](Guest &g) { g.load(integer(8)); }));
  EXPECT_TRUE(faults(Tag, "never issued", [](Guest &g) { g.load(integer(g.global().value)); }));
  EXPECT_TRUE(faults(Bounds, "64-byte global 'table'", [](Guest &g) { g.load(g.global() + 64); }));
  EXPECT_TRUE(faults(Bounds, "runs 4 bytes", [](Guest &g) { g.loadPointer(g.global() + 60); }));
  EXPECT_TRUE(
      faults(Bounds, "thread-local 'mine'", [](Guest &g) { g.load(g.threadLocal() + 16); }));
  EXPECT_TRUE(faults(Permission, "constant 'greeting'",
                     [](Guest &g) { g.store(g.loadPointer(g.global() + 56), 0); }));
  EXPECT_TRUE(faults(Permission, "is data", [](Guest &g) { g.fail(Check::Call, g.global()); }));
  EXPECT_TRUE(faults(Seal, "signature", [](Guest &g) { g.fail(Check::Call, Guest::function()); }));
  EXPECT_TRUE(faults(Seal, "function 'run'", [](Guest &g) { g.load(Guest::function()); }));
  EXPECT_TRUE(faults(Arithmetic, "by zero", [](Guest &g) { g.fail(Check::DivisionByZero); }));
  EXPECT_TRUE(faults(StackOverflow, "sandbox stack", [](Guest &g) { g.pushLocal(3 << 20); }));
  EXPECT_TRUE(faults(Abort, "trapped", [](Guest &g) { g.fail(Check::Trap); }));
  EXPECT_TRUE(
      faults(Abort, "hello", [](Guest &g) { g.machine(CHERI_MACHINE_ABORT, Guest::constant()); }));
  EXPECT_TRUE(faults(Abort, "-march", [](Guest &) { Guest::runIllegalInstruction(); }));
  EXPECT_TRUE(faults(Abort, "no host", [](Guest &g) { g.host(CHERI_SERVICE_JNI, 0); }));
  EXPECT_TRUE(faults(Abort, "no operation", [](Guest &g) { g.host(CHERI_SERVICE_MACHINE, 999); }));
}

TEST_F(Faults, RevokeTheAbandonedLocalsAndRestoreTheStack) {
  Word local{};
  EXPECT_TRUE(faults(FaultKind::Abort, "", [&](Guest &guest) {
    local = guest.pushLocal(40);
    guest.pushLocal(100'000);
    guest.context.unwinding = 1;
    guest.fail(abi::Check::Unwind);
  }));
  EXPECT_TRUE(faults(FaultKind::Revoked, "use after return", [&](Guest &g) { g.load(local); }));
  run(*sandbox, [&](Guest &guest) {
    EXPECT_EQ(guest.context.unwinding, 0U);
    EXPECT_EQ(guest.pushLocal(40).value, local.value);
  });
}

TEST_F(Faults, InAServiceRunItsDestructors) {
  EXPECT_TRUE(faults(FaultKind::Abort, "the runtime failed: broken", [&](Guest &guest) {
    guest.gate([&](Thread &) {
      const Counted counted(released);
      throw std::runtime_error("broken");
    });
  }));
  EXPECT_EQ(released, 1);
}

TEST_F(Faults, StringsMustEndWithinTheirBounds) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer text = thread.allocate(4);
  thread.store<uint32_t>(text, 0x00636261);
  EXPECT_EQ(thread.copyString(text), "abc");
  thread.store<char>(text + 3, 'd');
  EXPECT_EQ(thread.copyString(text, 4), "abcd");
  EXPECT_THROW(static_cast<void>(thread.copyString(text)), Fault);
  EXPECT_THROW(static_cast<void>(thread.copyString({})), Fault);
  EXPECT_THROW(static_cast<void>(thread.readable(text + 1, UINT64_MAX)), Fault);
}

TEST_F(Faults, LeavingIsNoFault) {
  sandbox = create();
  EXPECT_EQ(outcome(*sandbox,
                    [](Guest &guest) {
                      guest.gate([](Thread &) { throw Leave{}; });
                      FAIL();
                    }),
            "no fault");
  EXPECT_FALSE(sandbox->retired());
}

TEST_F(Faults, RetiringEndsTheCallsInsideAndRefusesNewOnes) {
  EXPECT_TRUE(faults(FaultKind::Reset, "a reason", [&](Guest &outer) {
    outer.gate([&](Thread &) { sandbox->retire("a reason"); });
    FAIL();
  }));
  EXPECT_TRUE(faults(FaultKind::Reset, "", [](Guest &) { FAIL(); }));
  EXPECT_EQ(outcome(*create(), [](Guest &) {}), "no fault");
}

TEST_F(Faults, WithALockHeldSupersedeTheSandbox) {
  EXPECT_TRUE(faults(FaultKind::Tag, "", [](Guest &guest) {
    guest.machine(CHERI_MACHINE_COUNT_LOCKS, integer(1));
    guest.machine(CHERI_MACHINE_COUNT_LOCKS, integer(-1));
    guest.load({});
  }));
  EXPECT_FALSE(sandbox->superseded());
  EXPECT_TRUE(faults(FaultKind::Tag, "", [](Guest &guest) {
    guest.machine(CHERI_MACHINE_COUNT_LOCKS, integer(1));
    guest.load({});
  }));
  EXPECT_TRUE(sandbox->superseded());
  EXPECT_EQ(outcome(*sandbox, [](Guest &) {}), "no fault");
}

TEST_F(Faults, AbandonOnlyTheLocksThatTheirOwnCallTook) {
  const auto hold = [](Guest &g, uint64_t lock) {
    g.machine(CHERI_MACHINE_HOLD_LOCK, integer(lock));
  };
  run(*sandbox, [&](Guest &guest) { hold(guest, 4); });
  EXPECT_TRUE(faults(FaultKind::Tag, "", [&](Guest &guest) {
    hold(guest, 8);
    hold(guest, 12);
    guest.machine(CHERI_MACHINE_DROP_LOCK, integer(8));
    guest.load({});
  }));
  EXPECT_TRUE(sandbox->superseded());
  EXPECT_FALSE(sandbox->isAbandonedLock(4));
  EXPECT_FALSE(sandbox->isAbandonedLock(8));
  EXPECT_TRUE(sandbox->isAbandonedLock(12));
}

TEST_F(Faults, MoreLocksThanFitTheListStillCount) {
  EXPECT_TRUE(faults(FaultKind::Tag, "", [](Guest &guest) {
    for (uint64_t lock = 0; lock < 100; ++lock)
      guest.machine(CHERI_MACHINE_HOLD_LOCK, integer(lock));
    for (uint64_t lock = 0; lock < 99; ++lock)
      guest.machine(CHERI_MACHINE_DROP_LOCK, integer(lock));
    guest.load({});
  }));
  EXPECT_TRUE(sandbox->superseded());
}

TEST_F(Faults, LeaveOrphansThatASearchFreesUnlessTheyAreNamed) {
  Word earlier{}, leaked{}, named{};
  run(*sandbox, [&](Guest &guest) { earlier = guest.malloc(8); });
  EXPECT_TRUE(faults(FaultKind::Tag, "", [&](Guest &guest) {
    for (int count = 0; count < 200; ++count)
      leaked = guest.malloc(8);
    named = guest.malloc(8);
    guest.storePointer(guest.global(), named);
    guest.load({});
  }));
  ASSERT_TRUE(sandbox->reclaim({}, {}));
  EXPECT_EQ(sandboxClass->counters().leaksReleased, 200U);
  EXPECT_TRUE(faults(FaultKind::Revoked, "after free", [&](Guest &g) { g.load(leaked); }));
  EXPECT_EQ(outcome(*sandbox, [&](Guest &g) { g.load(earlier), g.load(named); }), "no fault");
}

TEST_F(Faults, TheHostNeverSeesTheSandboxsRounding) {
  static constexpr uint32_t kUpward = 0x4000;
  static constexpr uint32_t kMasks = 0x1f80;
  const auto modes = [] { return __builtin_ia32_stmxcsr() & ~0x3fU; };
  EXPECT_TRUE(faults(FaultKind::Tag, "", [&](Guest &guest) {
    guest.machine(CHERI_MACHINE_SET_FLOAT_ENVIRONMENT, integer(kUpward));
    guest.gate([&](Thread &) { EXPECT_TRUE(fegetround() == FE_TONEAREST && modes() == kMasks); });
    EXPECT_TRUE(fegetround() == FE_UPWARD && modes() == (kUpward | kMasks));
    EXPECT_EQ(guest.machine(CHERI_MACHINE_GET_FLOAT_ENVIRONMENT).value & ~0x3fU, kUpward | kMasks);
    guest.load({});
  }));
  EXPECT_TRUE(fegetround() == FE_TONEAREST && modes() == kMasks);
}

TEST_F(Faults, TextFromASandboxStaysOnOneLine) {
  EXPECT_EQ(Fault(FaultKind::Abort, "a\n\x1b[2J").report(),
            "cheri-jni: ABORT fault: a\\x0a\\x1b[2J\n");
}

} // namespace cheri::test
