// Threads of one sandbox misuse each other's capabilities at random, stale and torn ones included.
#include <algorithm>
#include <array>
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "guest.h"

namespace cheri::test {

class Races : public Machine {
protected:
  /// The middle third of some host memory. The rest, and all of it after release, must stay zero.
  struct Buffer {
    std::array<std::byte, 96> bytes{};
  };

  struct Lease : Delegation {
    explicit Lease(Buffer &buffer) : buffer(buffer) {}
    ~Lease() override { std::fill_n(buffer.bytes.begin() + 32, 32, std::byte{}); }
    Buffer &buffer;
  };

  void misuse(Guest &guest, std::mt19937_64 &random, std::deque<Buffer> &buffers) {
    const size_t slot = random() % addresses.size();
    const Word old{addresses[slot], tags[slot]};
    const uint64_t size = random() % (uint64_t{16} << random() % 13);
    Word next = old;
    const auto service = [&](const auto &action) { guest.gate(std::cref(action)); };
    switch (random() % 10) {
    case 0:
      next = guest.malloc(size);
      break;
    case 1:
      guest.free(old);
      return;
    case 2:
      next = guest.realloc(old, size);
      break;
    case 3:
      next = guest.machine(CHERI_MACHINE_SET_BOUNDS, old, integer(size % 16));
      break;
    case 4:
      service([&](Thread &thread) {
        Buffer &buffer = buffers.emplace_back();
        next = thread
                   .delegateShared(std::span(buffer.bytes).subspan(32, 32), Access::ReadWrite,
                                   "buffer", std::make_unique<Lease>(buffer))
                   .word();
        thread.expose(next);
      });
      break;
    case 5:
      service([&](Thread &thread) {
        if (!thread.revokeShared(Pointer(old)) && !thread.unmap(Pointer(old), 4096))
          thread.expose(old);
      });
      return;
    case 6:
      service([&](Thread &thread) { next = thread.map(4096, Access::ReadWrite).word(); });
      break;
    case 7:
      next = guest.cast(old.value);
      break;
    case 8:
      for (int pair = 0; pair < 100; ++pair)
        guest.free(guest.malloc(size % 512));
      return;
    default:
      // The bounds stay in a register, as they would in a compiled loop, while others revoke them.
      guest.store(old, 1);
      std::this_thread::yield();
      *reinterpret_cast<volatile uint8_t *>(old.value) = 1;
      guest.store(old + static_cast<int64_t>(random() % 64 - 16), 1);
    }
    addresses[slot] = next.value;
    tags[slot] = next.tag;
  }

  std::array<std::atomic<uint64_t>, 8> addresses{};
  std::array<std::atomic<abi::Tag>, 8> tags{};
};

TEST_F(Races, NeverReachReleasedMemoryOrBreakTheHeap) {
  if (__has_feature(thread_sanitizer))
    GTEST_SKIP() << "the sandbox's own bytes race on purpose";
  std::array<std::deque<Buffer>, 3> buffers;
  {
    const std::jthread revoker([&](const std::stop_token &stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
        sandbox->sweep(std::chrono::milliseconds(1));
    });
    std::array<std::jthread, buffers.size()> threads;
    for (size_t index = 0; index < threads.size(); ++index)
      threads[index] = std::jthread([&, index] {
        std::mt19937_64 random(index);
        for (int step = 0; step < 15'000; ++step)
          EXPECT_FALSE(isFault(
              outcome(*sandbox, [&](Guest &guest) { misuse(guest, random, buffers[index]); }),
              FaultKind::Abort));
      });
  }

  std::vector<uint64_t> blocks(5000);
  run(*sandbox, [&](Guest &guest) {
    for (size_t index = 0; index < blocks.size(); ++index)
      blocks[index] = guest.malloc(index % 512).value;
  });
  std::ranges::sort(blocks);
  EXPECT_TRUE(blocks[0] != 0 && std::ranges::adjacent_find(blocks) == blocks.end());

  sandbox.reset();
  for (const std::deque<Buffer> &each : buffers)
    for (const Buffer &buffer : each)
      ASSERT_EQ(buffer.bytes, Buffer{}.bytes);
}

} // namespace cheri::test
