// `TFRecordDataset(...).batch(n)`: fills a whole batch in one call to the reader.
#include <algorithm>
#include <climits>
#include <utility>

#include "cc/kernels/common/batching_dataset.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/reader/upstream_records.h"
#include "cc/kernels/strings/record_tensors.h"

namespace dataops {
namespace {

constexpr char kOp[] = "BatchDatasetV901";

class FusedBatchDataset final : public BatchingDataset {
 public:
  FusedBatchDataset(tf::OpKernelContext* ctx, int64_t size, bool drop_remainder)
      : BatchingDataset(ctx, kOp, {tf::DT_STRING},
                        {tf::PartialTensorShape({drop_remainder ? size : -1})}),
        size_(size),
        drop_remainder_(drop_remainder) {}

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    const int64_t records = input().Cardinality(options);
    return records < 0 ? records : BatchesIn(records);
  }

  absl::Status Get(tf::OpKernelContext* ctx, int64_t index,
                   std::vector<Tensor>* element) const override {
    const auto* reader = dynamic_cast<const ReaderDataset*>(&input());
    if (reader == nullptr) return DatasetBase::Get(ctx, index, element);
    TF_RETURN_IF_ERROR(CheckRandomAccessCompatible(index));
    const int64_t first = index * size_;
    RecordBatch batch;
    TF_RETURN_IF_ERROR(
        reader->GetRange(ctx, first, std::min(size_, reader->Cardinality({}) - first), &batch));
    return ToVector(batch, &element->emplace_back());
  }

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  int64_t BatchesIn(int64_t records) const {
    return records / size_ + (records % size_ > 0 && !drop_remainder_);
  }

  const int64_t size_;
  const bool drop_remainder_;
};

class FusedBatchDataset::Iterator final : public StatefulIterator<FusedBatchDataset> {
 public:
  using StatefulIterator::StatefulIterator;

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    TF_RETURN_IF_ERROR(ReadRecords(ctx, *input_, dataset()->size_, &copier_, &batch_));
    *end_of_sequence = dataset()->BatchesIn(batch_.records.size()) == 0;
    if (!*end_of_sequence) TF_RETURN_IF_ERROR(ToVector(batch_, &element->emplace_back()));
    batch_.clear();
    return absl::OkStatus();
  }

  absl::Status SkipInternal(IteratorContext* ctx, int count, bool* end_of_sequence,
                            int* num_skipped) override {
    // With damage, only reading tells where batches begin.
    if (dataset()->Cardinality({}) < 0) {
      return DatasetIterator::SkipInternal(ctx, count, end_of_sequence, num_skipped);
    }
    const std::lock_guard lock(mutex_);
    *num_skipped = 0;
    *end_of_sequence = false;
    if (count <= 0) return absl::OkStatus();
    const __int128_t wanted = static_cast<__int128_t>(count) * dataset()->size_;
    int64_t records = batch_.records.size();
    batch_.clear();
    for (bool ended = false; records < wanted && !ended;) {
      int skipped = 0;
      TF_RETURN_IF_ERROR(
          input_->Skip(ctx, std::min<__int128_t>(wanted - records, INT_MAX), &ended, &skipped));
      records += skipped;
    }
    *num_skipped = dataset()->BatchesIn(records);
    *end_of_sequence = *num_skipped < count;
    return absl::OkStatus();
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter*,
                         FieldWriter* fields) override {
    fields->Number(batch_.records.size());
    for (const std::string_view record : batch_.records) fields->Text(record);
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader*, FieldReader* fields) override {
    batch_.clear();
    const uint64_t count = fields->Number();
    fields->Expect(count <= static_cast<uint64_t>(dataset()->size_));
    for (uint64_t i = 0; i < count && fields->ok(); ++i) copier_.Append(fields->Text(), &batch_);
    return absl::OkStatus();
  }

  RecordCopier copier_;
  RecordBatch batch_;  // Between calls, what was gathered before an error.
};

std::unique_ptr<IteratorBase> FusedBatchDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsBatch"});
}

class FusedBatchKernel : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    int64_t size = 0;
    bool drop_remainder = false;
    OP_REQUIRES_OK(ctx, ReadPositive(ctx, "batch_size", &size));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "drop_remainder", &drop_remainder));
    *output = new FusedBatchDataset(ctx, size, drop_remainder);
  }
};

REGISTER_KERNEL_BUILDER(Name(kOp).Device(tf::DEVICE_CPU), FusedBatchKernel);
REGISTER_KERNEL_BUILDER(Name("MapAndBatchDatasetV900").Device(tf::DEVICE_CPU), FusedBatchKernel);

}  // namespace

}  // namespace dataops
