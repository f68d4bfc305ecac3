#include "cc/kernels/reader/reader_dataset.h"

#include <algorithm>
#include <utility>

#include "cc/core/index/gather.h"
#include "cc/core/io/routing.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/strings/record_tensors.h"
#include "cc/kernels/strings/scalar_packer.h"

namespace dataops {
namespace {

Status ToFileName(const std::vector<Tensor>& element, const FileList& list, FileName* name) {
  const bool by_name = list.paths.empty() && !list.manifest;
  if (element.size() == 1 && element[0].dims() == 0) {
    if (by_name && element[0].dtype() == tf::DT_STRING) {
      name->path = element[0].scalar<tstring>()();
      return {};
    }
    if (element[0].dtype() == tf::DT_INT64) name->number = element[0].scalar<int64_t>()();
    if (name->number < list.paths.size()) return {};
  }
  return Error(Code::kInvalidArgument, "each element of the dataset of files must be ",
               by_name ? "a scalar string" : "the number of one of filenames");
}

}  // namespace

class ReaderDataset::Iterator final : public StatefulIterator<ReaderDataset>,
                                      public RecordBatchReader {
 public:
  using StatefulIterator::StatefulIterator;

  absl::Status Initialize(IteratorContext* ctx) override {
    options_ = dataset()->options_;
    if (!dataset()->input_datasets().empty()) {
      const DatasetBase* names = dataset()->input_datasets().front();
      // Taking a name early would take it from another worker of a tf.data service.
      options_.names_are_ready =
          names->Cardinality({}) != kUnknownCardinality && ctx->split_providers().empty();
      options_.names_may_be_endless = names->Cardinality({}) < 0;
      TF_RETURN_IF_ERROR(OpenInput(ctx));
    }
    reader_ = std::make_unique<RecordReader>(AnyFileSystem(), options_);
    StopTiming();
    return absl::OkStatus();
  }

  absl::Status ReadBatch(IteratorContext* ctx, size_t size, RecordBatch* batch) override {
    const std::lock_guard lock(mutex_);
    return ToTf(reader_->Read(CallerFor(ctx), size, batch));
  }

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    record_.clear();
    TF_RETURN_IF_ERROR(ToTf(reader_->Read(CallerFor(ctx), 1, &record_)));
    *end_of_sequence = record_.records.empty();
    return *end_of_sequence ? absl::OkStatus() : packer_.Append(record_, element);
  }

  absl::Status SkipInternal(IteratorContext* ctx, int count, bool* end_of_sequence,
                            int* num_skipped) override {
    const std::lock_guard lock(mutex_);
    size_t skipped = 0;
    const Status status = reader_->Skip(CallerFor(ctx), std::max(count, 0), &skipped);
    *num_skipped = skipped;
    *end_of_sequence = status.ok() && *num_skipped < count;
    return ToTf(status);
  }

  RecordReader::Caller CallerFor(IteratorContext* ctx) {
    return {[this, ctx](std::optional<FileName>* name) { return NextFile(ctx, name); },
            CancelledBy(ctx)};
  }

  Status NextFile(IteratorContext* ctx, std::optional<FileName>* name) {
    if (!input_) {
      if (next_number_ < options_.list->paths.size()) *name = FileName{next_number_++, ""};
      return {};
    }
    std::vector<Tensor> element;
    bool ended = false;
    DATAOPS_RETURN_IF_ERROR(FromTf(input_->GetNext(ctx, &element, &ended)));
    return ended ? Status() : ToFileName(element, *options_.list, &name->emplace());
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter*,
                         FieldWriter* fields) override {
    fields->Number(next_number_);
    TF_RETURN_IF_ERROR(ToTf(reader_->Save(fields)));
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader*, FieldReader* fields) override {
    const uint64_t next_number = fields->Number();
    auto restored = std::make_unique<RecordReader>(AnyFileSystem(), options_);
    TF_RETURN_IF_ERROR(ToTf(restored->Restore(fields)));
    if (!fields->ok()) return Malformed();
    next_number_ = next_number;
    reader_ = std::move(restored);
    return absl::OkStatus();
  }

  ReaderOptions options_;
  uint64_t next_number_ = 0;  // The next file, if no input dataset names the files.
  std::unique_ptr<RecordReader> reader_;
  RecordBatch record_;  // A member, to keep its allocations.
  ScalarPacker packer_;
};

ReaderDataset::ReaderDataset(tf::OpKernelContext* ctx, ReaderOptions options,
                             bool infinite_with_files)
    : PluginDataset(ctx, {tf::DT_STRING}, {tf::PartialTensorShape({})}),
      options_(std::move(options)),
      infinite_with_files_(infinite_with_files) {
  if (ctx->status().ok() && options_.list->manifest && !options_.policy.skips()) CountRecords(ctx);
}

// Auto-sharding may have put a `shard` between the list and this dataset, so the input is asked.
void ReaderDataset::CountRecords(tf::OpKernelContext* ctx) {
  const FileList& list = *options_.list;
  const DatasetBase& numbers = *input_datasets().front();
  const int64_t files = numbers.Cardinality({});
  if (files < 0 || static_cast<uint64_t>(files) > list.paths.size()) return;
  std::vector<int64_t> records_before = {0};
  for (int64_t i = 0; i < files; ++i) {
    std::vector<Tensor> element;
    FileName name;
    if (!numbers.Get(ctx, i, &element).ok() || !ToFileName(element, list, &name).ok() ||
        list.manifest->summary(name.number).damaged > 0) {
      return;
    }
    files_.push_back(name.number);
    records_before.push_back(records_before.back() + list.SlotsToRead(name.number));
  }
  records_before_ = std::move(records_before);
}

int64_t ReaderDataset::CardinalityInternal(tf::data::CardinalityOptions options) const {
  if (infinite_with_files_ &&
      input_datasets().front()->Cardinality(options) == kInfiniteCardinality) {
    return kInfiniteCardinality;
  }
  return records_before_.empty() ? kUnknownCardinality : records_before_.back();
}

std::unique_ptr<IteratorBase> ReaderDataset::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsTFRecord"});
}

absl::Status ReaderDataset::Get(tf::OpKernelContext* ctx, int64_t index,
                                std::vector<Tensor>* element) const {
  TF_RETURN_IF_ERROR(CheckRandomAccessCompatible(index));
  RecordBatch batch;
  TF_RETURN_IF_ERROR(GetRange(ctx, index, 1, &batch));
  return ToScalar(batch, &element->emplace_back());
}

absl::Status ReaderDataset::GetRange(tf::OpKernelContext* ctx, int64_t first, int64_t count,
                                     RecordBatch* batch) const {
  const FileList& list = *options_.list;
  if (options_.cycle_length > 1) {
    return InvalidArgument("random access needs the files in order: leave out num_parallel_reads");
  }
  return ToTf(CatchOutOfMemory([&]() -> Status {
    std::vector<uint64_t> slots;
    for (int64_t index = first; index < first + count; ++index) {
      const size_t i = std::upper_bound(records_before_.begin(), records_before_.end(), index) -
                       records_before_.begin() - 1;
      slots.push_back(list.manifest->first_slot(files_[i]) + list.first_slots[files_[i]] + index -
                      records_before_[i]);
    }
    std::call_once(catalog_made_,
                   [&] { catalog_.emplace(AnyFileSystem(), list.manifest, options_.index); });
    Gathered gathered;
    DATAOPS_RETURN_IF_ERROR(Gather(*catalog_, slots, CancelledBy(ctx), &gathered));
    *batch = std::move(gathered.batch);
    return gathered.losses.empty() ? Status() : gathered.losses.front().error;
  }));
}

}  // namespace dataops
