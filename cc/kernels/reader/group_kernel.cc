// Groups records for `optimize`, which works on a whole group and then yields it record by record
// again. No user sees where a group ends, so its size is free to vary.
#include <algorithm>
#include <utility>

#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/plugin_iterator.h"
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

class GroupDataset::Iterator final : public StatefulIterator<GroupDataset> {
 public:
  using StatefulIterator::StatefulIterator;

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
    *output = new GroupDataset(ctx, size);
  }
};

REGISTER_KERNEL_BUILDER(Name("BatchDatasetV902").Device(tf::DEVICE_CPU), GroupKernel);

}  // namespace
}  // namespace dataops
