// `TFRecordDataset(...).batch(n)`: fills a whole batch in one call to the reader.
#include <algorithm>
#include <climits>
#include <mutex>
#include <utility>

#include "cc/kernels/common/batching_dataset.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/untimed_iterator.h"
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

  const DatasetBase& input() const { return *input_datasets().front(); }
  int64_t BatchesIn(int64_t records) const {
    return records / size_ + (records % size_ > 0 && !drop_remainder_);
  }

  const int64_t size_;
  const bool drop_remainder_;
};

class FusedBatchDataset::Iterator final : public UntimedIterator<FusedBatchDataset> {
 public:
  using UntimedIterator::UntimedIterator;

  bool SymbolicCheckpointCompatible() const override { return true; }

  absl::Status Initialize(IteratorContext* ctx) override {
    TF_RETURN_IF_ERROR(dataset()->input().MakeIterator(ctx, this, prefix(), &input_));
    StopTiming();
    return absl::OkStatus();
  }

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

  absl::Status SaveInternal(SerializationContext* ctx, IteratorStateWriter* writer) override {
    const std::lock_guard lock(mutex_);
    FieldWriter fields;
    fields.Number(batch_.records.size());
    for (const std::string_view record : batch_.records) fields.Text(record);
    TF_RETURN_IF_ERROR(SaveInput(ctx, writer, input_));
    return WriteState(writer, prefix(), fields);
  }

  absl::Status RestoreInternal(IteratorContext* ctx, IteratorStateReader* reader) override {
    const std::lock_guard lock(mutex_);
    std::string state;
    TF_RETURN_IF_ERROR(ReadState(reader, prefix(), &state));
    FieldReader fields(state);
    batch_.clear();
    const uint64_t count = fields.Number();
    fields.Expect(count <= static_cast<uint64_t>(dataset()->size_));
    TF_RETURN_IF_ERROR(ToTf(CatchOutOfMemory([&] {
      for (uint64_t i = 0; i < count && fields.ok(); ++i) copier_.Append(fields.Text(), &batch_);
      return Status();
    })));
    return fields.ok() ? RestoreInput(ctx, reader, input_) : MalformedCheckpoint(prefix());
  }

  std::mutex mutex_;
  std::unique_ptr<IteratorBase> input_;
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
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "batch_size", &size));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "drop_remainder", &drop_remainder));
    OP_REQUIRES(ctx, size > 0, InvalidArgument("batch_size must be positive, got ", size));
    *output = new FusedBatchDataset(ctx, size, drop_remainder);
  }
};

REGISTER_KERNEL_BUILDER(Name(kOp).Device(tf::DEVICE_CPU), FusedBatchKernel);
REGISTER_KERNEL_BUILDER(Name("MapAndBatchDatasetV900").Device(tf::DEVICE_CPU), FusedBatchKernel);

}  // namespace

}  // namespace dataops
