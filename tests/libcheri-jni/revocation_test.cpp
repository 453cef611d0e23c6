#include <array>
#include <semaphore>
#include <thread>

#include "guest.h"

namespace cheri::test {

class Revocation : public Machine {
protected:
  Pointer delegate(Thread &thread) {
    return thread.delegateShared(memory, Access::ReadWrite, "direct buffer",
                                 std::make_unique<Counted>(released));
  }
  std::string unsealing(Pointer sealed, SealType type = kReference) {
    return outcome(*sandbox, [&](Guest &guest) {
      guest.gate([&](Thread &thread) {
        if (thread.unsealPrivate(sealed, type) == nullptr)
          static_cast<void>(thread.unsealShared(sealed, type));
      });
    });
  }

  alignas(8) std::array<std::byte, 16> memory{};
  std::binary_semaphore inside{0};
  std::binary_semaphore proceed{0};
};

TEST_F(Revocation, SealedCapabilitiesAreValidOnlyWithTheirTypeAndAddress) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer local = thread.sealPrivate(kReference, {});
  const Pointer other = thread.sealPrivate(kReference, {});
  const Pointer global = thread.sealShared(kReference, std::make_unique<Delegation>());
  for (const Pointer sealed : {local, global}) {
    EXPECT_EQ(unsealing(sealed), "no fault");
    EXPECT_TRUE(isFault(unsealing(sealed, kFieldId), FaultKind::Seal, "field ID"));
    EXPECT_TRUE(isFault(unsealing(sealed + 16), FaultKind::Seal, "altered"));
    EXPECT_TRUE(isFault(unsealing(Pointer({other.address(), sealed.word().tag})), FaultKind::Seal));
    EXPECT_TRUE(isFault(unsealing(Pointer(integer(sealed.address()))), FaultKind::Tag));
    EXPECT_TRUE(faults(FaultKind::Seal, "sealed", [&](Guest &g) { g.load(sealed.word()); }));
  }
  EXPECT_TRUE(isFault(unsealing(thread.allocate(8)), FaultKind::Seal, "heap block"));
  thread.revokePrivate(local);
  EXPECT_EQ(thread.sealPrivate(kReference, {}).word().tag, local.word().tag);
  EXPECT_TRUE(thread.revokeShared(global));
  EXPECT_FALSE(thread.revokeShared(global));
  for (const Pointer sealed : {local, global})
    EXPECT_TRUE(isFault(unsealing(sealed), FaultKind::Revoked));
}

TEST_F(Revocation, PrivateCapabilitiesEndWithTheirVisitAndOnlyMemoryServesOtherThreads) {
  Pointer array;
  Pointer reference;
  const Body store = [&](Guest &guest) { guest.store(array.word(), 1); };
  {
    const Visit visit(*sandbox);
    array = visit.thread().delegatePrivate(memory, Access::ReadWrite, "Java array");
    reference = visit.thread().sealPrivate(kReference, {});
    std::jthread([&] {
      run(*sandbox, [&](Guest &guest) { guest.store(array.word() + 1, 2); });
      EXPECT_EQ(memory[1], std::byte{2});
      EXPECT_TRUE(faults(FaultKind::Bounds, "pin of another thread",
                         [&](Guest &guest) { guest.load(array.word() + memory.size()); }));
      EXPECT_TRUE(faults(FaultKind::Permission, "thread that holds", [&](Guest &guest) {
        guest.machine(CHERI_MACHINE_SET_BOUNDS, array.word(), integer(1));
      }));
      EXPECT_TRUE(isFault(unsealing(reference), FaultKind::Revoked));
    }).join();
    visit.thread().suspendPrivate(array);
    EXPECT_TRUE(faults(FaultKind::Revoked, "unpinned", store));
    visit.thread().resumePrivate(array);
    EXPECT_EQ(memory[0], std::byte{0});
    run(*sandbox, store);
    EXPECT_EQ(memory[0], std::byte{1});
  }
  EXPECT_TRUE(faults(FaultKind::Revoked, "Java array", store));
  EXPECT_TRUE(isFault(unsealing(reference), FaultKind::Revoked));
}

TEST_F(Revocation, DelegatedMemoryHoldsNoTags) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer block = thread.allocate(8);
  for (const Pointer place :
       {delegate(thread), thread.delegatePrivate(memory, Access::ReadWrite, "")}) {
    thread.storeCapability(place, block);
    EXPECT_EQ(thread.loadCapability(place).address(), block.address());
    EXPECT_EQ(thread.loadCapability(place).word().tag, 0U);
    EXPECT_THROW(static_cast<void>(thread.lend(place, 8)), Fault);
  }
}

TEST_F(Revocation, AStaleTagKeepsNothingToPairWithTheNextUsesEnds) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  run(thread, [&](Guest &guest) {
    const Word derived = guest.machine(CHERI_MACHINE_SET_BOUNDS, guest.global(), integer(8));
    for (const Word delegation : {newReference(guest), delegate(thread).word(), derived}) {
      EXPECT_TRUE(thread.revokeShared(Pointer(delegation)));
      EXPECT_EQ(guest.descriptor(delegation).base, uint64_t{INT64_MAX});
      EXPECT_EQ(guest.descriptor(delegation).tagMask, 0U);
    }
  });
}

TEST_F(Revocation, ASweepReleasesOnlyWhatHasLeaked) {
  uint64_t handle = 0;
  Word block{};
  EXPECT_FALSE(sandbox->wantsSweep());
  run(*sandbox, [&](Guest &guest) {
    guest.storePointer(guest.global(), newReference(guest));
    guest.storePointer(guest.threadLocal() + 8, newReference(guest));
    guest.storePointer(block = guest.malloc(8), newReference(guest));
    newReference(guest, Lifetime::Permanent);
    handle = newReference(guest).value;
    guest.gate([&](Thread &thread) { thread.expose(integer(handle)); });
    const Word local = guest.pushLocal(8);
    guest.storePointer(local, newReference(guest));
    guest.popLocal(local);
    guest.storePointer(guest.global() + 8, newReference(guest));
    for (int byte = 8; byte < 16; ++byte)
      guest.store(guest.global() + byte, 0);
  });
  EXPECT_TRUE(sandbox->wantsSweep());
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(released, 2);
  EXPECT_FALSE(sandbox->wantsSweep());
  Word returned{};
  run(*sandbox, [&](Guest &guest) {
    guest.free(block);
    returned = guest.cast(handle);
  });
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_EQ(sandboxClass->counters().leaksReleased, 3U);
  EXPECT_EQ(unsealing(Pointer(returned)), "no fault");
  sandbox.reset();
  EXPECT_EQ(released, 7);
}

TEST_F(Revocation, MemoryIsLetGoOnlyWhenNoFrameCanHoldIt) {
  const Visit visit(*sandbox);
  EXPECT_TRUE(visit.thread().revokeShared(delegate(visit.thread())));
  EXPECT_EQ(released, 1);
  const Pointer buffer = delegate(visit.thread());
  std::jthread other([&] {
    EXPECT_TRUE(faults(FaultKind::Revoked, "direct buffer", [&](Guest &guest) {
      inside.release();
      proceed.acquire();
      guest.load(buffer.word());
    }));
  });
  inside.acquire();
  EXPECT_TRUE(visit.thread().revokeShared(buffer));
  EXPECT_FALSE(visit.thread().outside([&] { return sandbox->sweep(); }));
  EXPECT_EQ(released, 1);
  proceed.release();
  other.join();
  EXPECT_EQ(released, 2);
}

TEST_F(Revocation, ReleasingAPinWaitsOnlyForAThreadThatHasReadIt) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer unread = thread.delegatePrivate(memory, Access::Read, "Java array");
  Pointer read;
  std::atomic<bool> holdsBounds = false;
  std::jthread other([&] {
    EXPECT_TRUE(faults(FaultKind::Revoked, "", [&](Guest &guest) {
      inside.release();
      proceed.acquire();
      guest.load(read.word());
      holdsBounds = true;
      inside.release();
      while (guest.descriptor(read.word()).loadEnd != 0)
        std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      holdsBounds = false;
      guest.gate([](Thread &) {});
      guest.load(read.word());
    }));
  });
  inside.acquire();
  thread.revokePrivate(unread);
  read = thread.delegatePrivate(memory, Access::Read, "Java array");
  proceed.release();
  inside.acquire();
  thread.revokePrivate(read);
  EXPECT_FALSE(holdsBounds);
}

TEST_F(Revocation, ReleasingAPinDoesNotWaitForTheNextThreadInAReadersSeat) {
  const Visit visit(*sandbox);
  const Pointer pin = visit.thread().delegatePrivate(memory, Access::Read, "Java array");
  std::thread([&] { run(*sandbox, [&](Guest &guest) { guest.load(pin.word()); }); }).join();
  const std::jthread next([&] {
    run(*sandbox, [&](Guest &) {
      inside.release();
      proceed.acquire();
    });
  });
  inside.acquire();
  visit.thread().revokePrivate(pin);
  EXPECT_EQ(visit.thread().remaining(pin), 0);
  proceed.release();
}

TEST_F(Revocation, AThreadThatNeverCallsOutKeepsOnlyWhatItMayHaveRead) {
  std::vector<std::byte> large(1 << 20);
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const auto delegateLarge = [&] {
    return thread.delegateShared(large, Access::Read, "copy", std::make_unique<Counted>(released));
  };
  const auto revoke = [&](Pointer delegation) {
    EXPECT_TRUE(thread.revokeShared(delegation));
    thread.outside([&] { sandbox->sweep(); });
  };
  const Pointer earlier = delegateLarge();
  Word toRead{};
  std::jthread other([&] {
    run(*sandbox, [&](Guest &guest) {
      for (inside.release(), proceed.acquire(); toRead.value != 0; proceed.acquire()) {
        guest.load(toRead);
        inside.release();
      }
    });
  });
  const auto read = [&](Word pointer) {
    toRead = pointer;
    proceed.release();
    inside.acquire();
  };
  inside.acquire();
  revoke(delegateLarge());
  revoke(thread.sealShared(kReference, std::make_unique<Counted>(released)));
  EXPECT_EQ(released, 2);

  revoke(earlier);
  const Pointer direct = delegateLarge();
  read(direct.word());
  revoke(direct);
  const Pointer parent = delegateLarge();
  run(thread,
      [&](Guest &guest) { guest.machine(CHERI_MACHINE_SET_BOUNDS, parent.word(), integer(1)); });
  revoke(parent);
  EXPECT_EQ(released, 2);
  revoke(delegateLarge());
  EXPECT_EQ(released, 3);

  toRead = {};
  proceed.release();
  other.join();
  EXPECT_EQ(released, 6);
}

TEST_F(Revocation, WhatOnlyAComputingThreadMayHoldIsHollowedOnce) {
  struct Watched : Counted {
    Watched(std::atomic<int> &released, std::string &events) : Counted(released), events(events) {}
    void hollow(bool wasLeaked) noexcept override { events += wasLeaked ? "leaked " : "hollow "; }
    std::string &events;
  };
  std::string events;
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer earlier = thread.delegateShared(memory, Access::Read, "copy",
                                                std::make_unique<Watched>(released, events));
  const auto sweep = [&] { thread.outside([&] { sandbox->sweep(); }); };
  const auto wait = [&] {
    inside.release();
    proceed.acquire();
  };
  std::jthread other([&] {
    run(*sandbox, [&](Guest &guest) {
      wait();
      guest.gate([&](Thread &) { wait(); });
    });
  });
  inside.acquire();
  EXPECT_TRUE(thread.revokeShared(earlier));
  sweep();
  sweep();
  EXPECT_EQ(events, "hollow ");
  EXPECT_EQ(released, 0);

  const Pointer inService = thread.delegateShared(memory, Access::Read, "copy",
                                                  std::make_unique<Watched>(released, events));
  proceed.release();
  inside.acquire();
  EXPECT_TRUE(thread.revokeShared(inService));
  sweep();
  EXPECT_EQ(events, "hollow ");
  EXPECT_EQ(released, 1);
  proceed.release();
  other.join();
  EXPECT_EQ(released, 2);
}

TEST_F(Revocation, ASweepPausesAThreadThatComputesAndSeesWhatItHolds) {
  run(*sandbox, [&](Guest &guest) { newReference(guest); });
  std::atomic<bool> isOver = false;
  std::jthread other([&] {
    run(*sandbox, [&](Guest &guest) {
      const Pointer held(newReference(guest));
      inside.release();
      while (!isOver) {
      }
      guest.gate([&](Thread &t) { static_cast<void>(t.unsealShared(held, kReference)); });
    });
  });
  inside.acquire();
  EXPECT_TRUE(sandbox->sweep(std::chrono::seconds(30)));
  isOver = true;
}

TEST_F(Revocation, AnAddressInAnyOfManyDelegationsBecomesAHandle) {
  std::vector<std::byte> bytes(2000);
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  std::vector<Pointer> parts;
  for (size_t offset = 0; offset < bytes.size(); offset += 4) {
    parts.push_back(thread.delegateShared(std::span(bytes).subspan(offset, 2), Access::Read, "part",
                                          std::make_unique<Counted>(released)));
    if (offset % 12 == 0)
      thread.revokeShared(parts.back());
    if (offset % 40 == 0)
      thread.expose(integer(parts.back().address() + 3));
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    thread.expose(integer(parts[index].address() + 1));
    EXPECT_EQ(thread.remaining(thread.castHandle(parts[index].address())), index % 3 == 0 ? 0 : 2);
  }
}

TEST_F(Revocation, ASweepSeesWhatAWaitingThreadHolds) {
  run(*sandbox, [&](Guest &guest) { newReference(guest); });
  std::jthread other([&] {
    run(*sandbox, [&](Guest &guest) {
      const Pointer held(newReference(guest));
      guest.gate([&](Thread &thread) {
        thread.outside([&] {
          inside.release();
          proceed.acquire();
          run(*sandbox, [](Guest &) {});
        });
        static_cast<void>(thread.unsealShared(held, kReference));
      });
    });
  });
  inside.acquire();
  EXPECT_TRUE(sandbox->sweep());
  EXPECT_LE(released, 1);
  proceed.release();
}

TEST_F(Revocation, LeaksAreReleasedUnderSustainedLoad) {
  std::atomic<int> made = 0;
  std::array<std::jthread, 3> workers;
  for (std::jthread &worker : workers)
    worker = std::jthread([&](const std::stop_token &stop) {
      while (!stop.stop_requested())
        run(*sandbox, [&](Guest &guest) {
          const Pointer held(newReference(guest));
          ++made;
          std::this_thread::sleep_for(std::chrono::microseconds(100));
          guest.gate([&](Thread &t) { static_cast<void>(t.unsealShared(held, kReference)); });
        });
    });
  for (int round = 1; round <= 5; ++round) {
    while (made < 50 * round)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_TRUE(sandbox->sweep(std::chrono::seconds(30)));
  }
  workers = {};
  EXPECT_GE(released, 250 - 3);
}

TEST_F(Revocation, OneCallCanDelegateMoreOftenThanThereAreDescriptors) {
  const int rounds = kSanitized ? 20'000 : 1'100'000;
  EXPECT_TRUE(faults(FaultKind::Revoked, "", [&](Guest &guest) {
    Pointer first;
    guest.gate([&](Thread &thread) { thread.revokeShared(first = delegate(thread)); });
    guest.gate([&](Thread &thread) {
      for (int round = 1; round < rounds; ++round)
        thread.revokeShared(delegate(thread));
      for (int count = 0; count < 1000; ++count)
        delegate(thread);
    });
    guest.load(first.word());
  }));
  EXPECT_EQ(released, rounds);
  EXPECT_LT(sandbox->memoryCharged(), 1U << 20);
}

} // namespace cheri::test
