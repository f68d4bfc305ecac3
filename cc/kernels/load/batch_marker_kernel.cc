// Passes batches through. It exists so that TensorFlow finds the batch size of `load` in the graph.
#include "cc/kernels/common/batching_dataset.h"
#include "cc/kernels/common/plugin_iterator.h"

namespace dataops {
namespace {

constexpr char kOp[] = "BatchDatasetV900";

class MarkerDataset final : public BatchingDataset {
 public:
  MarkerDataset(tf::OpKernelContext* ctx, const DatasetBase& input)
      : BatchingDataset(ctx, kOp, input.output_dtypes(), input.output_shapes()) {}

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    return input().Cardinality(options);
  }

 private:
  class Iterator final : public PluginIterator<MarkerDataset> {
   public:
    using PluginIterator::PluginIterator;

   private:
    absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                                 bool* end_of_sequence) override {
      return input_->GetNext(ctx, element, end_of_sequence);
    }
  };

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsBatches"});
  }
};

class MarkerKernel : public tf::data::UnaryDatasetOpKernel {
 public:
  using UnaryDatasetOpKernel::UnaryDatasetOpKernel;

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase* input, DatasetBase** output) override {
    *output = new MarkerDataset(ctx, *input);
  }
};

REGISTER_KERNEL_BUILDER(Name(kOp).Device(tf::DEVICE_CPU), MarkerKernel);
REGISTER_KERNEL_BUILDER(Name("MapAndBatchDatasetV901").Device(tf::DEVICE_CPU), MarkerKernel);

}  // namespace

}  // namespace dataops
