// Yields the records of groups, many in one call to our batch and our shuffle. Those of a cache are
// lent. Others are copied, since a few views would keep many groups alive.
#include <string>
#include <utility>

#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/groups/group_cursor.h"
#include "cc/kernels/reader/upstream_records.h"

namespace dataops {
namespace {

struct UngroupSettings {
  bool packs = false;
  bool are_cached = false;
  std::string counted;
  int64_t factor = 0;
};

class UngroupDataset final : public PluginDataset, public RecordLender {
 public:
  UngroupDataset(tf::OpKernelContext* ctx, UngroupSettings settings)
      : PluginDataset(ctx, {tf::DT_STRING}, {tf::PartialTensorShape({})}),
        settings_(std::move(settings)) {}

  bool KeepsRecordsInMemory() const override { return settings_.are_cached; }

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    const DatasetBase* counted = settings_.counted == "groups" ? &input() : nullptr;
    if (settings_.counted == "elements") counted = ElementsOfGroups(input());
    const int64_t count = counted ? counted->Cardinality(options) : kUnknownCardinality;
    if (settings_.factor < 0) return count == 0 ? 0 : kInfiniteCardinality;
    if (count < 0) return count;
    int64_t total = 0;
    const bool overflows = __builtin_mul_overflow(count, settings_.factor, &total);
    return overflows || settings_.factor == 0 ? kUnknownCardinality : total;
  }

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const UngroupSettings settings_;
};

class UngroupDataset::Iterator final : public StatefulIterator<UngroupDataset>,
                                       public RecordBatchReader {
 public:
  using StatefulIterator::StatefulIterator;

  absl::Status ReadBatch(IteratorContext* ctx, size_t size, RecordBatch* batch) override {
    const std::lock_guard lock(mutex_);
    return WithoutBadAlloc([&] {
      while (batch->records.size() < size) {
        bool ended = false;
        TF_RETURN_IF_ERROR(cursor_.Next(ctx, *input_, &ended));
        if (ended) break;
        if (dataset()->settings_.are_cached) {
          batch->blocks.push_back(cursor_.owner());
          batch->records.emplace_back(cursor_.record());
        } else {
          copier_.Append(cursor_.record(), batch);
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    return WithoutBadAlloc([&] {
      TF_RETURN_IF_ERROR(cursor_.Next(ctx, *input_, end_of_sequence));
      if (!*end_of_sequence) element->emplace_back(cursor_.record());
      return absl::OkStatus();
    });
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter* writer,
                         FieldWriter* fields) override {
    return cursor_.Save(prefix(), writer, fields);
  }

  absl::Status RestoreState(IteratorContext*, IteratorStateReader* reader,
                            FieldReader* fields) override {
    return cursor_.Restore(prefix(), reader, fields);
  }

  GroupCursor cursor_{0, dataset()->settings_.packs};
  RecordCopier copier_;
};

std::unique_ptr<IteratorBase> UngroupDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsUngroup"});
}

class UngroupKernel : public tf::data::DatasetOpKernel {
 public:
  explicit UngroupKernel(tf::OpKernelConstruction* ctx) : DatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("packs", &settings_.packs));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("are_cached", &settings_.are_cached));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("counted", &settings_.counted));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("factor", &settings_.factor));
  }

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    *output = new UngroupDataset(ctx, settings_);
  }

 private:
  UngroupSettings settings_;
};

REGISTER_KERNEL_BUILDER(Name("WindowDatasetV901").Device(tf::DEVICE_CPU), UngroupKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>UngroupDataset").Device(tf::DEVICE_CPU), UngroupKernel);

}  // namespace
}  // namespace dataops
