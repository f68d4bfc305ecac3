#include "cc/core/transform/weighted_draw.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cc/core/base/bytes.h"

namespace dataops {
namespace {

// Looks at the bits, since a comparison of numbers would see zero too.
template <typename Bits, typename Number>
double RaiseSubnormal(Number weight) {
  const Number smallest = std::numeric_limits<Number>::min();
  const Bits magnitude = Load<Bits>(&weight) & (~Bits{0} >> 1);
  const bool subnormal = magnitude != 0 && magnitude < Load<Bits>(&smallest);
  return subnormal ? std::copysign(smallest, weight) : weight;
}

}  // namespace

double NormalWeight(float weight) { return RaiseSubnormal<uint32_t>(weight); }
double NormalWeight(double weight) { return RaiseSubnormal<uint64_t>(weight); }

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
