// Groups records, or other elements of one shape, for `optimize`, which works on a whole group and
// then yields it row by row again. No user sees where a group ends, so its size is free to vary.
#include <algorithm>
#include <utility>

#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/reader/upstream_records.h"
#include "cc/kernels/strings/record_tensors.h"
#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

constexpr size_t kEnoughGroupBytes = 1 << 20;

std::vector<tf::PartialTensorShape> GroupShapes(const DatasetBase& elements) {
  std::vector<tf::PartialTensorShape> shapes;
  for (const tf::PartialTensorShape& shape : elements.output_shapes()) {
    shapes.push_back(tf::PartialTensorShape({-1}).Concatenate(shape));
  }
  return shapes;
}

// Appends a tensor to `group` for each one of an element.
absl::Status StackElements(const std::vector<std::vector<Tensor>>& elements,
                           std::vector<Tensor>* group) {
  for (size_t i = 0; i < elements.front().size(); ++i) {
    const Tensor& first = elements.front()[i];
    auto sizes = first.shape().dim_sizes();
    sizes.insert(sizes.begin(), elements.size());
    TF_RETURN_IF_ERROR(AllocateTensor(first.dtype(), sizes, &group->emplace_back()));
    for (size_t row = 0; row < elements.size(); ++row) {
      const std::vector<Tensor>& element = elements[row];
      if (element.size() <= i || element[i].dtype() != first.dtype() ||
          element[i].shape() != first.shape()) {
        return InvalidArgument("the elements of a group differ in type or shape");
      }
      TF_RETURN_IF_ERROR(tf::batch_util::CopyElementToSlice(element[i], &group->back(), row));
    }
  }
  return absl::OkStatus();
}

class GroupDataset final : public PluginDataset {
 public:
  GroupDataset(tf::OpKernelContext* ctx, const DatasetBase& elements, size_t most_records)
      : PluginDataset(ctx, elements.output_dtypes(), GroupShapes(elements)),
        most_records_(most_records),
        has_records_(output_dtypes() == tf::DataTypeVector{tf::DT_STRING} &&
                     output_shapes().front().dims() <= 1) {}

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const size_t most_records_;
  const bool has_records_;
};

class GroupDataset::Iterator final : public StatefulIterator<GroupDataset> {
 public:
  using StatefulIterator::StatefulIterator;

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    if (!dataset()->has_records_) {
      std::vector<std::vector<Tensor>> elements;
      if (error_.ok()) error_ = Gather(ctx, &elements);
      *end_of_sequence = elements.empty() && error_.ok();
      if (elements.empty()) return std::exchange(error_, absl::OkStatus());
      return StackElements(elements, element);
    }
    RecordBatch group;
    if (error_.ok()) error_ = Gather(ctx, &group);
    *end_of_sequence = group.records.empty() && error_.ok();
    if (group.records.empty()) return std::exchange(error_, absl::OkStatus());
    return ToVector(group, &element->emplace_back());
  }

  absl::Status Gather(IteratorContext* ctx, RecordBatch* group) {
    size_t bytes = 0, count = 0;
    while (count < dataset()->most_records_ && bytes < kEnoughGroupBytes) {
      const size_t wanted = std::min(2 * count + 1, dataset()->most_records_);
      TF_RETURN_IF_ERROR(ReadRecords(ctx, *input_, wanted, &copier_, group));
      if (group->records.size() < wanted) break;
      while (count < wanted) bytes += group->records[count++].size();
    }
    return absl::OkStatus();
  }

  absl::Status Gather(IteratorContext* ctx, std::vector<std::vector<Tensor>>* elements) {
    size_t bytes = 0;
    while (elements->size() < dataset()->most_records_ && bytes < kEnoughGroupBytes) {
      std::vector<Tensor> element;
      bool ended = false;
      TF_RETURN_IF_ERROR(input_->GetNext(ctx, &element, &ended));
      if (ended) break;
      for (const Tensor& tensor : element) bytes += tensor.TotalBytes();
      elements->push_back(std::move(element));
    }
    return absl::OkStatus();
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter*,
                         FieldWriter* fields) override {
    fields->Number(static_cast<uint64_t>(error_.code()));
    fields->Text(error_.message());
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader*, FieldReader* fields) override {
    const uint64_t code = fields->Number();
    const std::string_view message = fields->Text();
    fields->Expect(code <= static_cast<uint64_t>(absl::StatusCode::kUnauthenticated));
    if (!fields->ok()) return Malformed();
    error_ = absl::Status(static_cast<absl::StatusCode>(code), message);
    return absl::OkStatus();
  }

  RecordCopier copier_;
  absl::Status error_;  // It follows the records of the last group.
};

std::unique_ptr<IteratorBase> GroupDataset::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsGroup"});
}

class GroupKernel : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    int64_t size = 0;
    OP_REQUIRES_OK(ctx, ReadPositive(ctx, "batch_size", &size));
    DatasetBase* elements = nullptr;
    OP_REQUIRES_OK(ctx, tf::data::GetDatasetFromVariantTensor(ctx->input(0), &elements));
    *output = new GroupDataset(ctx, *elements, size);
  }
};

REGISTER_KERNEL_BUILDER(Name("BatchDatasetV902").Device(tf::DEVICE_CPU), GroupKernel);

}  // namespace
}  // namespace dataops
