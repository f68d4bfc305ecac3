// Mixes datasets in the order that a dataset of indexes dictates.
#include "cc/kernels/transform/mix_dataset.h"

namespace dataops {
namespace {

class SelectingIterator : public MixIterator {
 public:
  using MixIterator::MixIterator;

 private:
  absl::Status Pick(IteratorContext* ctx, bool, int64_t* choice) override {
    const Tensor* value = nullptr;
    TF_RETURN_IF_ERROR(ReadControl(ctx, 0, &value));
    if (value == nullptr) {
      *choice = kEnd;
      return absl::OkStatus();
    }
    if (value->dtype() != tf::DT_INT64 || value->NumElements() != 1) {
      return InvalidArgument("each selector element must be one int64, but one is ",
                             tf::DataTypeString(value->dtype()), " of shape ",
                             value->shape().DebugString());
    }
    const int64_t index = *static_cast<const int64_t*>(value->data());
    const int64_t inputs = exhausted().size();
    if (index < 0 || index >= inputs) {
      return InvalidArgument("selector value ", index, " is out of range: with ", inputs,
                             " datasets it must be in [0, ", inputs, ")");
    }
    *choice = index;
    return absl::OkStatus();
  }
};

class DirectedInterleaveDataset : public MixDataset {
 public:
  using MixDataset::MixDataset;

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    return DirectedCardinality(options);
  }

 private:
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<SelectingIterator>(
        MixIterator::Params{this, prefix + "::DataOpsDirectedInterleave"});
  }
};

class DirectedInterleaveKernel : public tf::data::UnaryDatasetOpKernel {
 public:
  using UnaryDatasetOpKernel::UnaryDatasetOpKernel;

 private:
  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase* selector, DatasetBase** output) override {
    const auto& shapes = selector->output_shapes();
    OP_REQUIRES(
        ctx,
        selector->output_dtypes() == tf::DataTypeVector{tf::DT_INT64} && shapes.size() == 1 &&
            shapes.front().dims() <= 0,
        InvalidArgument("the selector must be a dataset of int64 scalars, but it has types (",
                        tf::DataTypeVectorString(selector->output_dtypes()), ") and shapes ",
                        tf::PartialTensorShapeUtils::PartialShapeListString(shapes)));
    MixArguments arguments;
    OP_REQUIRES_OK(ctx, ParseMixArguments(ctx, &arguments));
    *output = new DirectedInterleaveDataset(ctx, std::move(arguments));
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>DirectedInterleaveDataset").Device(tf::DEVICE_CPU),
                        DirectedInterleaveKernel);

}  // namespace
}  // namespace dataops
