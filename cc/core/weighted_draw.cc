#include "cc/core/weighted_draw.h"

#include <algorithm>
#include <cmath>

namespace dataops {

Status CheckWeights(const std::vector<double>& weights) {
  bool any_positive = false;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i]) || weights[i] < 0) {
      return Error(Code::kInvalidArgument, "weights must be finite and not negative, but weights[",
                   i, "] is ", weights[i]);
    }
    any_positive = any_positive || weights[i] > 0;
  }
  if (any_positive) return Status();
  return Error(Code::kInvalidArgument, "weights are all zero, so no dataset can be drawn");
}

void WeightedDraw::Reset(const std::vector<double>& weights, const std::vector<bool>& excluded) {
  candidates_.clear();
  running_totals_.clear();
  double largest = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (excluded[i] || weights[i] == 0) continue;
    candidates_.push_back(i);
    largest = std::max(largest, weights[i]);
  }
  // Scaled, so that huge weights cannot overflow the total and tiny ones keep their precision.
  double total = 0;
  for (const size_t i : candidates_) running_totals_.push_back(total += weights[i] / largest);
}

size_t WeightedDraw::Draw(Random* random) const {
  const double point = random->Fraction() * running_totals_.back();
  // The search leaves out the last total, so that rounding cannot lead past the last candidate.
  const auto found = std::upper_bound(running_totals_.begin(), running_totals_.end() - 1, point);
  return candidates_[found - running_totals_.begin()];
}

}  // namespace dataops
