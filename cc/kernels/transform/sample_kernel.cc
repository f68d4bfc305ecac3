// Mixes datasets at random, drawing among those that are not exhausted.
#include "cc/core/transform/cardinality.h"
#include "cc/core/transform/weighted_draw.h"
#include "cc/kernels/transform/mix_dataset.h"

namespace dataops {
namespace {

constexpr size_t kSeedControl = 0;
constexpr size_t kWeightsControl = 1;
constexpr uint64_t kSeedOfShardedMix = 0;

struct Sampling {
  std::vector<double> weights;  // Empty when they come from a dataset.
  bool seeded = true;
};

absl::Status ParseWeights(const Tensor& tensor, size_t inputs, std::vector<double>* weights) {
  const bool is_float = tensor.dtype() == tf::DT_FLOAT;
  if ((!is_float && tensor.dtype() != tf::DT_DOUBLE) || tensor.dims() != 1 ||
      tensor.NumElements() != static_cast<int64_t>(inputs)) {
    return InvalidArgument("weights must be float32 or float64 of shape [", inputs,
                           "], one for each dataset, but are ", tf::DataTypeString(tensor.dtype()),
                           " of shape ", tensor.shape().DebugString());
  }
  weights->resize(inputs);
  for (size_t i = 0; i < inputs; ++i) {
    (*weights)[i] = is_float ? NormalWeight(static_cast<const float*>(tensor.data())[i])
                             : NormalWeight(static_cast<const double*>(tensor.data())[i]);
  }
  return ToTf(CheckWeights(*weights));
}

class SamplingIterator : public MixIterator {
 public:
  SamplingIterator(const Params& params, const Sampling& sampling)
      : MixIterator(params), sampling_(sampling) {}

 private:
  bool has_fixed_weights() const { return !sampling_.weights.empty(); }

  void ResetDraw() { draw_.Reset(has_fixed_weights() ? sampling_.weights : weights_, exhausted()); }

  absl::Status Start(IteratorContext* ctx) override {
    const Tensor* value = nullptr;
    TF_RETURN_IF_ERROR(ReadControl(ctx, kSeedControl, &value));
    if (value == nullptr || value->dtype() != tf::DT_INT64 || value->dims() != 0) {
      return InvalidArgument("seed_dataset must start with an int64 scalar");
    }
    // Workers that each keep a part of the mix get every record only if they all draw alike.
    const bool must_agree = !sampling_.seeded && IsShardedDownstream(*this);
    random_ = Random(Mix(must_agree ? kSeedOfShardedMix : Load<uint64_t>(value->data())));
    ResetDraw();
    return absl::OkStatus();
  }

  absl::Status Pick(IteratorContext* ctx, bool just_exhausted, int64_t* choice) override {
    // A draw that finds its input at the end is made again, with the same weights.
    if (just_exhausted) ResetDraw();
    if (!has_fixed_weights() && (!just_exhausted || draw_.empty())) {
      const Tensor* value = nullptr;
      TF_RETURN_IF_ERROR(ReadControl(ctx, kWeightsControl, &value));
      if (value == nullptr) {
        *choice = kEnd;
        return absl::OkStatus();
      }
      TF_RETURN_IF_ERROR(ParseWeights(*value, exhausted().size(), &weights_));
      ResetDraw();
    }
    if (draw_.empty()) {
      *choice = has_fixed_weights() ? kEnd : kNothing;
    } else {
      *choice = draw_.Draw(&random_);
    }
    return absl::OkStatus();
  }

  void SaveFields(FieldWriter* fields) const override { fields->Number(random_.state()); }

  void RestoreFields(FieldReader* fields) override {
    random_ = Random(fields->Number());
    weights_.clear();
    ResetDraw();
  }

  const Sampling& sampling_;     // The dataset's, which outlives its iterators.
  std::vector<double> weights_;  // The latest from a dataset of weights.
  WeightedDraw draw_;
  Random random_{0};
};

class SampleDataset : public MixDataset {
 public:
  SampleDataset(tf::OpKernelContext* ctx, MixArguments arguments, Sampling sampling)
      : MixDataset(ctx, std::move(arguments)), sampling_(std::move(sampling)) {}

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    if (sampling_.weights.empty()) return DirectedCardinality(options);
    std::vector<int64_t> counts;
    for (size_t i = 0; i < sampling_.weights.size(); ++i) {
      if (sampling_.weights[i] > 0) counts.push_back(arguments().data[i]->Cardinality(options));
    }
    return cardinality::OfSampledMix(counts, arguments().stop_on_empty);
  }

 private:
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<SamplingIterator>(MixIterator::Params{this, prefix + "::DataOpsSample"},
                                              sampling_);
  }

  const Sampling sampling_;
};

class SampleKernel : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

 private:
  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    MixArguments arguments;
    OP_REQUIRES_OK(ctx, ParseMixArguments(ctx, &arguments));
    Sampling sampling;
    OP_REQUIRES_OK(ctx, tf::GetNodeAttr(def(), "seeded", &sampling.seeded));
    DatasetBase* control = nullptr;
    OP_REQUIRES_OK(ctx, tf::data::GetDatasetFromVariantTensor(ctx->input(kSeedControl), &control));
    const Tensor& weights = ctx->input(kWeightsControl);
    OP_REQUIRES_OK(ctx, weights.dtype() == tf::DT_VARIANT
                            ? tf::data::GetDatasetFromVariantTensor(weights, &control)
                            : ParseWeights(weights, arguments.data.size(), &sampling.weights));
    *output = new SampleDataset(ctx, std::move(arguments), std::move(sampling));
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>SampleDataset").Device(tf::DEVICE_CPU), SampleKernel);

}  // namespace
}  // namespace dataops
