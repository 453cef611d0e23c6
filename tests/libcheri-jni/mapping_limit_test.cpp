// What happens once sandboxes have used their share of the process's mappings.
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <semaphore>
#include <thread>

#include "guest.h"

namespace cheri::test {

class MappingLimit : public Machine {
protected:
  void SetUp() override {
    std::ifstream("/proc/sys/vm/max_map_count") >> systemLimit;
    if (kSanitized || systemLimit > 2'000'000)
      GTEST_SKIP() << "the share is too large to use up";
  }
  ~MappingLimit() override { close(file); }

  /// Other sandboxes map a file until fewer mappings are left than that takes.
  void useUpTheShare() {
    while (true) {
      try {
        crowd.push_back(create());
      } catch (const Exhausted &) {
        return;
      }
      const Visit visit(*crowd.back());
      while (!visit.thread().map(1, Access::ReadWrite, {{file, 0, true}}).isNull()) {
      }
    }
  }

  /// Why a second thread cannot enter, or nothing if it can.
  std::string enterBesideThisThread() {
    const Visit visit(*sandbox);
    std::string refusal;
    std::jthread([&] {
      try {
        const Visit second(*sandbox);
      } catch (const Exhausted &error) {
        refusal = error.what();
      }
    }).join();
    return refusal;
  }

  uint64_t systemLimit = 0;
  const int file = memfd_create("mapped", 0);
  std::vector<std::shared_ptr<Sandbox>> crowd;
};

TEST_F(MappingLimit, RefusesSandboxesThreadsAndFilesUntilSomeAreDropped) {
  const auto mapsFile = [&] {
    return !Visit(*sandbox).thread().map(1, Access::Read, {{file, 0, true}}).isNull();
  };
  const size_t before = mappingCount();
  useUpTheShare();
  EXPECT_LE(mappingCount() - before, systemLimit / 4 * 3);
  EXPECT_THROW(std::ignore = create(), Exhausted);
  EXPECT_NE(enterBesideThisThread().find("vm.max_map_count"), std::string::npos);
  EXPECT_FALSE(mapsFile());
  EXPECT_EQ(outcome(*sandbox, [](Guest &guest) { guest.store(guest.malloc(1 << 20), 1); }),
            "no fault");

  crowd.clear();
  EXPECT_NO_THROW(std::ignore = create());
  EXPECT_EQ(enterBesideThisThread(), "");
  EXPECT_TRUE(mapsFile());
}

TEST_F(MappingLimit, AThreadStillReadsAnothersPinAndItsReleaseStillWaits) {
  ASSERT_EQ(enterBesideThisThread(), "");
  std::array<std::byte, 1> array{std::byte{7}};
  const Visit visit(*sandbox);
  const Pointer pin = visit.thread().delegatePrivate(array, Access::Read, "Java array");
  useUpTheShare();
  std::binary_semaphore hasRead{0};
  std::atomic<bool> holdsBounds = false;
  std::jthread reader([&] {
    run(*sandbox, [&](Guest &guest) {
      EXPECT_EQ(guest.load(pin.word()), 7);
      holdsBounds = true;
      hasRead.release();
      while (guest.descriptor(pin.word()).loadEnd != 0)
        std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      holdsBounds = false;
    });
  });
  hasRead.acquire();
  visit.thread().revokePrivate(pin);
  EXPECT_FALSE(holdsBounds);
}

} // namespace cheri::test
