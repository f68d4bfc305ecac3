// Draws an index with a probability in proportion to its weight, for the kernel that samples from
// datasets.
#ifndef CC_CORE_TRANSFORM_WEIGHTED_DRAW_H_
#define CC_CORE_TRANSFORM_WEIGHTED_DRAW_H_

#include <cstddef>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/core/base/status.h"

namespace dataops {

// A weight as the rest of this file needs it. TensorFlow's threads read subnormal numbers as zero,
// which would lose an input, so those become the smallest normal number of their sign.
double NormalWeight(float weight);
double NormalWeight(double weight);

// Weights must be finite and not negative, and one must be positive.
Status CheckWeights(const std::vector<double>& weights);

class WeightedDraw {
 public:
  // The candidates become the indexes with a positive weight that are not `excluded`. The vectors
  // have one size, and `weights` passed CheckWeights.
  void Reset(const std::vector<double>& weights, const std::vector<bool>& excluded);

  bool empty() const { return candidates_.empty(); }

  // Needs a candidate. Takes one number from `random`.
  size_t Draw(Random* random) const;

 private:
  std::vector<size_t> candidates_;
  std::vector<double> running_totals_;  // One for each candidate.
};

}  // namespace dataops

#endif  // CC_CORE_TRANSFORM_WEIGHTED_DRAW_H_
