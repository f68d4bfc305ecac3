#include "cc/core/transform/cardinality.h"

#include <gtest/gtest.h>

#include <limits>

namespace dataops::cardinality {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kOverflowed = std::numeric_limits<int64_t>::min();

TEST(Cardinality, TimesIsExactOrUnknown) {
  EXPECT_EQ(Times(3, 4), 12);
  EXPECT_EQ(Times(0, kLargest), 0);
  EXPECT_EQ(Times(1, kLargest), kLargest);
  EXPECT_EQ(Times(2, kLargest), kUnknown);
  EXPECT_EQ(Times(kInfinite, 4), kInfinite);
  EXPECT_EQ(Times(kUnknown, 4), kUnknown);
  EXPECT_EQ(Times(kOverflowed, 4), kUnknown);
}

TEST(Cardinality, DirectedMixIsKnownOnlyWhenThePicksCannotMatter) {
  EXPECT_EQ(OfDirectedMix(0, {kUnknown, kInfinite}), 0);
  EXPECT_EQ(OfDirectedMix(kUnknown, {0, 0}), 0);
  EXPECT_EQ(OfDirectedMix(5, {kInfinite, kInfinite}), 5);
  EXPECT_EQ(OfDirectedMix(kInfinite, {kInfinite, kInfinite}), kInfinite);
  EXPECT_EQ(OfDirectedMix(kOverflowed, {kInfinite, kInfinite}), kUnknown);
  EXPECT_EQ(OfDirectedMix(kInfinite, {kInfinite, 2}), kUnknown);
  EXPECT_EQ(OfDirectedMix(5, {2, 3}), kUnknown);
}

TEST(Cardinality, DirectedMixOfOneInputIsTheShorter) {
  EXPECT_EQ(OfDirectedMix(5, {3}), 3);
  EXPECT_EQ(OfDirectedMix(2, {3}), 2);
  EXPECT_EQ(OfDirectedMix(kInfinite, {3}), 3);
  EXPECT_EQ(OfDirectedMix(kUnknown, {3}), kUnknown);
  EXPECT_EQ(OfDirectedMix(2, {kOverflowed}), kUnknown);
}

TEST(Cardinality, SampledMixIsTheSumUnlessItStops) {
  EXPECT_EQ(OfSampledMix({2, 0, 3}, false), 5);
  EXPECT_EQ(OfSampledMix({kUnknown, kInfinite}, false), kInfinite);
  EXPECT_EQ(OfSampledMix({kUnknown, 3}, false), kUnknown);
  EXPECT_EQ(OfSampledMix({kLargest, 1}, false), kUnknown);
  EXPECT_EQ(OfSampledMix({2, kInfinite}, true), kUnknown);
  EXPECT_EQ(OfSampledMix({kInfinite, kInfinite}, true), kInfinite);
}

}  // namespace
}  // namespace dataops::cardinality
