#include <gtest/gtest.h>

#include <numeric>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/format/framing.h"
#include "cc/core/index/index_format.h"
#include "cc/core/io/memory_file.h"
#include "cc/tests/scoped_limits.h"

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
  return std::move(writer).Finish({1 << 20, 7}, Compression::kGzip, 0);
}

std::shared_ptr<const Index> Loaded(const std::string& bytes) {
  const FileRef file = std::make_shared<MemoryFile>("index", std::make_shared<std::string>(bytes));
  const auto reopen = [file](FileRef* again) { return *again = file, Status(); };
  std::shared_ptr<const Index> index;
  return Index::Load(*file, reopen, &index).ok() ? index : nullptr;
}

Status Decode(const std::string& bytes, uint64_t memory_bytes, std::vector<Extent>* extents) {
  const ScopedLimits limits({0, memory_bytes, 0});
  const std::shared_ptr<const Index> index = Loaded(bytes);
  if (!index) return InvalidIndex();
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

INSTANTIATE_TEST_SUITE_P(OnDiskAndInMemory, IndexTest, testing::Values(16, 1 << 26));

constexpr uint64_t kPieceSlots = Index::kPiecePages * IndexWriter::kPageSlots;

// An index of 20 pieces, of which a little more than 8 fit in memory.
class PiecesTest : public testing::Test {
 protected:
  // The bytes that it takes to locate `count` slots from the start of `piece`.
  uint64_t CostOf(uint64_t piece, size_t count = 100) {
    std::vector<uint64_t> slots(count);
    std::iota(slots.begin(), slots.end(), piece * kPieceSlots);
    std::vector<Extent> found(count);
    const uint64_t before = TotalOf(Stat::kBytesRead);
    EXPECT_TRUE(index_->Locate(slots.data(), count, found.data()).ok());
    for (size_t i = 0; i < count; ++i) EXPECT_EQ(found[i].end, extents_[slots[i]].end);
    return TotalOf(Stat::kBytesRead) - before;
  }

  const std::vector<Extent> extents_ = RandomExtents(20 * kPieceSlots, 50);
  const std::shared_ptr<const Index> index_ = Loaded(Encode(extents_));
  const uint64_t piece_bytes_ = index_->page_bytes() / 20;
  const ScopedLimits limits_{{0, 8 * (8 * piece_bytes_ + piece_bytes_ / 2), 0}};
};

TEST_F(PiecesTest, TheLeastRecentlyUsedAreEvicted) {
  EXPECT_NEAR(CostOf(0), piece_bytes_, piece_bytes_ / 100);
  for (uint64_t piece = 1; piece < 20; ++piece) {
    EXPECT_GT(CostOf(piece), 0u);
    EXPECT_EQ(CostOf(0), 0u);
  }
  for (uint64_t piece = 15; piece < 20; ++piece) EXPECT_EQ(CostOf(piece), 0u);
  EXPECT_GT(CostOf(1), 0u);
}

TEST_F(PiecesTest, ScatteredSlotsBeyondTheBudgetCostAboutAPageEach) {
  uint64_t bytes = 0;
  for (uint64_t i = 0; i < 2000; ++i) bytes += CostOf(i % 20, 1);
  EXPECT_LT(bytes, 8 * piece_bytes_ + 2000 * 2 * piece_bytes_ / Index::kPiecePages);
}

TEST_F(PiecesTest, PrefetchedPiecesStayWhileTheirLoadIsHeld) {
  std::vector<uint64_t> slots;
  for (uint64_t piece = 0; piece < 20; ++piece) slots.push_back(piece * kPieceSlots);
  std::vector<OperationRef> loads;
  index_->Prefetch(slots.data(), slots.size(), &loads);
  ASSERT_EQ(loads.size(), 1u);
  ASSERT_TRUE(loads[0]->Block().ok());
  for (uint64_t piece = 0; piece < 20; ++piece) EXPECT_EQ(CostOf(piece), 0u);
}

}  // namespace

}  // namespace dataops
