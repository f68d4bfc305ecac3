#include "cc/core/transform/weighted_draw.h"

#include <gtest/gtest.h>

#include <limits>

namespace dataops {
namespace {

using Limits = std::numeric_limits<double>;

void ExpectShares(const std::vector<double>& weights, const std::vector<bool>& excluded,
                  const std::vector<double>& shares) {
  constexpr int kDraws = 100'000;
  WeightedDraw draw;
  draw.Reset(weights, excluded);
  Random random(1);
  std::vector<double> counts(weights.size());
  for (int i = 0; i < kDraws; ++i) ++counts.at(draw.Draw(&random));
  for (size_t i = 0; i < shares.size(); ++i) {
    EXPECT_NEAR(counts[i] / kDraws, shares[i], shares[i] / 20) << "index " << i;
  }
}

TEST(WeightedDraw, DrawsInProportionAmongTheCandidates) {
  ExpectShares({1, 0, 3, 4, 0}, std::vector<bool>(5), {0.125, 0, 0.375, 0.5, 0});
  ExpectShares({1, 3, 4}, {false, false, true}, {0.25, 0.75, 0});
}

TEST(WeightedDraw, CopesWithHugeAndTinyWeights) {
  ExpectShares({Limits::max(), Limits::max()}, {false, false}, {0.5, 0.5});
  ExpectShares({1e300, 1e-300, 3e-300}, {true, false, false}, {0, 0.25, 0.75});
}

TEST(WeightedDraw, IsEmptyWhenOnlyZeroWeightsRemain) {
  WeightedDraw draw;
  draw.Reset({1, 0}, {true, false});
  EXPECT_TRUE(draw.empty());
}

TEST(CheckWeights, NeedsFiniteWeightsOfWhichOneIsPositive) {
  EXPECT_TRUE(CheckWeights({0, 1e-300}).ok());
  EXPECT_FALSE(CheckWeights({0, 0}).ok());
  for (const double bad : {-1e-300, Limits::infinity(), Limits::quiet_NaN()}) {
    EXPECT_FALSE(CheckWeights({1, bad}).ok()) << bad;
  }
}

TEST(NormalWeight, ChangesOnlySubnormalNumbers) {
  EXPECT_EQ(NormalWeight(0.25f), 0.25);
  EXPECT_EQ(NormalWeight(-0.0), 0);
  EXPECT_EQ(NormalWeight(Limits::denorm_min()), Limits::min());
  EXPECT_EQ(NormalWeight(-1e-42f), -std::numeric_limits<float>::min());
}

}  // namespace
}  // namespace dataops
