#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "guest.h"

namespace cheri::test {

using Heap = Machine;

TEST_F(Heap, BoundsAreExactForEverySize) {
  for (const int64_t size : {0, 1, 15, 16, 17, 255, 256, 4096, 32767, 32768, 1 << 20}) {
    Word block{};
    run(*sandbox, [&](Guest &guest) {
      block = guest.malloc(size);
      if (size != 0)
        guest.store(block + (size - 1), 1);
      EXPECT_EQ(guest.machine(CHERI_MACHINE_USABLE_SIZE, block).value, uint64_t(size));
      EXPECT_EQ(guest.cast(block.value + size).tag, block.tag);
    });
    EXPECT_EQ(block.value % 16, 0U);
    EXPECT_TRUE(faults(FaultKind::Bounds, "0 bytes past the end",
                       [&](Guest &guest) { guest.load(block + size); }));
    EXPECT_TRUE(faults(FaultKind::Bounds, "1 byte before the start",
                       [&](Guest &guest) { guest.store(block + -1, 0); }));
  }
}

TEST_F(Heap, AgreesWithAModelUnderRandomUse) {
  struct Block {
    Word pointer;
    uint64_t size;
    uint8_t fill;
  };
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::vector<Block> blocks(400);
  std::map<uint64_t, uint64_t> ends;
  const auto holds = [](Word pointer, uint64_t size, uint8_t fill) {
    const auto *bytes = reinterpret_cast<const uint8_t *>(pointer.value);
    return size == 0 || (bytes[0] == fill && std::memcmp(bytes, bytes + 1, size - 1) == 0);
  };
  run(*sandbox, [&](Guest &guest) {
    for (int step = 0; step < 30'000; ++step) {
      Block &block = blocks[random() % blocks.size()];
      const uint64_t size = random() % (uint64_t{2} << random() % 17);
      const uint64_t choice = random() % 4;
      ASSERT_TRUE(holds(block.pointer, block.size, block.fill));
      ends.erase(block.pointer.value);
      if (choice == 0) {
        block.pointer = guest.realloc(block.pointer, size);
        ASSERT_TRUE(holds(block.pointer, std::min(size, block.size), block.fill));
      } else {
        guest.free(block.pointer);
        const uint64_t alignment = choice == 1 ? uint64_t{1} << random() % 16 : 1;
        block.pointer = choice == 2 ? guest.machine(CHERI_MACHINE_ALLOCATE_ZEROED, integer(size))
                                    : guest.machine(CHERI_MACHINE_ALLOCATE_ALIGNED,
                                                    integer(alignment), integer(size));
        ASSERT_EQ(block.pointer.value % alignment, 0U);
        ASSERT_TRUE(choice != 2 || holds(block.pointer, size, 0));
        // Until a block has held a tag, loads do not read its shadow.
        if (size >= 8)
          guest.storePointer(block.pointer + (size - 8), {});
        for (uint64_t offset = 0; offset + 8 <= size; offset += 8 * (1 + size / 64))
          ASSERT_EQ(guest.loadPointer(block.pointer + offset).tag, 0U);
      }
      const auto [at, fresh] = ends.emplace(block.pointer.value, block.pointer.value + size);
      ASSERT_TRUE(fresh && block.pointer.value != 0);
      ASSERT_TRUE(at == ends.begin() || std::prev(at)->second < at->first);
      ASSERT_TRUE(std::next(at) == ends.end() || at->second < std::next(at)->first);
      ASSERT_EQ(guest.cast(block.pointer.value + size / 2).tag, block.pointer.tag);
      for (uint64_t offset = 0; offset + 8 <= size; offset += 8 * (1 + size / 32))
        guest.storePointer(block.pointer + offset, block.pointer);
      block.size = size;
      block.fill = step;
      std::memset(reinterpret_cast<void *>(block.pointer.value), block.fill, size);
    }
  });
}

TEST_F(Heap, ReallocMovesTagsAndRevokesTheOldBlock) {
  Word old{};
  run(*sandbox, [&](Guest &guest) {
    old = guest.malloc(24);
    guest.storePointer(old + 16, Guest::constant());
    EXPECT_EQ(guest.realloc(old, 30).tag, old.tag);
    EXPECT_EQ(guest.load(guest.loadPointer(guest.realloc(old, 100'000) + 16)), 'h');
  });
  EXPECT_TRUE(faults(FaultKind::Revoked, "use after free", [&](Guest &guest) { guest.load(old); }));
}

TEST_F(Heap, ABlocksFirstTagIsKeptHoweverItIsStored) {
  const Visit visit(*sandbox);
  Thread &thread = visit.thread();
  run(thread, [&](Guest &guest) {
    const Word byHost = guest.malloc(64);
    thread.storeCapability(Pointer(byHost), Pointer(Guest::constant()));
    const Word byChild = guest.malloc(64);
    guest.storePointer(guest.machine(CHERI_MACHINE_SET_BOUNDS, byChild, integer(8)),
                       Guest::constant());
    const Pointer mapping = thread.map(8192, Access::ReadWrite);
    guest.storePointer(mapping.word(), Guest::constant());
    EXPECT_TRUE(thread.protect(mapping, 8192, Access::Read));
    EXPECT_EQ(guest.realloc(byHost, UINT64_MAX).value, 0U);
    for (const Word holder : {guest.realloc(byHost, 60), byChild, mapping.word()})
      EXPECT_EQ(guest.load(guest.loadPointer(holder)), 'h');
  });
}

TEST_F(Heap, CopiesOverlappingTagsAsMemmoveDoes) {
  run(*sandbox, [&](Guest &guest) {
    const Word block = guest.malloc(1024);
    for (const int64_t shift : {8, -8, 200, -200}) {
      for (int64_t word = 0; word < 128; ++word)
        guest.storePointer(block + 8 * word, {0, static_cast<abi::Tag>(32 * word)});
      guest.context.copyTags(&guest.context, block.value + 256 + shift, block.value + 256, 8 * 41);
      for (int64_t word = 0; word < 128; ++word) {
        const int64_t source = word - shift / 8;
        ASSERT_EQ(guest.loadPointer(block + 8 * word).tag,
                  32 * (source >= 32 && source < 32 + 41 ? source : word));
      }
    }
  });
}

TEST_F(Heap, CopiesExactlyTheTagsOfEveryShortLength) {
  run(*sandbox, [&](Guest &guest) {
    const Word block = guest.malloc(1024);
    for (int64_t words = 1; words <= 40; ++words)
      for (const int64_t shift : {1, -1, 41})
        for (int64_t tagged = 0; tagged < words; ++tagged) {
          for (int64_t word = 0; word < 128; ++word)
            guest.storePointer(block + 8 * word, word >= 8 && word < 8 + words ? Word{} : block);
          guest.storePointer(block + 8 * (8 + tagged), Guest::constant());
          guest.context.copyTags(&guest.context, block.value + 8 * (8 + shift), block.value + 64,
                                 8 * words);
          const auto tagAt = [&](int64_t index) {
            return guest.loadPointer(block + 8 * (8 + shift + index)).tag;
          };
          for (int64_t index = 0; index < words; ++index)
            ASSERT_EQ(tagAt(index), index == tagged ? Guest::constant().tag : 0);
          ASSERT_EQ(tagAt(shift > 0 ? words : -1), block.tag);
        }
  });
}

TEST_F(Heap, APackedPointerKeepsItsTagAtTheEndOfEveryShortCopy) {
  run(*sandbox, [&](Guest &guest) {
    for (const Word pointer : {guest.malloc(8), Guest::function(), newReference(guest)})
      for (int64_t size = 8; size < 26; ++size)
        for (int64_t from = 0; from < 8; ++from)
          for (int64_t to = 64; to < 72; ++to) {
            const Word block = guest.malloc(128);
            std::memset(reinterpret_cast<void *>(block.value), 'x', 128);
            guest.storePointer(block + (from + size - 8), pointer);
            guest.context.copyTags(&guest.context, block.value + to, block.value + from, size);
            ASSERT_EQ(guest.loadPointer(block + (to + size - 8)).tag, pointer.tag);
            guest.free(block);
          }
  });
}

TEST_F(Heap, FreeClearsTheTagsOfItsBlockAndNoOthers) {
  run(*sandbox, [&](Guest &guest) {
    for (int64_t size = 8; size < 400; size += 4) {
      std::array blocks{guest.malloc(size), guest.malloc(size), guest.malloc(size)};
      for (const Word block : blocks)
        for (int64_t offset = 0; offset + 8 <= size; offset += 8)
          guest.storePointer(block + offset, block);
      guest.free(blocks[1]);
      const Word next = guest.malloc(size);
      ASSERT_EQ(next.value, blocks[1].value);
      guest.storePointer(next, {});
      for (int64_t offset = 0; offset + 8 <= size; offset += 8) {
        ASSERT_EQ(guest.loadPointer(next + offset).tag, 0U);
        ASSERT_EQ(guest.loadPointer(blocks[0] + offset).tag, blocks[0].tag);
        ASSERT_EQ(guest.loadPointer(blocks[2] + offset).tag, blocks[2].tag);
      }
    }
  });
}

TEST_F(Heap, PackedPointersKeepTheirTagsAtEveryOffset) {
  run(*sandbox, [&](Guest &guest) {
    const Word block = guest.malloc(1024);
    const std::array pointers{guest.malloc(8), Guest::function(), newReference(guest), block + 9};
    const std::array<int64_t, 4> places{1, 13, 150, 292};
    for (int64_t from = 320; from < 328; ++from)
      for (const int64_t distance : {-309, -12, -8, -3, 1, 5, 8, 20, 303}) {
        for (int64_t word = 0; word < 1024; word += 8)
          guest.storePointer(block + word, {});
        for (size_t index = 0; index < places.size(); ++index)
          guest.storePointer(block + (from + places[index]), pointers[index]);
        const Word to = block + (from + distance);
        guest.context.copyTags(&guest.context, to.value, block.value + from, 300);
        std::memmove(reinterpret_cast<void *>(to.value),
                     reinterpret_cast<void *>(block.value + from), 300);
        for (size_t index = 0; index < places.size(); ++index)
          ASSERT_EQ(guest.loadPointer(to + places[index]).tag, pointers[index].tag)
              << from << " moved by " << distance;
      }
  });
}

TEST_F(Heap, RefusesToFreeWhatIsNoBlock) {
  EXPECT_TRUE(faults(FaultKind::Revoked, "double free: the 40-byte heap block", [](Guest &guest) {
    const Word block = guest.malloc(40);
    guest.free(block);
    guest.free(block);
  }));
  EXPECT_TRUE(faults(FaultKind::Bounds, "not the start",
                     [](Guest &guest) { guest.free(guest.malloc(40) + 8); }));
  EXPECT_TRUE(faults(FaultKind::Permission, "global 'table'",
                     [](Guest &guest) { guest.free(guest.global()); }));
  EXPECT_TRUE(faults(FaultKind::Tag, "no tag",
                     [](Guest &guest) { guest.free(integer(guest.malloc(1).value)); }));
}

TEST_F(Heap, GivesNullPastTheQuotaAndRecovers) {
  sandbox = create({.memory = 8 << 20});
  std::vector<Word> blocks;
  run(*sandbox, [&](Guest &guest) {
    for (const uint64_t size : {UINT64_MAX, UINT64_MAX - 4095, uint64_t{8} << 20})
      EXPECT_EQ(guest.malloc(size).value, 0U);
    for (const uint64_t size : {100, 100'000}) {
      for (Word block{}; (block = guest.malloc(size)).value != 0;)
        blocks.push_back(block);
      EXPECT_GT(blocks.size() * size, 5U << 20);
      EXPECT_LE(blocks.size() * size, 8U << 20);
      EXPECT_EQ(guest.realloc(blocks[0], 1 << 20).value, 0U);
      for (; !blocks.empty(); blocks.pop_back())
        guest.free(blocks.back());
    }
    EXPECT_NE(guest.malloc(7 << 20).value, 0U);
  });
}

TEST_F(Heap, TenMillionPairsRunInConstantMemoryAndStalePointersStayRevoked) {
  uint64_t before = 0;
  EXPECT_TRUE(faults(FaultKind::Revoked, "use after free", [&](Guest &guest) {
    const Word onTheNativeStack = guest.malloc(32);
    const Word inMemory = guest.malloc(32);
    guest.storePointer(guest.global(), inMemory);
    guest.free(onTheNativeStack);
    guest.free(inMemory);
    for (int pair = 0; pair < (kSanitized ? 300'000 : 10'000'000); ++pair) {
      if (pair == 100'000)
        before = residentBytes();
      const Word block = guest.malloc(32);
      if (block.tag == onTheNativeStack.tag)
        FAIL() << "a descriptor was used again while a frame held its tag";
      guest.free(block);
    }
    EXPECT_TRUE(kSanitized || residentBytes() < before + (256 << 10));
    guest.malloc(32);
    guest.malloc(32);
    EXPECT_NE(guest.loadPointer(guest.global()).tag, inMemory.tag);
    guest.load(guest.loadPointer(guest.global()));
  }));
}

TEST_F(Heap, SweepsLessOftenAsItGrows) {
  const auto sweepsWith = [&](uint64_t liveBytes) {
    const uint64_t before = sandboxClass->counters().sweeps;
    run(*create(), [&](Guest &guest) {
      guest.storePointer(guest.malloc(liveBytes), Guest::constant());
      for (int pair = 0; pair < 400'000; ++pair)
        guest.free(guest.malloc(32));
    });
    return sandboxClass->counters().sweeps - before;
  };
  EXPECT_GT(sweepsWith(10 << 20), 6 * sweepsWith(100 << 20));
}

TEST_F(Heap, MemoryThatHoldsNoTagsDoesNotEnlargeTheQuarantine) {
  run(*sandbox, [](Guest &guest) {
    guest.malloc(500 << 20);
    const abi::Tag first = guest.malloc(32).tag;
    for (int pair = 0; pair < 200'000; ++pair) {
      const Word block = guest.malloc(32);
      ASSERT_LT(block.tag, first + 20'000 * abi::kTagStride);
      guest.free(block);
    }
  });
}

/// Allocates a list of 16 MiB, and frees it.
static void swellAndShrink(Guest &guest) {
  Word list{};
  for (int count = 0; count < 16 << 10; ++count) {
    const Word node = guest.malloc(1000);
    guest.storePointer(node, list);
    list = node;
  }
  while (list.value != 0)
    guest.free(std::exchange(list, guest.loadPointer(list)));
}

TEST_F(Heap, GivesBackFreedPagesAndTheirShadow) {
  if (kSanitized)
    GTEST_SKIP();
  const uint64_t before = residentBytes();
  run(*sandbox, swellAndShrink);
  EXPECT_LT(residentBytes(), before + (5 << 20));
}

TEST_F(Heap, KeepsPagesThatItHasHadToTakeAgain) {
  const auto pageFaults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  run(*sandbox, swellAndShrink);
  run(*sandbox, swellAndShrink);
  const long before = pageFaults();
  run(*sandbox, swellAndShrink);
  EXPECT_LT(pageFaults() - before, 1000);
}

TEST_F(Heap, CastsFindEveryKindOfLiveObject) {
  run(*sandbox, [](Guest &guest) {
    const Word outer = guest.pushLocal(100);
    const Word inner = guest.pushLocal(8);
    for (const Word object : {outer + 99, inner, guest.global() + 64, guest.threadLocal() + 3,
                              Guest::constant() + 2, Guest::function(), guest.malloc(9) + 4})
      EXPECT_EQ(guest.cast(object.value).tag, object.tag);
    guest.popLocal(inner);
    for (const uint64_t nothing :
         {inner.value, uint64_t{5}, reinterpret_cast<uint64_t>(&guest), guest.global().value + 100})
      EXPECT_EQ(guest.cast(nothing).tag, 0U);
  });
}

TEST_F(Heap, AnExposedBlocksAddressIsNotSoonUsedAgain) {
  for (const uint64_t size : {48, 100'000})
    EXPECT_TRUE(faults(FaultKind::Revoked, "use after free", [&](Guest &guest) {
      const uint64_t handle = guest.malloc(size).value;
      guest.gate([&](Thread &thread) { thread.expose(integer(handle)); });
      guest.free(guest.cast(handle));
      for (int count = 0; count < 1000; ++count)
        ASSERT_NE(guest.malloc(size).value, handle);
      guest.load(guest.cast(handle));
    }));
}

} // namespace cheri::test
