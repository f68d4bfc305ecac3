// The kernel of `rebatch`: splits each batch into one smaller batch for every replica.
#include "cc/core/transform/cardinality.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/transform/batch_component.h"

namespace dataops {
namespace {

// TensorFlow cannot restore a tensor of no variants, so a checkpoint keeps only its shape.
Tensor PlaceholderIfEmpty(const Tensor& tensor) {
  return tensor.NumElements() == 0 ? Tensor(tf::DT_BOOL, tensor.shape()) : tensor;
}

class RebatchDataset : public PluginDataset {
 public:
  RebatchDataset(tf::OpKernelContext* ctx, tf::DataTypeVector dtypes,
                 std::vector<tf::PartialTensorShape> shapes, int64_t replicas)
      : PluginDataset(ctx, std::move(dtypes), std::move(shapes)), replicas_(replicas) {}

  int64_t replicas() const { return replicas_; }

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    return cardinality::Times(input().Cardinality(options), replicas_);
  }

 private:
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const int64_t replicas_;
};

class RebatchIterator : public StatefulIterator<RebatchDataset> {
 public:
  using StatefulIterator::StatefulIterator;

  absl::Status Initialize(IteratorContext* ctx) override { return OpenInput(ctx); }

 private:
  static std::string ComponentKey(size_t index) { return absl::StrCat("component_", index); }

  std::shared_ptr<tf::data::model::Node> NewNode(tf::data::model::Node::Args args) const override {
    return tf::data::model::MakeKnownRatioNode(std::move(args), 1.0 / dataset()->replicas());
  }

  absl::Status SetBatch(std::vector<Tensor>* tensors) {
    batch_.resize(tensors->size());
    for (size_t i = 0; i < batch_.size(); ++i) {
      const absl::Status status = batch_[i].Reset(std::move((*tensors)[i]));
      if (status.ok()) continue;
      batch_.clear();
      return absl::Status(status.code(),
                          absl::StrCat("cannot rebatch component ", i, ": ", status.message()));
    }
    return absl::OkStatus();
  }

  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end) override {
    const std::lock_guard lock(mutex_);
    *end = false;
    if (next_replica_ == 0) {
      std::vector<Tensor> tensors;
      TF_RETURN_IF_ERROR(input_->GetNext(ctx, &tensors, end));
      if (*end) return absl::OkStatus();
      TF_RETURN_IF_ERROR(SetBatch(&tensors));
    }
    absl::Status status;
    element->reserve(batch_.size());
    for (const BatchComponent& component : batch_) {
      const RowRange rows = RowsOfReplica(component.rows(), dataset()->replicas(), next_replica_);
      status.Update(component.Slice(rows, &element->emplace_back()));
    }
    if (!status.ok()) element->clear();
    if (++next_replica_ == dataset()->replicas()) {
      next_replica_ = 0;
      batch_.clear();
    }
    return status;
  }

  // A symbolic checkpoint holds the batch too, because its input has already moved past it.
  absl::Status SaveState(SerializationContext*, IteratorStateWriter* writer,
                         FieldWriter* fields) override {
    fields->Number(dataset()->replicas());
    fields->Number(next_replica_);
    for (size_t i = 0; i < batch_.size(); ++i) {
      TF_RETURN_IF_ERROR(
          writer->WriteTensor(prefix(), ComponentKey(i), PlaceholderIfEmpty(batch_[i].tensor())));
    }
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader* reader,
                            FieldReader* fields) override {
    const uint64_t replicas = fields->Number();
    const uint64_t next_replica = fields->Number();
    if (!fields->ok() || next_replica >= replicas) return Malformed();
    if (replicas != static_cast<uint64_t>(dataset()->replicas())) {
      return ToTf(Error(Code::kFailedPrecondition, "the checkpoint has num_replicas=", replicas,
                        ", and this dataset has num_replicas=", dataset()->replicas()));
    }
    const tf::DataTypeVector& dtypes = dataset()->input().output_dtypes();
    const std::vector<tf::PartialTensorShape>& shapes = dataset()->input().output_shapes();
    std::vector<Tensor> tensors(next_replica == 0 ? 0 : dtypes.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!reader->Contains(prefix(), ComponentKey(i))) return Malformed();
      TF_RETURN_IF_ERROR(reader->ReadTensor(prefix(), ComponentKey(i), &tensors[i]));
      if (tensors[i].NumElements() == 0) tensors[i] = Tensor(dtypes[i], tensors[i].shape());
      const bool fits = i >= shapes.size() || shapes[i].IsCompatibleWith(tensors[i].shape());
      if (!fits || tensors[i].dtype() != dtypes[i]) return Malformed();
    }
    next_replica_ = 0;
    if (!SetBatch(&tensors).ok()) return Malformed();
    next_replica_ = next_replica;
    return absl::OkStatus();
  }

  std::vector<BatchComponent> batch_;  // Empty when next_replica_ is 0.
  int64_t next_replica_ = 0;
};

std::unique_ptr<IteratorBase> RebatchDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<RebatchIterator>(
      RebatchIterator::Params{this, prefix + "::DataOpsRebatch"});
}

class RebatchKernel : public tf::data::UnaryDatasetOpKernel {
 public:
  explicit RebatchKernel(tf::OpKernelConstruction* ctx) : UnaryDatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("output_types", &dtypes_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("output_shapes", &shapes_));
    OP_REQUIRES(ctx, dtypes_.size() == shapes_.size(),
                InvalidArgument("output_types has ", dtypes_.size(),
                                " entries, but output_shapes has ", shapes_.size()));
  }

 private:
  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase*, DatasetBase** output) override {
    int64_t replicas = 0;
    OP_REQUIRES_OK(ctx, ReadPositive(ctx, "num_replicas", &replicas));
    *output = new RebatchDataset(ctx, dtypes_, shapes_, replicas);
  }

  tf::DataTypeVector dtypes_;
  std::vector<tf::PartialTensorShape> shapes_;
};

REGISTER_KERNEL_BUILDER(Name("RebatchDatasetV900").Device(tf::DEVICE_CPU), RebatchKernel);

}  // namespace
}  // namespace dataops
