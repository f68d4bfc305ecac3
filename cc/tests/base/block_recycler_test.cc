#include "cc/core/base/block_recycler.h"

#include <gtest/gtest.h>

namespace dataops {
namespace {

constexpr size_t kLarge = 8 << 20;

TEST(BlockRecyclerTest, ReusesWhatFitsItsLimit) {
  BlockRecycler recycler;
  recycler.SetLimit(kLarge);
  BlockRef first = recycler.Allocate(kLarge), second = recycler.Allocate(kLarge);
  const char *kept = first->data(), *freed = second->data();
  first = nullptr;
  second = nullptr;
  EXPECT_EQ(Block(kLarge).data(), freed);  // It went to the shared pool.
  EXPECT_EQ(recycler.Allocate(kLarge)->data(), kept);
  recycler.SetLimit(0);
  EXPECT_EQ(Block(kLarge).data(), kept);
}

TEST(BlockRecyclerTest, ABlockOutlivesIt) {
  const BlockRef block = BlockRecycler().Allocate(kLarge);
  block->data()[kLarge - 1] = 7;
  EXPECT_GE(block->capacity(), kLarge);
}

}  // namespace
}  // namespace dataops
