// Turns the batches that `optimize` works on back into single elements. A row that failed raises
// its error when it is reached.
#include <algorithm>
#include <utility>

#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/rows/columns.h"

namespace dataops {
namespace {

constexpr int kSparseParts = 3;

struct RowLayout {
  std::vector<bool> ragged_columns;
  std::vector<bool> sparse;  // For each output.
  bool keeps_all = false;
};

class UnbatchDataset final : public PluginDataset {
 public:
  UnbatchDataset(tf::OpKernelContext* ctx, tf::DataTypeVector dtypes,
                 std::vector<tf::PartialTensorShape> shapes, RowLayout layout)
      : PluginDataset(ctx, std::move(dtypes), std::move(shapes)), layout_(std::move(layout)) {}

  // There is a row for each record that went into the batches, two steps further up.
  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    std::vector<const DatasetBase*> inputs;
    if (!layout_.keeps_all || !input().InputDatasets(&inputs).ok() || inputs.size() != 1 ||
        inputs.front()->type_string() != "BatchDatasetV902" ||
        !inputs.front()->InputDatasets(&inputs).ok()) {
      return kUnknownCardinality;
    }
    return inputs.back()->Cardinality(options);
  }

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const RowLayout layout_;
};

class UnbatchDataset::Iterator final : public StatefulIterator<UnbatchDataset> {
 public:
  using StatefulIterator::StatefulIterator;

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    *end_of_sequence = false;
    for (;;) {
      while (next_ < rows_) {
        const int64_t row = next_++;
        if (batch_[0].NumElements() > 0) {
          TF_RETURN_IF_ERROR(DecodeRowError(batch_[0].flat<tstring>()(row)));
        }
        if (batch_[1].flat<bool>()(row)) return CopyRow(row, element);
      }
      if (IsCancelled(ctx)) return ToTf(CancelledError());
      std::vector<Tensor> batch;
      TF_RETURN_IF_ERROR(input_->GetNext(ctx, &batch, end_of_sequence));
      if (*end_of_sequence) return absl::OkStatus();
      TF_RETURN_IF_ERROR(SetBatch(std::move(batch)));
    }
  }

  absl::Status SetBatch(std::vector<Tensor> batch) {
    const tf::DataTypeVector& dtypes = dataset()->input().output_dtypes();
    const auto has_type = [](const Tensor& tensor, auto dtype) { return tensor.dtype() == dtype; };
    if (!std::equal(batch.begin(), batch.end(), dtypes.begin(), dtypes.end(), has_type) ||
        batch.size() < 2 || !has_type(batch[0], tf::DT_STRING) ||
        !has_type(batch[1], tf::DT_BOOL) ||
        (batch[0].NumElements() != 0 && batch[0].NumElements() != batch[1].NumElements())) {
      return InvalidArgument("a batch must start with its rows' errors and which rows to keep");
    }
    TF_RETURN_IF_ERROR(Column::Split(absl::MakeConstSpan(batch).subspan(2),
                                     dataset()->layout_.ragged_columns, batch[1].NumElements(),
                                     &columns_));
    batch_ = std::move(batch);
    rows_ = batch_[1].NumElements();
    next_ = 0;
    return absl::OkStatus();
  }

  // Views would keep whole batches alive in a shuffle buffer.
  absl::Status CopyRow(int64_t row, std::vector<Tensor>* element) const {
    auto column = columns_.begin();
    element->reserve(dataset()->layout_.sparse.size());
    for (const bool sparse : dataset()->layout_.sparse) {
      if (!sparse) {
        TF_RETURN_IF_ERROR(column++->CopyRow(row, &element->emplace_back()));
        continue;
      }
      Tensor& parts = element->emplace_back(tf::DT_VARIANT, tf::TensorShape({kSparseParts}));
      for (int i = 0; i < kSparseParts; ++i) {
        Tensor part;
        TF_RETURN_IF_ERROR(column++->CopyRow(row, &part));
        parts.flat<tf::Variant>()(i) = std::move(part);
      }
    }
    return absl::OkStatus();
  }

  static std::string KeyOf(size_t tensor) { return "batch_" + std::to_string(tensor); }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter* writer,
                         FieldWriter* fields) override {
    fields->Number(rows_ - next_);
    for (size_t i = 0; next_ < rows_ && i < batch_.size(); ++i) {
      TF_RETURN_IF_ERROR(writer->WriteTensor(prefix(), KeyOf(i), batch_[i]));
    }
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader* reader,
                            FieldReader* fields) override {
    const uint64_t left = fields->Number();
    if (!fields->ok()) return Malformed();
    next_ = rows_;
    if (left > 0) {
      std::vector<Tensor> batch(dataset()->input().output_dtypes().size());
      for (size_t i = 0; i < batch.size(); ++i) {
        TF_RETURN_IF_ERROR(reader->ReadTensor(prefix(), KeyOf(i), &batch[i]));
      }
      if (!SetBatch(std::move(batch)).ok() || left > static_cast<uint64_t>(rows_)) {
        return Malformed();
      }
      next_ = rows_ - left;
    }
    return absl::OkStatus();
  }

  std::vector<Tensor> batch_;
  std::vector<Column> columns_;  // Of batch_.
  int64_t rows_ = 0;
  int64_t next_ = 0;
};

std::unique_ptr<IteratorBase> UnbatchDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsRows"});
}

class UnbatchKernel : public tf::data::DatasetOpKernel {
 public:
  explicit UnbatchKernel(tf::OpKernelConstruction* ctx) : DatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ragged_columns", &layout_.ragged_columns));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("sparse", &layout_.sparse));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("keeps_all", &layout_.keeps_all));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("output_types", &dtypes_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("output_shapes", &shapes_));
    size_t columns = 0;
    for (const bool sparse : layout_.sparse) columns += sparse ? kSparseParts : 1;
    OP_REQUIRES(ctx,
                columns == layout_.ragged_columns.size() &&
                    layout_.sparse.size() == dtypes_.size() && shapes_.size() == dtypes_.size(),
                InvalidArgument("ragged_columns, sparse and the outputs disagree"));
  }

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    *output = new UnbatchDataset(ctx, dtypes_, shapes_, layout_);
  }

 private:
  RowLayout layout_;
  tf::DataTypeVector dtypes_;
  std::vector<tf::PartialTensorShape> shapes_;
};

REGISTER_KERNEL_BUILDER(Name("WindowDatasetV900").Device(tf::DEVICE_CPU), UnbatchKernel);

}  // namespace
}  // namespace dataops
