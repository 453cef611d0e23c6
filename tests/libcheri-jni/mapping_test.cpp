#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <semaphore>
#include <set>
#include <thread>
#include <vector>

#include "guest.h"

namespace cheri::test {

using Mapping = Machine;

TEST_F(Mapping, MappingsNarrowLosePermissionsAndEnd) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer start = thread.map(3 * 4096, Access::ReadWrite);
  const auto storing = [&](int64_t offset) {
    return outcome(*sandbox, [&](Guest &guest) { guest.store(start.word() + offset, 1); });
  };
  EXPECT_EQ(storing(3 * 4096 - 1), "no fault");
  EXPECT_FALSE(thread.unmap(start + 1, 4096));
  EXPECT_FALSE(thread.unmap(start, 4 * 4096));
  EXPECT_FALSE(thread.unmap(thread.allocate(65536), 4096));
  EXPECT_TRUE(thread.unmap(start, 4096));
  EXPECT_TRUE(isFault(storing(0), FaultKind::Bounds, "mapping"));
  EXPECT_TRUE(thread.protect(start + 4096, 8192, Access::None));
  EXPECT_TRUE(isFault(storing(4096), FaultKind::Permission));
  EXPECT_TRUE(thread.unmap(start + 4096, 8192));
  EXPECT_TRUE(isFault(storing(4096), FaultKind::Revoked));
  EXPECT_TRUE(thread.map(uint64_t{2} << 30, Access::Read).isNull());
}

TEST_F(Mapping, ASharedFileBecomesWritableOnlyIfItWasOpenedSo) {
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(write(file, "a", 1), 1);
  const int readOnly = open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDONLY);
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer reader = thread.map(1, Access::Read, {{readOnly, 0, true}});
  const Pointer writer = thread.map(1, Access::None, {{file, 0, true}});
  close(readOnly);
  close(file);
  EXPECT_EQ(thread.load<char>(reader), 'a');
  EXPECT_FALSE(thread.protect(reader, 1, Access::ReadWrite));
  ASSERT_TRUE(thread.protect(writer, 1, Access::ReadWrite));
  thread.store(writer, 'b');
  EXPECT_EQ(thread.load<char>(reader), 'b');
}

constexpr uint64_t kTebibyte = uint64_t{1} << 40;

TEST_F(Mapping, ASharedFileMayBeLargerThanTheRegion) {
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(pwrite(file, "z", 1, kTebibyte - 1), 1);
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  EXPECT_TRUE(thread.map(kTebibyte, Access::Read, {{file, 0, false}}).isNull());
  const Pointer reader = thread.map(kTebibyte, Access::Read, {{file, 0, true}});
  const Pointer writer = thread.map(kTebibyte, Access::ReadWrite, {{file, 0, true}});
  close(file);
  EXPECT_EQ(thread.load<char>(reader + (kTebibyte - 1)), 'z');
  thread.storeCapability(writer + 8, reader);
  EXPECT_EQ(thread.load<uint64_t>(reader + 8), reader.address());
  EXPECT_EQ(thread.loadCapability(writer + 8).word().tag, reader.word().tag);
  EXPECT_EQ(thread.loadCapability(reader + 8).word().tag, 0U);
  const auto storing = [&](Pointer to) {
    return outcome(*sandbox, [&](Guest &guest) { guest.store(to.word(), 1); });
  };
  EXPECT_TRUE(isFault(storing(reader), FaultKind::Permission));
  EXPECT_TRUE(isFault(storing(writer + kTebibyte), FaultKind::Bounds, "mapping"));
  EXPECT_EQ(storing(thread.castHandle(writer.address() + 100)), "no fault");

  std::optional<Loan> loan = thread.lend(reader + 100, 1);
  EXPECT_TRUE(thread.unmap(reader, kTebibyte) && thread.unmap(writer, kTebibyte));
  EXPECT_TRUE(isFault(storing(writer), FaultKind::Revoked));
  EXPECT_TRUE(isFault(storing(thread.castHandle(reader.address())), FaultKind::Revoked));
  EXPECT_EQ(loan->bytes[0], std::byte{1});
  loan.reset();
  EXPECT_EQ(sandbox->unreturned().mappings, 0U);
}

TEST_F(Mapping, TheTagsOfALargeMappingCountTowardsTheQuota) {
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(ftruncate(file, kTebibyte), 0);
  sandbox = create({.memory = 8 << 20});
  const auto storeInParts = [&](uint64_t parts, bool isPointer) {
    const std::function<void(Thread &)> store = [&](Thread &thread) {
      const Pointer start = thread.map(kTebibyte, Access::ReadWrite, {{file, 0, true}});
      for (uint64_t part = 0; part < parts; ++part)
        thread.storeCapability(start + part * 8192, isPointer ? start : Pointer());
      EXPECT_TRUE(thread.unmap(start, kTebibyte));
    };
    return outcome(*sandbox, [&](Guest &guest) { guest.gate(store); });
  };
  EXPECT_EQ(storeInParts(2500, /*isPointer=*/false), "no fault");
  for (int round = 0; round < 3; ++round)
    EXPECT_EQ(storeInParts(1000, /*isPointer=*/true), "no fault");
  EXPECT_TRUE(isFault(storeInParts(2500, /*isPointer=*/true), FaultKind::Abort, "memory limit"));
  EXPECT_TRUE(sandbox->retired());
  sandbox = create({.memory = 8 << 20});
  EXPECT_EQ(storeInParts(1000, /*isPointer=*/true), "no fault");
  close(file);
}

TEST_F(Mapping, ALargeMappingHoldsNoTagsForAClassOfTheOldestFormat) {
  static abi::Class oldest = guestLayout();
  oldest.formatVersion = abi::kOldestFormatVersion;
  sandboxClass = SandboxClass::adopt(oldest);
  sandbox = create();
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(ftruncate(file, kTebibyte), 0);
  const Visit visit(*sandbox);
  const Pointer start = visit.thread().map(kTebibyte, Access::ReadWrite, {{file, 0, true}});
  close(file);
  run(visit.thread(),
      [&](Guest &guest) { EXPECT_EQ(guest.descriptor(start.word()).tagMask << 16, 0U); });
  visit.thread().storeCapability(start + 8192, start);
  EXPECT_EQ(visit.thread().loadCapability(start + 8192).word().tag, 0U);
}

TEST_F(Mapping, LargeMappingsAreLimitedAndTheirRoomComesBack) {
  if (__has_feature(thread_sanitizer))
    GTEST_SKIP() << "the sanitizer leaves less address space than the limit";
  const int file = memfd_create("mapped", 0);
  for (int round = 0; round < 4; ++round) {
    sandbox = create();
    const Visit visit(*sandbox);
    const auto map = [&] { return visit.thread().map(kTebibyte, Access::Read, {{file, 0, true}}); };
    std::vector<Pointer> all;
    for (Pointer next; !(next = map()).isNull();)
      all.push_back(next);
    EXPECT_EQ(errno, ENOMEM);
    ASSERT_EQ(all.size(), 8U);
    EXPECT_TRUE(visit.thread().unmap(all[3], kTebibyte));
    EXPECT_EQ(map().address(), all[3].address());
  }
  close(file);
}

TEST_F(Mapping, ALargeMappingSharesNoDescriptorWithABlock) {
  const int file = memfd_create("mapped", 0);
  const Visit visit(*sandbox);
  std::set<abi::Tag> ofMappings;
  std::set<abi::Tag> ofBlocks;
  for (int round = 0; round < 40; ++round) {
    const Pointer mapping = visit.thread().map(kTebibyte, Access::ReadWrite, {{file, 0, true}});
    ofMappings.insert(mapping.word().tag);
    ASSERT_TRUE(visit.thread().unmap(mapping, kTebibyte));
    run(visit.thread(), [&](Guest &guest) {
      for (int count = 0; count < 1000; ++count) {
        const Word block = guest.malloc(8);
        ofBlocks.insert(block.tag);
        guest.free(block);
      }
    });
  }
  close(file);
  EXPECT_GT(sandboxClass->counters().sweeps, 0U);
  EXPECT_EQ(ofMappings.size(), 16U);
  for (const abi::Tag tag : ofMappings)
    EXPECT_FALSE(ofBlocks.contains(tag));
}

TEST_F(Mapping, AStoreThatOutlastsALargeMappingTakesNoMemory) {
  const int file = memfd_create("mapped", 0);
  ASSERT_EQ(ftruncate(file, kTebibyte), 0);
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  const Pointer writable = thread.map(kTebibyte, Access::ReadWrite, {{file, 0, true}});
  std::binary_semaphore inside{0};
  std::binary_semaphore proceed{0};
  const std::jthread writer([&] {
    const std::function<void(Thread &)> storeLate = [&](Thread &other) {
      const std::span<std::byte> bytes = other.writable(writable, 1);
      inside.release();
      proceed.acquire();
      *static_cast<volatile std::byte *>(bytes.data()) = std::byte{1};
    };
    const std::string result = outcome(*sandbox, [&](Guest &guest) { guest.gate(storeLate); });
    EXPECT_TRUE(isFault(result, FaultKind::Bounds, "mapped file"));
  });
  inside.acquire();
  EXPECT_TRUE(thread.unmap(writable, kTebibyte));
  EXPECT_NE(thread.map(kTebibyte, Access::Read, {{file, 0, true}}).address(), writable.address());
  proceed.release();
  close(file);
}

TEST_F(Mapping, AHandleIntoALargeMappingIsStaleInTheNextSandbox) {
  const int file = memfd_create("mapped", 0);
  uint64_t handle = 0;
  {
    const Visit visit(*sandbox);
    const Pointer inside = visit.thread().map(kTebibyte, Access::Read, {{file, 0, true}}) + 100;
    visit.thread().expose(inside.word());
    handle = inside.address();
  }
  close(file);
  sandbox->supersede("a test");
  sandbox = create();
  const std::string result = outcome(*sandbox, [&](Guest &guest) {
    guest.gate([&](Thread &thread) { std::ignore = thread.castHandle(handle); });
  });
  EXPECT_TRUE(isFault(result, FaultKind::Revoked, "earlier sandbox"));
}

TEST_F(Mapping, MappedFilesAreLimitedAndLeaveNoMappingBehind) {
  const int file = memfd_create("mapped", 0);
  const size_t before = mappingCount();
  const Visit visit(*sandbox);
  std::vector<Pointer> all;
  for (Pointer next; !(next = visit.thread().map(1, Access::Read, {{file, 0, true}})).isNull();)
    all.push_back(next);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(all.size(), 2048U);
  for (const Pointer each : all)
    EXPECT_TRUE(visit.thread().unmap(each, 1));
  EXPECT_TRUE(kSanitized || mappingCount() <= before + 2) << mappingCount() - before;
  EXPECT_FALSE(visit.thread().map(1, Access::Read, {{file, 0, true}}).isNull());
  close(file);
}

TEST_F(Mapping, AFileThatShrinksIsAFaultInSandboxedAndInHostCode) {
  for (const bool inHost : {false, true}) {
    sandbox = create();
    const int file = memfd_create("mapped", 0);
    ASSERT_EQ(ftruncate(file, 8192), 0);
    Pointer start;
    EXPECT_TRUE(faults(FaultKind::Bounds, "mapped file", [&](Guest &guest) {
      guest.gate([&](Thread &t) { start = t.map(8192, Access::ReadWrite, {{file, 0, true}}); });
      guest.store(start.word() + 4096, 'x');
      char byte = 0;
      EXPECT_TRUE(pread(file, &byte, 1, 4096) == 1 && byte == 'x');
      EXPECT_EQ(ftruncate(file, 0), 0);
      if (inHost)
        guest.gate([&](Thread &thread) { byte = thread.load<char>(start + 4096); });
      else
        guest.load(start.word() + 4096);
    }));
    EXPECT_TRUE(sandbox->retired());
    close(file);
  }
}

TEST_F(Mapping, AFileThatShrinksUnderACopyOfTagsIsAFaultOfThatCall) {
  for (const uint64_t size : {12, 200}) {
    sandbox = create();
    const int file = memfd_create("mapped", 0);
    ASSERT_EQ(ftruncate(file, 4096), 0);
    Pointer start;
    EXPECT_TRUE(faults(FaultKind::Bounds, "mapped file", [&](Guest &guest) {
      guest.gate([&](Thread &t) { start = t.map(4096, Access::ReadWrite, {{file, 0, true}}); });
      const Word block = guest.malloc(256);
      guest.storePointer(start.word(), block);
      EXPECT_EQ(ftruncate(file, 0), 0);
      guest.context.copyTags(&guest.context, block.value + 1, start.address(), size);
    }));
    EXPECT_TRUE(sandbox->retired());
    close(file);
  }
}

TEST_F(Mapping, AFileThatShrinksRetiresTheSandboxEvenIfAnotherFaultEndsTheCall) {
  const int file = memfd_create("mapped", 0);
  EXPECT_TRUE(faults(FaultKind::Tag, "", [&](Guest &guest) {
    guest.gate([&](Thread &thread) {
      EXPECT_EQ(thread.load<char>(thread.map(4096, Access::Read, {{file, 0, true}})), 0);
      EXPECT_EQ(thread.load<char>(Pointer()), 0);
    });
  }));
  EXPECT_TRUE(sandbox->retired());
  close(file);
}

} // namespace cheri::test
