// Passes batches through. It exists so that TensorFlow finds the batch size of `load` in the graph.
#include "cc/kernels/common/batching_dataset.h"
#include "cc/kernels/common/untimed_iterator.h"

namespace dataops {
namespace {

constexpr char kOp[] = "BatchDatasetV900";

class MarkerDataset final : public BatchingDataset {
 public:
  MarkerDataset(tf::OpKernelContext* ctx, const DatasetBase& input)
      : BatchingDataset(ctx, kOp, input.output_dtypes(), input.output_shapes()), input_(input) {}

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    return input_.Cardinality(options);
  }

 private:
  class Iterator final : public UntimedIterator<MarkerDataset> {
   public:
    using UntimedIterator::UntimedIterator;

    bool SymbolicCheckpointCompatible() const override { return true; }

    absl::Status Initialize(IteratorContext* ctx) override {
      TF_RETURN_IF_ERROR(dataset()->input_.MakeIterator(ctx, this, prefix(), &input_));
      StopTiming();
      return absl::OkStatus();
    }

   private:
    absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                                 bool* end_of_sequence) override {
      return input_->GetNext(ctx, element, end_of_sequence);
    }
    absl::Status SaveInternal(SerializationContext* ctx, IteratorStateWriter* writer) override {
      return SaveInput(ctx, writer, input_);
    }
    absl::Status RestoreInternal(IteratorContext* ctx, IteratorStateReader* reader) override {
      return RestoreInput(ctx, reader, input_);
    }

    std::unique_ptr<IteratorBase> input_;
  };

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsBatches"});
  }

  const DatasetBase& input_;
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
