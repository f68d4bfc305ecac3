#include "cc/core/example/varints.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/tests/example/example_writer.h"

namespace dataops::example {
namespace {

class VarintsTest : public testing::TestWithParam<decltype(&DecodeVarints)> {
 protected:
  // Both buffers have their exact size, so that the sanitizer sees any step beyond them.
  bool Decode(const std::string& text, size_t count) {
    const std::vector<char> bytes(text.begin(), text.end());
    values_ = std::vector<int64_t>(count);
    return GetParam()({bytes.data(), bytes.data() + bytes.size()}, values_.data(), count);
  }

  std::vector<int64_t> values_;
};

TEST_P(VarintsTest, DecodesEveryMixOfLengths) {
  Random random(1);
  for (const int max_bits : {7, 14, 21, 28, 29, 35, 64}) {
    for (size_t count = 0; count < 150; ++count) {
      std::vector<int64_t> expected(count);
      for (int64_t& value : expected) value = random.Next() >> (63 - random.Below(max_bits));
      const std::string bytes = Varints(expected);
      ASSERT_EQ(CountVarints(Cursor::Over(bytes)), count);
      ASSERT_TRUE(Decode(bytes, count));
      ASSERT_EQ(values_, expected);
    }
  }
}

TEST_P(VarintsTest, DecodesALongValueAtEveryPlace) {
  for (size_t at = 0; at < 100; ++at) {
    std::vector<int64_t> expected(100, 20'000);
    expected[at] = -1;
    ASSERT_TRUE(Decode(Varints(expected), expected.size()));
    ASSERT_EQ(values_, expected);
  }
}

TEST_P(VarintsTest, RefusesEveryWrongCount) {
  const std::string bytes = Varints(std::vector<int64_t>(100, 300));
  for (size_t count = 0; count < 200; ++count) EXPECT_EQ(Decode(bytes, count), count == 100);
}

TEST_P(VarintsTest, RefusesElevenBytesAndAnUnfinishedValue) {
  for (size_t before = 0; before < 70; ++before) {
    const std::string start(before, '\1');
    EXPECT_FALSE(Decode(start + std::string(10, '\x80') + std::string(40, '\1'), before + 40));
    EXPECT_FALSE(Decode(start + '\x80', before));
    EXPECT_FALSE(Decode(start + '\x80', before + 1));
  }
}

TEST(CountVarintsTest, CountsBeyondWhatAByteHolds) {
  EXPECT_EQ(CountVarints(Cursor::Over(std::string(70'000, '\1'))), 70'000u);
}

INSTANTIATE_TEST_SUITE_P(Chosen, VarintsTest, testing::Values(&DecodeVarints));
INSTANTIATE_TEST_SUITE_P(Portable, VarintsTest, testing::Values(&DecodeVarintsPortably));

}  // namespace
}  // namespace dataops::example
