#include "cc/kernels/common/batching_dataset.h"

namespace dataops {

namespace {

constexpr char kPrefetchOp[] = "PrefetchDatasetV900";

// The graph builder takes a node's op and output types from a dataset.
class PrefetchNode final : public DatasetBase {
 public:
  explicit PrefetchNode(const DatasetBase& input)
      : DatasetBase(tf::data::DatasetContext({kPrefetchOp, input.node_name() + "/ahead"})),
        input_(input) {}

  const tf::DataTypeVector& output_dtypes() const override { return input_.output_dtypes(); }
  const std::vector<tf::PartialTensorShape>& output_shapes() const override {
    return input_.output_shapes();
  }
  std::string DebugString() const override { return kPrefetchOp; }
  absl::Status CheckExternalState() const override { return absl::OkStatus(); }

 private:
  absl::Status AsGraphDefInternal(SerializationContext*, DatasetGraphDefBuilder*,
                                  tf::Node**) const override {
    return absl::UnimplementedError(kPrefetchOp);
  }
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string&) const override {
    return nullptr;
  }

  const DatasetBase& input_;
};

// Passes its input on, whose AsGraphDefInternal adds this node again. It has no iterator, and so no
// part in checkpoints.
class PrefetchKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override { ctx->set_output(0, ctx->input(0)); }
};

REGISTER_KERNEL_BUILDER(Name(kPrefetchOp).Device(tf::DEVICE_CPU), PrefetchKernel);

}  // namespace

absl::Status BatchingDataset::AsGraphDefInternal(SerializationContext* ctx,
                                                 DatasetGraphDefBuilder* builder,
                                                 tf::Node** node) const {
  tf::Node *batches = nullptr, *unused = nullptr;
  TF_RETURN_IF_ERROR(PluginDataset::AsGraphDefInternal(ctx, builder, &batches));
  TF_RETURN_IF_ERROR(builder->AddScalar(int64_t{0}, &unused));
  const tf::core::RefCountPtr<PrefetchNode> prefetch(new PrefetchNode(*this));
  return builder->AddDataset(prefetch.get(), {batches, unused}, node);
}

}  // namespace dataops
