// `group_by_window` with a batch for its reduction, for records whose keys are known already.
//
// With windows of 2, the keys 5, 3, 5, 1 give the batch of both 5s at once. When the input ends,
// the other windows follow in the order of their keys, as in TensorFlow: 1, and then 3.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/groups/group_cursor.h"

namespace dataops {
namespace {

struct Bucket {
  int64_t key = 0;
  int64_t batch_size = 0;
  bool drops_remainder = false;
  std::vector<tstring> records;  // Copies: views would keep a whole group alive for each.
  size_t taken = 0;

  void Save(FieldWriter* fields) const {
    fields->Number(key);
    fields->Number(batch_size);
    fields->Number(drops_remainder);
    fields->Number(records.size() - taken);
    for (size_t i = taken; i < records.size(); ++i) fields->Text(records[i]);
  }

  static Bucket Restore(FieldReader* fields) {
    Bucket bucket;
    bucket.key = fields->Number();
    bucket.batch_size = fields->Number();
    bucket.drops_remainder = fields->Number();
    for (uint64_t left = fields->Number(); left > 0 && fields->ok(); --left) {
      bucket.records.emplace_back(fields->Text());
    }
    return bucket;
  }
};

class BucketDataset final : public PluginDataset {
 public:
  explicit BucketDataset(tf::OpKernelContext* ctx)
      : PluginDataset(ctx, {tf::DT_INT64, tf::DT_STRING},
                      {tf::PartialTensorShape({}), tf::PartialTensorShape({-1})}) {}

  // There is one batch after another for as long as records come.
  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    const DatasetBase* const elements = ElementsOfGroups(input());
    const bool is_endless = elements && elements->Cardinality(options) == kInfiniteCardinality;
    return is_endless ? kInfiniteCardinality : kUnknownCardinality;
  }

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;
};

class BucketDataset::Iterator final : public StatefulIterator<BucketDataset> {
 public:
  using StatefulIterator::StatefulIterator;

 private:
  enum Number { kKey, kWindowSize, kBatchSize, kDropsRemainder, kNumbers };

  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    *end_of_sequence = false;
    return WithoutBadAlloc([&] {
      while (element->empty() && !*end_of_sequence) {
        if (full_) {
          TF_RETURN_IF_ERROR(TakeBatch(element));
        } else if (!input_ended_) {
          TF_RETURN_IF_ERROR(AddRecord(ctx));
        } else if (!filling_.empty()) {
          full_ = std::move(filling_.extract(filling_.begin()).mapped());
        } else {
          *end_of_sequence = true;
        }
      }
      return absl::OkStatus();
    });
  }

  absl::Status AddRecord(IteratorContext* ctx) {
    TF_RETURN_IF_ERROR(cursor_.Next(ctx, *input_, &input_ended_));
    if (input_ended_) return absl::OkStatus();
    const int64_t* const numbers = cursor_.numbers();
    if (numbers[kWindowSize] <= 0) {
      return InvalidArgument("a window size must be positive, got ", numbers[kWindowSize]);
    }
    Bucket& bucket = filling_[numbers[kKey]];
    bucket.key = numbers[kKey];
    bucket.batch_size = numbers[kBatchSize];
    bucket.drops_remainder = numbers[kDropsRemainder];
    bucket.records.emplace_back(std::string_view(cursor_.record()));
    if (bucket.records.size() >= static_cast<size_t>(numbers[kWindowSize])) {
      full_ = std::move(filling_.extract(numbers[kKey]).mapped());
    }
    return absl::OkStatus();
  }

  // Leaves `element` empty if the full bucket has no further batch.
  absl::Status TakeBatch(std::vector<Tensor>* element) {
    const int64_t size = full_->batch_size;
    const int64_t count = std::min<int64_t>(size, full_->records.size() - full_->taken);
    if (count <= 0 || (count < size && full_->drops_remainder)) {
      full_.reset();
      return size > 0 ? absl::OkStatus()
                      : InvalidArgument("a batch size must be positive, got ", size);
    }
    Tensor batch;
    TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_STRING, {count}, &batch));
    const auto first = full_->records.begin() + full_->taken;
    std::move(first, first + count, batch.flat<tstring>().data());
    full_->taken += count;
    *element = {Tensor(full_->key), std::move(batch)};
    return absl::OkStatus();
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter* writer,
                         FieldWriter* fields) override {
    fields->Number(input_ended_);
    fields->Number(full_.has_value());
    if (full_) full_->Save(fields);
    fields->Number(filling_.size());
    for (const auto& [key, bucket] : filling_) bucket.Save(fields);
    return cursor_.Save(prefix(), writer, fields);
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader* reader,
                            FieldReader* fields) override {
    input_ended_ = fields->Number();
    full_.reset();
    if (fields->Number()) full_ = Bucket::Restore(fields);
    filling_.clear();
    for (uint64_t left = fields->Number(); left > 0 && fields->ok(); --left) {
      Bucket bucket = Bucket::Restore(fields);
      const int64_t key = bucket.key;
      fields->Expect(filling_.emplace(key, std::move(bucket)).second);
    }
    return cursor_.Restore(prefix(), reader, fields);
  }

  GroupCursor cursor_{kNumbers, false};
  std::map<int64_t, Bucket> filling_;
  std::optional<Bucket> full_;  // It is being given out.
  bool input_ended_ = false;
};

std::unique_ptr<IteratorBase> BucketDataset::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsBucket"});
}

class BucketKernel : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    *output = new BucketDataset(ctx);
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>BucketDataset").Device(tf::DEVICE_CPU), BucketKernel);

}  // namespace
}  // namespace dataops
