#include <gtest/gtest.h>

#include <numeric>

#include "cc/core/base/random.h"
#include "cc/core/index/index_format.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

std::vector<Extent> RandomExtents(size_t count, uint64_t longest) {
  Random random(count);
  std::vector<Extent> extents;
  for (uint64_t end = 0; extents.size() < count; end = extents.back().end) {
    extents.push_back({end, end + kFramingBytes + random.Below(longest), random.Below(400) == 0});
  }
  return extents;
}

std::string Encode(const std::vector<Extent>& extents) {
  IndexWriter writer;
  for (const Extent& extent : extents) writer.Add(extent.end, extent.damaged);
  return std::move(writer).Finish({1000, 7}, Compression::kGzip, 0);
}

Status Decode(const std::string& bytes, uint64_t memory_bytes, std::vector<Extent>* extents) {
  FakeFiles files;
  files.Put("index", bytes);
  std::shared_ptr<const Index> index;
  DATAOPS_RETURN_IF_ERROR(
      Index::Load([&](FileRef* file) { return files.Open("index", file); }, memory_bytes, &index));
  std::vector<uint64_t> slots(index->header().summary.slots);
  std::iota(slots.begin(), slots.end(), 0);
  extents->resize(slots.size());
  return index->Locate(slots.data(), slots.size(), extents->data());
}

class IndexTest : public testing::TestWithParam<uint64_t> {};

TEST_P(IndexTest, KeepsEveryExtentInUnderEightBytes) {
  for (const size_t count : {0, 1, 255, 256, 257, 1000}) {
    for (const uint64_t longest : {1ul, 100ul, 1ul << 20, 1ul << 37}) {
      const std::vector<Extent> written = RandomExtents(count, longest);
      const std::string bytes = Encode(written);
      EXPECT_LE(bytes.size(), 132 + 7 * count);
      std::vector<Extent> read;
      ASSERT_TRUE(Decode(bytes, GetParam(), &read).ok());
      ASSERT_EQ(read.size(), count);
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(std::tie(read[i].begin, read[i].end, read[i].damaged),
                  std::tie(written[i].begin, written[i].end, written[i].damaged));
      }
    }
  }
}

TEST_P(IndexTest, NoticesEveryCutAndFlip) {
  const std::string bytes = Encode(RandomExtents(300, 50));
  std::vector<Extent> read;
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1 << at % 8;
    ASSERT_FALSE(Decode(flipped, GetParam(), &read).ok()) << at;
    ASSERT_FALSE(Decode(bytes.substr(0, at), GetParam(), &read).ok()) << at;
  }
}

INSTANTIATE_TEST_SUITE_P(OnDiskAndInMemory, IndexTest, testing::Values(0, 1 << 20));

}  // namespace

}  // namespace dataops
