#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

#include "cheri/lent_files.h"
#include "guest.h"

namespace cheri::test {

using Scopes = Machine;

TEST_F(Scopes, AResetLeavesNothingForTheNextCall) {
  Word kept{};
  run(*sandbox, [&](Guest &guest) {
    guest.store(kept = guest.malloc(100), 42);
    guest.storePointer(guest.global(), newReference(guest));
  });
  sandbox->snapshot();
  const uint64_t charged = sandbox->memoryCharged();
  std::vector<uint64_t> addresses;
  const Body call = [&](Guest &guest) {
    EXPECT_EQ(guest.load(kept), 42);
    EXPECT_EQ(guest.load(guest.threadLocal()), 7);
    EXPECT_EQ(guest.load(guest.threadLocal() + 1), 1);
    EXPECT_EQ(guest.loadPointer(guest.global() + 8).tag, 0U);
    const Pointer reference(guest.loadPointer(guest.global()));
    guest.gate([&](Thread &t) { static_cast<void>(t.unsealShared(reference, kReference)); });
    for (const uint64_t size : {16, 100, 3'000'000}) {
      const Word block = guest.malloc(size);
      guest.storePointer(block, {});
      const Word last = guest.loadPointer(block + (size / 8 * 8 - 8));
      EXPECT_TRUE(last.value == 0 && last.tag == 0);
      guest.storePointer(block + (size / 8 * 8 - 8), kept);
      addresses.push_back(block.value);
    }
    guest.store(guest.threadLocal(), 0);
    guest.storePointer(guest.global(), {});
    guest.storePointer(guest.global() + 8, newReference(guest));
    guest.store(kept, 0);
    guest.free(kept);
    for (int pair = 0; pair < 20'000; ++pair)
      guest.free(guest.malloc(100));
  };
  for (int round = 1; round <= 3; ++round) {
    std::jthread([&] { run(*sandbox, call); }).join();
    EXPECT_TRUE(sandbox->sweep());
    ASSERT_TRUE(sandbox->reset());
    EXPECT_EQ(released, round);
    EXPECT_EQ(addresses.back(), addresses[2]);
    EXPECT_LT(sandbox->memoryCharged(), charged + 1024);
  }
}

TEST_F(Scopes, AResetTakesTheBlocksThatItRevivesOutOfQuarantine) {
  Word kept{};
  run(*sandbox, [&](Guest &guest) { guest.storePointer(guest.global(), kept = guest.malloc(8)); });
  sandbox->snapshot();
  run(*sandbox, [&](Guest &guest) { guest.free(kept); });
  ASSERT_TRUE(sandbox->reset());
  ASSERT_TRUE(sandbox->sweep());
  run(*sandbox, [&](Guest &guest) { EXPECT_EQ(guest.loadPointer(guest.global()).tag, kept.tag); });
}

TEST_F(Scopes, AResetIsRefusedAfterWhatItCannotUndo) {
  Word reference{};
  const auto resetsAfter = [&](const std::function<void(Thread &)> &action) {
    sandbox = create();
    run(*sandbox, [&](Guest &guest) { reference = newReference(guest); });
    sandbox->snapshot();
    run(*sandbox, [&](Guest &guest) { guest.gate(action); });
    return sandbox->reset();
  };
  EXPECT_TRUE(resetsAfter([](Thread &t) { t.expose(integer(1234567890123)); }));
  EXPECT_FALSE(resetsAfter([](Thread &t) { t.expose(t.allocate(1).word()); }));
  EXPECT_FALSE(resetsAfter([](Thread &t) { static_cast<void>(t.lend(t.allocate(1), 1)); }));
  EXPECT_FALSE(resetsAfter([](Thread &t) { static_cast<void>(t.map(1, Access::Read)); }));
  EXPECT_FALSE(resetsAfter([&](Thread &t) { t.revokeShared(Pointer(reference)); }));
  EXPECT_FALSE(
      resetsAfter([&](Thread &) { std::jthread([&] { run(*sandbox, [](Guest &) {}); }).join(); }));
}

TEST_F(Scopes, AHandleFromAnEarlierSandboxFaults) {
  uint64_t handle = 0;
  run(*sandbox, [&](Guest &guest) { handle = guest.malloc(8).value; });
  for (int count = 0; count < (kSanitized ? 0 : 100); ++count) {
    sandbox.reset();
    sandbox = create();
    EXPECT_TRUE(faults(FaultKind::Revoked, "earlier sandbox", [&](Guest &guest) {
      guest.malloc(8);
      guest.load(guest.cast(handle));
    }));
  }
}

TEST_F(Scopes, ALoanOutlivesItsSandbox) {
  Loan loan{};
  run(*sandbox, [&](Guest &guest) {
    const Word block = guest.malloc(8);
    guest.store(block, 9);
    newReference(guest);
    guest.gate([&](Thread &thread) {
      loan = thread.lend(Pointer(block), 8);
      EXPECT_EQ(thread.lend(Pointer(Guest::constant()), 5).access, Access::Read);
    });
  });
  sandbox.reset();
  EXPECT_EQ(released, 1);
  EXPECT_EQ(loan.access, Access::ReadWrite);
  EXPECT_EQ(loan.bytes[0], std::byte{9});
}

TEST_F(Scopes, ALoanOfAFileThatShrinksKeepsWhatWasSaved) {
  const int file = memfd_create("lent", 0);
  ASSERT_EQ(write(file, "x", 1), 1);
  Loan loan{};
  {
    const Visit visit(*sandbox);
    loan = visit.thread().lend(visit.thread().map(1, Access::Read, {{file, 0, true}}), 1);
  }
  const volatile std::byte &first = loan.bytes[0];
  EXPECT_EQ(std::byte{first}, std::byte{'x'});
  ASSERT_TRUE(saveLentBytes(file, 0));
  ASSERT_EQ(ftruncate(file, 0), 0);
  EXPECT_EQ(std::byte{first}, std::byte{'x'});
  close(file);
}

TEST_F(Scopes, AFileIsNotCutWhereLentBytesWouldSilentlyTurnToZeroes) {
  const int file = memfd_create("lent", 0);
  ASSERT_EQ(pwrite(file, "ab\0\0e", 5, 4096), 5);
  const Visit visit(*sandbox);
  const Pointer start = visit.thread().map(5, Access::Read, {{file, 4096, true}});
  Loan loan = visit.thread().lend(start + 1, 3);
  EXPECT_FALSE(saveLentBytes(file, 4097));
  EXPECT_TRUE(saveLentBytes(file, 4098));
  EXPECT_TRUE(saveLentBytes(file, 1));
  loan = {};
  EXPECT_TRUE(saveLentBytes(file, 4097));
  close(file);
}

TEST_F(Scopes, AMappingIsRevokedOnceAPageIsNoLongerItsFiles) {
  // A page of zeroes is not saved, and so is replaced in another way.
  for (const char first : {'x', '\0'}) {
    const int file = memfd_create("lent", 0);
    ASSERT_EQ(write(file, &first, 1), 1);
    const auto map = [&] {
      return Visit(*sandbox).thread().map(1, Access::ReadWrite, {{file, 0, true}});
    };
    Pointer start = map();
    const Body store = [&](Guest &guest) { guest.store(start.word(), 'y'); };
    const Loan loan = Visit(*sandbox).thread().lend(start, 1);
    ASSERT_TRUE(saveLentBytes(file, 0));
    ASSERT_EQ(ftruncate(file, 0), 0);
    EXPECT_EQ(*reinterpret_cast<const volatile char *>(loan.bytes.data()), first);
    ASSERT_EQ(ftruncate(file, 1), 0);
    EXPECT_TRUE(faults(FaultKind::Revoked, "map the file again", store));
    std::ignore = Visit(*sandbox).thread().protect(start, 1, Access::ReadWrite);
    EXPECT_TRUE(faults(FaultKind::Revoked, "map the file again", store));

    EXPECT_TRUE(Visit(*sandbox).thread().unmap(start, 1));
    start = map();
    run(*sandbox, store);
    char stored = 0;
    EXPECT_TRUE(pread(file, &stored, 1, 0) == 1 && stored == 'y');
    close(file);
  }
}

TEST_F(Scopes, ASandboxWithALocalAndAPointerNeedsFivePageTables) {
  if (kSanitized)
    GTEST_SKIP();
  const auto pageTables = [] {
    uint64_t kibibytes = 0;
    std::ifstream status("/proc/self/status");
    // Before Linux 4.15, page directories have a line of their own.
    for (std::string line; std::getline(status, line);)
      if (line.starts_with("VmPTE:") || line.starts_with("VmPMD:"))
        kibibytes += std::stoull(line.substr(line.find(':') + 1));
    return kibibytes / 4;
  };
  std::vector<std::shared_ptr<Sandbox>> all;
  std::vector<uint64_t> counts;
  while (counts.size() < 21) {
    const uint64_t before = pageTables();
    uint64_t data = 0;
    run(*all.emplace_back(create()), [&](Guest &guest) {
      const Word local = guest.pushLocal(64);
      guest.storePointer(local, guest.global());
      guest.popLocal(local);
      data = guest.global().value;
    });
    // One that starts above an earlier test's sandbox needs more.
    if (data % (uint64_t{2} << 30) < 2 * SandboxOptions{}.firstStack)
      counts.push_back(pageTables() - before);
  }
  // Now and then the process's own heap, or a higher level of tables, adds one.
  std::ranges::sort(counts);
  EXPECT_EQ(counts[counts.size() / 2], 5U);
}

TEST_F(Scopes, ReadingTheDescriptorsOfManyLocalReferencesTakesNoMemory) {
  const auto sealMany = [](Thread &thread) {
    std::vector<Word> onePerPage;
    for (int count = 0; count < 1 << 18; ++count)
      if (const Pointer sealed = thread.sealPrivate(kReference, {}); count % 128 == 0)
        onePerPage.push_back(sealed.word());
    return onePerPage;
  };
  // A cast reads the descriptor of the tag that its integer has, and does not fault.
  const auto expectFreeToRead = [&](const std::vector<Word> &references) {
    const uint64_t before = residentBytes();
    run(*sandbox, [&](Guest &guest) {
      for (const Word &reference : references)
        guest.context.lookUp(&guest.context, guest.global().value, reference.tag);
    });
    EXPECT_TRUE(kSanitized || residentBytes() < before + (1 << 20)) << residentBytes() - before;
  };
  for (const bool sealsInFirstSeat : {true, false}) {
    sandbox = create();
    const Visit first(*sandbox);
    std::vector<Word> references;
    if (sealsInFirstSeat)
      references = sealMany(first.thread());
    else
      std::jthread([&] { references = sealMany(Visit(*sandbox).thread()); }).join();
    expectFreeToRead(references);
    // The parts of the table on either side are still shared.
    run(*sandbox, [&](Guest &guest) {
      const Word local = guest.pushLocal(8);
      const Word block = guest.malloc(8);
      guest.store(local, 3);
      guest.store(block, 4);
      std::jthread([&] {
        expectFreeToRead(references);
        run(*sandbox, [&](Guest &other) { EXPECT_EQ(other.load(local) * other.load(block), 12); });
      }).join();
      guest.popLocal(local);
    });
  }
}

TEST_F(Scopes, TenThousandSandboxesAreSmall) {
  if (kSanitized)
    GTEST_SKIP();
  constexpr size_t kCount = 10'000;
  const uint64_t memoryBefore = residentBytes();
  const size_t mappingsBefore = mappingCount();
  std::vector<std::shared_ptr<Sandbox>> all(kCount);
  for (std::shared_ptr<Sandbox> &each : all)
    run(*(each = create()), [](Guest &guest) {
      const Word local = guest.pushLocal(64);
      guest.storePointer(local, guest.malloc(64));
      guest.storePointer(guest.loadPointer(local), guest.global());
      guest.popLocal(local);
    });
  RecordProperty("bytes", std::to_string((residentBytes() - memoryBefore) / kCount));
  EXPECT_LE((residentBytes() - memoryBefore) / kCount, 48U << 10);
  EXPECT_LE(mappingCount() - mappingsBefore, 3 * kCount + 10);
  EXPECT_EQ(sandboxClass->counters().liveSandboxes, kCount + 1);
  all.clear();
  EXPECT_LE(mappingCount(), mappingsBefore + 10);
  EXPECT_EQ(sandboxClass->counters().calls, kCount);
}

} // namespace cheri::test
