// Groups records for work that is done in bulk and then handed out record by record again, so that
// nobody sees where a group ends.
#include <algorithm>
#include <mutex>
#include <utility>

#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/untimed_iterator.h"
#include "cc/kernels/reader/upstream_records.h"
#include "cc/kernels/strings/record_tensors.h"

namespace dataops {
namespace {

class GroupDataset final : public PluginDataset {
 public:
  GroupDataset(tf::OpKernelContext* ctx, size_t most_records)
      : PluginDataset(ctx, {tf::DT_STRING}, {tf::PartialTensorShape({-1})}),
        most_records_(most_records) {}

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const size_t most_records_;
};

class GroupDataset::Iterator final : public UntimedIterator<GroupDataset> {
 public:
  using UntimedIterator::UntimedIterator;

  bool SymbolicCheckpointCompatible() const override { return true; }

  absl::Status Initialize(IteratorContext* ctx) override {
    TF_RETURN_IF_ERROR(dataset()->input_datasets()[0]->MakeIterator(ctx, this, prefix(), &input_));
    StopTiming();
    return absl::OkStatus();
  }

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    RecordBatch group;
    if (error_.ok()) error_ = Gather(ctx, &group);
    *end_of_sequence = group.records.empty() && error_.ok();
    if (group.records.empty()) return std::exchange(error_, absl::OkStatus());
    return ToVector(group, &element->emplace_back());
  }

  absl::Status Gather(IteratorContext* ctx, RecordBatch* group) {
    constexpr size_t kEnoughBytes = 1 << 20;
    size_t bytes = 0, count = 0;
    while (count < dataset()->most_records_ && bytes < kEnoughBytes) {
      const size_t wanted = std::min(2 * count + 1, dataset()->most_records_);
      TF_RETURN_IF_ERROR(ReadRecords(ctx, *input_, wanted, &copier_, group));
      if (group->records.size() < wanted) break;
      while (count < wanted) bytes += group->records[count++].size();
    }
    return absl::OkStatus();
  }

  absl::Status SaveInternal(SerializationContext* ctx, IteratorStateWriter* writer) override {
    const std::lock_guard lock(mutex_);
    FieldWriter fields;
    fields.Number(static_cast<uint64_t>(error_.code()));
    fields.Text(error_.message());
    TF_RETURN_IF_ERROR(SaveInput(ctx, writer, input_));
    return WriteState(writer, prefix(), fields);
  }

  absl::Status RestoreInternal(IteratorContext* ctx, IteratorStateReader* reader) override {
    const std::lock_guard lock(mutex_);
    std::string state;
    TF_RETURN_IF_ERROR(ReadState(reader, prefix(), &state));
    FieldReader fields(state);
    const uint64_t code = fields.Number();
    const std::string_view message = fields.Text();
    fields.Expect(code <= static_cast<uint64_t>(absl::StatusCode::kUnauthenticated));
    if (!fields.ok()) return MalformedCheckpoint(prefix());
    error_ = absl::Status(static_cast<absl::StatusCode>(code), message);
    return RestoreInput(ctx, reader, input_);
  }

  std::mutex mutex_;
  std::unique_ptr<IteratorBase> input_;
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
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "batch_size", &size));
    OP_REQUIRES(ctx, size > 0, InvalidArgument("batch_size must be positive, got ", size));
    *output = new GroupDataset(ctx, size);
  }
};

REGISTER_KERNEL_BUILDER(Name("BatchDatasetV902").Device(tf::DEVICE_CPU), GroupKernel);

}  // namespace
}  // namespace dataops
