// Draws many choices of TensorFlow's `sample_from_datasets` at once. It calls a function for each,
// which takes longer than all else that an optimised pipeline does for a record.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "cc/kernels/common/support.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/lib/random/simple_philox.h"

namespace dataops {
namespace {

using Philox = tf::random::PhiloxRandom;

// The generator of TensorFlow's stateless random ops, which scramble their seeds first.
Philox GeneratorFor(uint64_t seed, uint64_t seed2) {
  constexpr uint64_t kScramblingKey = 0x02461e293ec8f720;
  Philox::ResultType counter;
  for (int i = 0; i < 4; ++i) counter[i] = (i < 2 ? seed : seed2) >> (i % 2 * 32);
  const Philox::ResultType mixed = Philox(counter, Philox(kScramblingKey).key())();
  const auto join = [&](int low) { return uint64_t{mixed[low + 1]} << 32 | mixed[low]; };
  return Philox(join(0), join(2));
}

// A logit that is not finite has no weight.
std::vector<double> CumulativeWeights(const Tensor& logits) {
  const double* const first = logits.flat<double>().data();
  std::vector<double> sums(first, first + logits.NumElements());
  double largest = std::numeric_limits<double>::lowest(), total = 0;
  for (const double logit : sums) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  for (double& sum : sums) sum = total += std::isfinite(sum) ? std::exp(sum - largest) : 0;
  return sums;
}

class DrawCategoriesKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    const std::vector<double> sums = CumulativeWeights(ctx->input(0));
    OP_REQUIRES(ctx, !sums.empty(), InvalidArgument("there must be a category"));
    const auto seeds = ctx->input(1).flat<int64_t>();
    Tensor* categories = nullptr;
    OP_REQUIRES_OK(ctx, ctx->allocate_output(0, {seeds.size() / 2}, &categories));
    for (int64_t i = 0; i < categories->NumElements(); ++i) {
      Philox generator = GeneratorFor(seeds(2 * i), seeds(2 * i + 1));
      const double drawn = tf::random::SimplePhilox(&generator).RandDouble() * sums.back();
      categories->flat<int64_t>()(i) =
          std::upper_bound(sums.begin(), sums.end(), drawn) - sums.begin();
    }
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>DrawCategories").Device(tf::DEVICE_CPU),
                        DrawCategoriesKernel);

}  // namespace
}  // namespace dataops
