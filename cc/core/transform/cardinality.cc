#include "cc/core/transform/cardinality.h"

#include <algorithm>

namespace dataops::cardinality {
namespace {

bool AllAre(const std::vector<int64_t>& counts, int64_t value) {
  return std::all_of(counts.begin(), counts.end(), [&](int64_t count) { return count == value; });
}

int64_t Shorter(int64_t first, int64_t second) {
  if (first == kInfinite) return Checked(second);
  if (second == kInfinite) return Checked(first);
  return Checked(std::min(first, second));
}

int64_t Sum(const std::vector<int64_t>& counts) {
  if (std::find(counts.begin(), counts.end(), kInfinite) != counts.end()) return kInfinite;
  int64_t sum = 0;
  for (const int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(sum, count, &sum)) return kUnknown;
  }
  return sum;
}

}  // namespace

int64_t Times(int64_t count, int64_t factor) {
  if (count < 0) return Checked(count);
  int64_t product = 0;
  return __builtin_mul_overflow(count, factor, &product) ? kUnknown : product;
}

int64_t OfDirectedMix(int64_t picks, const std::vector<int64_t>& inputs) {
  if (picks == 0 || AllAre(inputs, 0)) return 0;
  if (AllAre(inputs, kInfinite)) return Checked(picks);
  return inputs.size() == 1 ? Shorter(picks, inputs.front()) : kUnknown;
}

int64_t OfSampledMix(const std::vector<int64_t>& inputs, bool stop_on_empty) {
  return stop_on_empty ? OfDirectedMix(kInfinite, inputs) : Sum(inputs);
}

}  // namespace dataops::cardinality
