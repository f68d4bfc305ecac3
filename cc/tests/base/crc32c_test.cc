#include "cc/core/base/crc32c.h"

#include <gtest/gtest.h>

#include <string>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

std::string RandomBytes(size_t size) {
  Random random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = random.Next();
  return bytes;
}

TEST(Crc32cTest, GivesTheStandardCheckValue) { EXPECT_EQ(Crc32c("123456789", 9), 0xe3069283); }

TEST(Crc32cTest, EveryImplementationAgreesAtEveryLengthAndAlignment) {
  const std::string bytes = RandomBytes(70'000);
  for (size_t size = 0; size < bytes.size() - 8; size += 1 + size / 1500 * 131) {
    const char* const data = bytes.data() + size % 8;
    ASSERT_EQ(ExtendCrc32c(size, data, size), ExtendCrc32cPortably(size, data, size)) << size;
  }
}

TEST(Crc32cTest, RangesAgreeWithDirectSums) {
  const std::string bytes = RandomBytes(50'000);
  Random random(0);
  RangeCrc32c ranges;
  for (int i = 0; i < 300; ++i) {
    const size_t end = random.Below(bytes.size() + 1), begin = random.Below(end + 1);
    ASSERT_EQ(ranges.Of(bytes.data(), begin, end), Crc32c(bytes.data() + begin, end - begin));
  }
}

}  // namespace

}  // namespace dataops
