#include "cheri/per_thread.h"

#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

namespace cheri {
namespace {

struct Record {
  bool wasFoundAtExit = false;
};
using Records = PerThread<Record>;

void noteExit(Record *record) {
  record->wasFoundAtExit = Records::find() == record;
  Records::clear();
}

// So many threads at once are all but sure to want some of the same places.
TEST(PerThread, EachThreadFindsItsOwnAndLaterThreadsFindNone) {
  constexpr size_t kThreads = 400;
  for (int round = 0; round < 2; ++round) {
    std::vector<Record> records(kThreads);
    std::latch allSet(kThreads);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (Record &record : records)
      threads.emplace_back([&] {
        EXPECT_EQ(Records::find(), nullptr);
        Records::set<noteExit>(&record);
        allSet.arrive_and_wait();
        EXPECT_EQ(Records::find(), &record);
      });
    threads.clear();
    for (const Record &record : records)
      EXPECT_TRUE(record.wasFoundAtExit);
  }
}

} // namespace
} // namespace cheri
