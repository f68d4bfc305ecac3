#include "cc/core/load/record_sizes.h"

#include <gtest/gtest.h>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

// Files this small are measured by their averages, and are never opened.
TEST(RecordSizesTest, InterleavedSlotsCountOnceEachTimeTheyAreNamed) {
  constexpr uint64_t kSlots = 1024;  // Of each file, whose records take 20, 40 and 60 bytes.
  std::vector<int64_t> rows;
  for (uint64_t file = 0; file < 3; ++file) {
    FileSummary summary;
    summary.slots = kSlots;
    summary.fingerprint.size = summary.stream_bytes = kSlots * 20 * (file + 1);
    for (const int64_t number : summary.ToRow()) rows.push_back(number);
  }
  const auto manifest = std::make_shared<Manifest>();
  ASSERT_TRUE(Manifest::Create({"a", "b", "c"}, rows.data(), rows.size(), manifest.get()).ok());
  Catalog catalog(nullptr, manifest, {});
  RecordSizes sizes(catalog);

  Random random(0);
  for (const size_t count : {0, 1, 700, 40'000}) {
    std::vector<uint64_t> next = {0, 0, kSlots - 3, kSlots, 3 * kSlots - 1}, slots;
    uint64_t expected = 0;
    while (slots.size() < count) {
      slots.push_back(next[random.Below(next.size())]++ % (3 * kSlots));
      expected += 20 * (slots.back() / kSlots + 1);
    }
    EXPECT_EQ(sizes.BytesOf(slots), expected);
  }
}

}  // namespace
}  // namespace dataops
