#include "merge.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace cheri::process {
namespace {

TEST(Merge, OnlyTheMarkedBytesAreStoredOnAnyProcessor) {
  constexpr size_t kMargin = 64;
  for (size_t size = 0; size < 300; ++size) {
    std::mt19937 random(size);
    const std::vector from(size, std::byte{1});
    std::vector<std::byte> mask(maskSize(size));
    for (std::byte &bits : mask)
      bits = static_cast<std::byte>(random() % 2 == 0 ? UINT8_MAX : random());
    std::vector<std::byte> expected(size + kMargin);
    for (size_t index = 0; index < size; ++index)
      expected[index] = mask[index / 8] >> index % 8 & std::byte{1};
    for (const auto copy : {copyMarked, copyMarkedByBytes}) {
      std::vector<std::byte> to(size + kMargin);
      copy(from, mask, std::span(to).first(size));
      EXPECT_EQ(to, expected) << size;
    }
  }
}

} // namespace
} // namespace cheri::process
