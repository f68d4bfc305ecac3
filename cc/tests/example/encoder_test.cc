#include "cc/core/example/encoder.h"

#include <gtest/gtest.h>

#include "cc/core/base/random.h"
#include "cc/core/example/schema.h"

namespace dataops::example {
namespace {

// A new encoder for each size takes its buffer through every degree of fullness.
TEST(EncoderTest, TheDecoderFindsWhatWasAdded) {
  const std::string long_key(40, 'k');
  const Schema schema({{"s", Kind::kBytes}, {"i", Kind::kInt64}, {long_key, Kind::kFloat}},
                      Dialect::kExampleBatch);
  Random random(0);
  for (size_t size = 0; size < 4200; ++size) {
    const std::string text(size, 't');
    std::vector<int64_t> integers(random.Below(20)), integers_found(integers.size());
    for (int64_t& value : integers) value = ~uint64_t{0} >> random.Below(64);
    std::vector<float> floats(random.Below(40), 0.5), floats_found(floats.size());

    Encoder encoder;
    encoder.AddString(EncodedKey("s"), text);
    encoder.AddInt64s(EncodedKey("i"), integers.data(), integers.size());
    encoder.AddFloats(EncodedKey(long_key), floats.data(), floats.size());
    std::string_view features[3];
    Defect defect;
    ASSERT_TRUE(schema.Locate(encoder.Finish(), {}, features, &defect));
    List lists[3];
    for (int c = 0; c < 3; ++c)
      ASSERT_TRUE(OpenList(features[c], schema.columns()[c].kind, schema.dialect(), &lists[c]));
    ASSERT_TRUE(
        ReadStrings(lists[0].bytes, 1, [&](size_t, auto found) { EXPECT_EQ(found, text); }));
    ASSERT_TRUE(ReadInt64s(lists[1], integers_found.data(), integers.size()));
    ASSERT_TRUE(ReadFloats(lists[2], floats_found.data(), floats.size()));
    EXPECT_EQ(integers_found, integers);
    EXPECT_EQ(floats_found, floats);
    EXPECT_EQ(encoder.Finish(), std::string_view("\x0a\0", 2));
  }
}

}  // namespace
}  // namespace dataops::example
