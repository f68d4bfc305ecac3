#include "cc/core/load/permutation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace dataops {
namespace {

std::vector<uint64_t> Offsets(uint64_t size) {
  std::vector<uint64_t> offsets(size);
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}

std::vector<uint64_t> Permuted(uint64_t size, uint64_t key) {
  std::vector<uint64_t> offsets = Offsets(size);
  Permutation(size, key).Apply(&offsets);
  return offsets;
}

TEST(PermutationTest, IsABijectionAroundEveryPowerOfTwo) {
  for (uint64_t power = 1; power <= 1 << 16; power *= 2) {
    for (const uint64_t size : {power - 1, power, power + 1}) {
      std::vector<uint64_t> permuted = Permuted(size, power);
      std::sort(permuted.begin(), permuted.end());
      ASSERT_EQ(permuted, Offsets(size));
    }
  }
}

TEST(PermutationTest, AllOrdersOfFourAreAboutEquallyLikely) {
  std::map<std::vector<uint64_t>, int> counts;
  for (uint64_t key = 0; key < 24'000; ++key) ++counts[Permuted(4, HashPair(0, key))];
  ASSERT_EQ(counts.size(), 24u);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 130);
}

TEST(PermutationTest, NeighboursLandIndependently) {
  constexpr uint64_t kSize = 100'000, kBins = 10;
  const std::vector<uint64_t> permuted = Permuted(kSize, 3);
  int pairs[kBins][kBins] = {};
  for (size_t i = 1; i < kSize; ++i) {
    ++pairs[permuted[i - 1] * kBins / kSize][permuted[i] * kBins / kSize];
  }
  for (const auto& row : pairs) {
    for (const int count : row) EXPECT_NEAR(count, 1000, 130);
  }
}

}  // namespace

}  // namespace dataops
