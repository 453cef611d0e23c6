#include <pthread.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <latch>
#include <random>
#include <semaphore>
#include <thread>
#include <vector>

#include "guest.h"

namespace cheri::test {

using namespace std::chrono_literals;

class Threads : public Machine {
protected:
  static void inParallel(int count, const std::function<void(int)> &work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int index = 0; index < count; ++index)
      threads.emplace_back(work, index);
  }

  /// Blocks in the gate until it is stopped.
  static void block(Guest &guest) {
    guest.gate([](Thread &thread) {
      while (thread.outside([] { return pause(); }) != 0)
        thread.checkStop();
    });
  }
};

/// ThreadSanitizer holds a signal back until the thread calls the C library.
constexpr bool kSignalsAreDelayed = __has_feature(thread_sanitizer);

TEST_F(Threads, ThreadLocalsFollowTheThreadAndStartAfreshForANewOne) {
  for (int generation = 0; generation < 3; ++generation) {
    std::barrier turn(4);
    inParallel(4, [&](int index) {
      for (int round = 0; round < 20; ++round) {
        turn.arrive_and_wait();
        run(*sandbox, [&](Guest &guest) {
          EXPECT_EQ(guest.load(guest.threadLocal()), round == 0 ? 7 : index);
          EXPECT_EQ(guest.load(guest.threadLocal() + 1), 1);
          EXPECT_EQ(guest.cast(guest.threadLocal().value).tag, guest.threadLocal().tag);
          guest.store(guest.threadLocal(), index);
        });
      }
    });
  }
}

// A thread that has come back this often has reserved its state.
constexpr int kManyCalls = 5000;

TEST_F(Threads, AReservedStatePassesToAnotherThreadAndBack) {
  std::atomic<const abi::Context *> first = nullptr;
  const auto callOften = [&] {
    for (int call = 0; call < kManyCalls; ++call)
      run(*sandbox, [&](Guest &guest) {
        const abi::Context *none = nullptr;
        first.compare_exchange_strong(none, &guest.context);
        EXPECT_EQ(first, &guest.context);
      });
  };
  callOften();
  std::thread(callOften).join();
  callOften();
  std::thread([&] { EXPECT_TRUE(sandbox->sweep()); }).join();
}

TEST_F(Threads, NoTwoShareAStateWhileReservationsAreRecalled) {
  std::atomic<int> running = 3;
  std::atomic<int> clashes = 0;
  const auto useAlone = [&](Guest &guest) {
    // Nothing else in this test uses the member.
    std::atomic_ref inUse(guest.context.callee.value);
    clashes += inUse.exchange(1) != 0 ? 1 : 0;
    guest.gate([](Thread &thread) { thread.outside([] {}); });
    inUse = 0;
  };
  inParallel(4, [&](int index) {
    if (index == 0) {
      while (running != 0) {
        sandbox->sweep(1ms);
        std::this_thread::sleep_for(1ms);
      }
      return;
    }
    for (int burst = 0; burst < (kSanitized ? 5 : 100); ++burst) {
      for (int call = 0; call < kManyCalls; ++call)
        run(*sandbox, useAlone);
      std::this_thread::sleep_for(100us);
    }
    --running;
  });
  EXPECT_EQ(clashes, 0);
}

TEST_F(Threads, RunAtOnceAndShareTheirLocals) {
  std::array<Word, 4> locals{};
  std::barrier together(4);
  inParallel(4, [&](int index) {
    run(*sandbox, [&](Guest &guest) {
      guest.store(locals[index] = guest.pushLocal(8), index);
      together.arrive_and_wait();
      const int next = (index + 1) % 4;
      EXPECT_EQ(guest.load(guest.cast(locals[next].value)), next);
      together.arrive_and_wait();
    });
  });
}

TEST_F(Threads, OneTooManyIsRefusedUntilAnotherLeaves) {
  sandbox = create({.otherStacks = uint64_t{1} << 30});
  const Body nothing = [](Guest &) {};
  run(*sandbox, [&](Guest &) {
    inParallel(1, [&](int) { EXPECT_THROW(run(*sandbox, nothing), Exhausted); });
  });
  inParallel(1, [&](int) { EXPECT_EQ(outcome(*sandbox, nothing), "no fault"); });
}

TEST_F(Threads, FreeEachOthersBlocksWhileSweepsRun) {
  std::array<std::atomic<uint64_t>, 64> mailboxes{};
  inParallel(4, [&](int index) {
    std::mt19937 random(index);
    run(*sandbox, [&](Guest &guest) {
      for (int step = 0; step < 30'000; ++step) {
        const Word block = guest.malloc(8 + random() % (8 << random() % 14));
        guest.storePointer(block, block);
        if (const uint64_t taken = mailboxes[random() % mailboxes.size()].exchange(block.value))
          guest.free(guest.loadPointer(guest.cast(taken)));
      }
    });
  });
  EXPECT_GT(sandboxClass->counters().sweeps, 0U);
  EXPECT_LT(sandbox->memoryCharged(), 64U << 20);
}

TEST_F(Threads, OnlyOneOfTwoRacingFreesSucceeds) {
  std::vector<Word> blocks(5000);
  run(*sandbox,
      [&](Guest &guest) { std::ranges::generate(blocks, [&] { return guest.malloc(8); }); });
  std::barrier together(2);
  std::atomic<size_t> refused = 0;
  inParallel(2, [&](int) {
    together.arrive_and_wait();
    for (const Word block : blocks)
      if (isFault(outcome(*sandbox, [&](Guest &guest) { guest.free(block); }), FaultKind::Revoked))
        ++refused;
  });
  EXPECT_EQ(refused, blocks.size());
}

TEST_F(Threads, RetiringEndsThoseThatSpinOrWait) {
  sandbox = create();
  std::latch entered(2);
  inParallel(3, [&](int index) {
    if (index == 0) {
      entered.wait();
      sandbox->retire("a reason");
      return;
    }
    EXPECT_TRUE(faults(FaultKind::Reset, "a reason", [&](Guest &guest) {
      entered.count_down();
      index == 1 && !kSignalsAreDelayed ? Guest::spin() : block(guest);
    }));
  });
}

TEST_F(Threads, ATimeoutStopsASpinOrAWaitAndOnlyThatCall) {
  sandbox = create({.timeout = 300ms});
  EXPECT_TRUE(faults(FaultKind::Timeout, "300 ms", block));
  if (!kSignalsAreDelayed) {
    try {
      run(*sandbox, [](Guest &) { Guest::spin(); });
    } catch (const Fault &fault) {
      EXPECT_EQ(fault.kind(), FaultKind::Timeout);
      EXPECT_EQ(fault.frames().size(), 1U);
    }
  }
  const Visit untimed(*sandbox, Visit::Timed::No);
  run(untimed.thread(), [](Guest &g) { g.gate([](Thread &) { EXPECT_EQ(usleep(400'000), 0); }); });
}

TEST_F(Threads, ATimeoutStopsALoopThatIsAlwaysInTheMachine) {
  sandbox = create({.timeout = 20ms});
  EXPECT_TRUE(faults(FaultKind::Timeout, "", [](Guest &guest) {
    // This loop is outside the class's code, where no signal unwinds.
    const uint64_t end = guest.pushLocal(1 << 16).value + (1 << 16);
    while (guest.cast(end).tag != 0)
      ;
  }));
}

TEST_F(Threads, EndlessReentryOnASmallStackIsAFault) {
  if (kSanitized)
    GTEST_SKIP();
  std::string deepest;
  const Body reenter = [&](Guest &guest) {
    guest.gate([&](Thread &) {
      if (std::string result = outcome(*sandbox, reenter); deepest.empty())
        deepest = std::move(result);
    });
  };
  std::function<void()> start = [&] { run(*sandbox, reenter); };
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 96 << 10);
  pthread_t thread{};
  const auto trampoline = [](void *function) -> void * {
    (*static_cast<std::function<void()> *>(function))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &small, trampoline, &start), 0);
  pthread_join(thread, nullptr);
  EXPECT_TRUE(isFault(deepest, FaultKind::StackOverflow));
}

TEST_F(Threads, ManyFaultsLeaveMemoryAndMappingsFlat) {
  const auto storm = [&](int each) {
    inParallel(8, [&](int) {
      for (int count = 0; count < each; ++count)
        ASSERT_TRUE(isFault(outcome(*create(), [](Guest &g) { g.load(g.malloc(8) + 8); }),
                            FaultKind::Bounds));
    });
  };
  storm(50);
  const uint64_t memoryBefore = residentBytes();
  const size_t mappingsBefore = mappingCount();
  storm(kSanitized ? 10 : 1000);
  EXPECT_EQ(sandboxClass->counters().liveSandboxes, 1U);
  EXPECT_TRUE(kSanitized || residentBytes() < memoryBefore + (1 << 20));
  EXPECT_TRUE(kSanitized || mappingCount() < mappingsBefore + 20);
}

using Retirement = Machine;

TEST_F(Retirement, AwaitsASystemCallThatCannotBeInterrupted) {
  std::binary_semaphore inside{0};
  std::atomic<bool> isWriting = true;
  const std::jthread writer([&] {
    const std::string result = outcome(*sandbox, [&](Guest &guest) {
      guest.gate([&](Thread &thread) {
        thread.outside([&] {
          inside.release();
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
          isWriting = false;
        });
      });
    });
    EXPECT_TRUE(isFault(result, FaultKind::Reset));
  });
  inside.acquire();
  sandbox->retire("a test");
  sandbox->awaitStops(std::chrono::minutes(1));
  EXPECT_FALSE(isWriting);
}

} // namespace cheri::test
