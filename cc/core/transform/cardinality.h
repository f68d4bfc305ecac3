// How many elements a dataset has, given how many its inputs have. Every answer is exact or
// kUnknown, and an argument below kUnknown, which an overflow upstream leaves, counts as kUnknown.
#ifndef CC_CORE_TRANSFORM_CARDINALITY_H_
#define CC_CORE_TRANSFORM_CARDINALITY_H_

#include <cstdint>
#include <vector>

namespace dataops::cardinality {

// TensorFlow's numbers.
inline constexpr int64_t kInfinite = -1;
inline constexpr int64_t kUnknown = -2;

inline int64_t Checked(int64_t count) { return count < kUnknown ? kUnknown : count; }

// Each of `count` elements becomes `factor` elements, where `factor` is positive.
int64_t Times(int64_t count, int64_t factor);

// A mix that makes at most `picks` picks, any of which may go to any of `inputs`.
int64_t OfDirectedMix(int64_t picks, const std::vector<int64_t>& inputs);

// A mix that draws for as long as it can, where each of `inputs` has a positive weight.
int64_t OfSampledMix(const std::vector<int64_t>& inputs, bool stop_on_empty);

}  // namespace dataops::cardinality

#endif  // CC_CORE_TRANSFORM_CARDINALITY_H_
