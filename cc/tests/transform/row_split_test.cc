#include "cc/core/transform/row_split.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

namespace dataops {
namespace {

TEST(RowsOfReplica, GivesEachItsShareInOrderUntilNoneIsLeft) {
  for (int64_t rows = 0; rows < 30; ++rows) {
    for (int64_t replicas = 1; replicas < 30; ++replicas) {
      const int64_t share = (rows + replicas - 1) / replicas;
      int64_t taken = 0;
      for (int64_t replica = 0; replica < replicas; ++replica) {
        const RowRange range = RowsOfReplica(rows, replicas, replica);
        ASSERT_EQ(range.begin, taken);
        ASSERT_EQ(range.size(), std::min(share, rows - taken));
        taken = range.end;
      }
      ASSERT_EQ(taken, rows);
    }
  }
}

TEST(RowsOfReplica, DoesNotOverflow) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(RowsOfReplica(4, kLargest, 3).size(), 1);
  EXPECT_EQ(RowsOfReplica(4, kLargest, kLargest - 1).size(), 0);
  EXPECT_EQ(RowsOfReplica(kLargest, 2, 1).end, kLargest);
  EXPECT_EQ(RowsOfReplica(kLargest, kLargest - 1, kLargest - 2).size(), 0);
}

TEST(RowSplits, MustCoverTheItemsInOrder) {
  const auto valid = [](std::vector<int32_t> splits) {
    return AreRowSplits(splits.data(), splits.size(), 3);
  };
  EXPECT_TRUE(valid({0, 2, 2, 3}));
  EXPECT_FALSE(valid({}));
  EXPECT_FALSE(valid({1, 3}));
  EXPECT_FALSE(valid({0, 2}));
  EXPECT_FALSE(valid({0, 4, 3}));
}

TEST(RowSplits, StartAtZeroOnceCut) {
  const int64_t splits[] = {0, 2, 2, 5, 6};
  std::vector<int64_t> part(3);
  const RowRange items = SliceRowSplits(splits, {1, 3}, part.data());
  EXPECT_EQ(part, (std::vector<int64_t>{0, 0, 3}));
  EXPECT_EQ(items.begin, 2);
  EXPECT_EQ(items.end, 5);
}

TEST(EntriesByRow, FindsEntriesInAnyOrder) {
  const int64_t indices[] = {3, 0, 0, 1, 2, 1, 0, 0};
  EntriesByRow entries;
  ASSERT_TRUE(entries.Reset(indices, 4, 2, 4).ok());
  const auto positions = [&](RowRange range) {
    std::vector<int64_t> found;
    for (const EntriesByRow::Entry& entry : entries.In(range)) found.push_back(entry.position);
    return found;
  };
  EXPECT_EQ(positions({0, 4}), (std::vector<int64_t>{1, 3, 2, 0}));
  EXPECT_EQ(positions({1, 3}), std::vector<int64_t>{2});
  EXPECT_TRUE(positions({1, 2}).empty());
  EXPECT_TRUE(positions({4, 4}).empty());
}

TEST(EntriesByRow, RefusesAnEntryOutsideTheRows) {
  for (const int64_t row : {-1, 4}) {
    EXPECT_EQ(EntriesByRow().Reset(&row, 1, 1, 4).code(), Code::kInvalidArgument);
  }
}

}  // namespace
}  // namespace dataops
