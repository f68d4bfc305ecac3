// `shuffle(...).repeat(...)` for records, in TensorFlow's order but a batch at a time.
#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "cc/core/reader/shuffle_buffer.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/reader/upstream_records.h"
#include "cc/kernels/strings/record_tensors.h"
#include "tensorflow/core/lib/random/philox_random.h"
#include "tensorflow/core/platform/random.h"

namespace dataops {
namespace {

// The stream of 32-bit numbers that TensorFlow draws for a pair of seeds.
class PhiloxStream {
 public:
  PhiloxStream(uint64_t seed, uint64_t seed2, uint64_t drawn = 0)
      : seed_(seed), seed2_(seed2), drawn_(drawn), philox_(seed, seed2) {
    philox_.Skip(drawn / kAtOnce);
    if (drawn % kAtOnce != 0) numbers_ = philox_();
  }

  uint32_t Next() {
    if (drawn_ % kAtOnce == 0) numbers_ = philox_();
    return numbers_[drawn_++ % kAtOnce];
  }

  void Save(FieldWriter* fields) const {
    for (const uint64_t number : {seed_, seed2_, drawn_}) fields->Number(number);
  }
  static PhiloxStream Restore(FieldReader* fields) {
    return {fields->Number(), fields->Number(), fields->Number()};
  }

 private:
  static constexpr int kAtOnce = tf::random::PhiloxRandom::kResultElementCount;

  uint64_t seed_, seed2_, drawn_;
  tf::random::PhiloxRandom philox_;
  tf::random::PhiloxRandom::ResultType numbers_;
};

// TensorFlow copies a dataset whenever it rewrites the graph. The copies share this.
struct EpochSeeds {
  int64_t seed = 0, seed2 = 0;
  std::atomic<uint64_t> epochs = 0;  // That have begun, in any iterator.

  static std::shared_ptr<EpochSeeds> Find(int64_t identity, int64_t seed, int64_t seed2) {
    static auto& mutex = *new std::mutex;
    static auto& all = *new std::map<int64_t, std::weak_ptr<EpochSeeds>>;
    const std::lock_guard lock(mutex);
    for (auto entry = all.begin(); entry != all.end();) {
      entry = entry->second.expired() ? all.erase(entry) : std::next(entry);
    }
    std::shared_ptr<EpochSeeds> seeds = all[identity].lock();
    if (seeds) return seeds;
    all[identity] = seeds = std::make_shared<EpochSeeds>();
    const bool unseeded = seed == 0 && seed2 == 0;
    seeds->seed = unseeded ? tf::random::New64() : seed;
    seeds->seed2 = unseeded ? tf::random::New64() : seed2;
    return seeds;
  }
};

struct ShuffleSettings {
  int64_t buffer_size = 0;
  int64_t count = 1;  // Of epochs, or -1 for ever.
  bool reshuffles = true;
  std::shared_ptr<EpochSeeds> seeds;

  PhiloxStream BeginEpoch() const {
    if (!reshuffles) return PhiloxStream(seeds->seed, seeds->seed2);
    PhiloxStream parent(seeds->seed, seeds->seed2, 2 * seeds->epochs++);
    return {parent.Next(), parent.Next()};
  }
};

// A ShuffleBuffer for records that a cache holds, of which copies would double the memory.
class BorrowingBuffer {
 public:
  size_t size() const { return records_.size(); }

  void Add(std::string_view record, BlockRef owner) {
    records_.emplace_back(record, std::move(owner));
  }

  void Draw(uint32_t random, RecordBatch* batch) {
    records_[random % records_.size()].swap(records_.front());
    batch->blocks.push_back(std::move(records_.front().second));
    batch->records.push_back(records_.front().first);
    records_.pop_front();
  }

  void Save(FieldWriter* fields) const {
    fields->Number(records_.size());
    for (const auto& [record, owner] : records_) fields->Text(record);
  }

  void Restore(FieldReader* fields) {
    records_.clear();
    RecordCopier copier;
    for (uint64_t left = fields->Number(); left > 0 && fields->ok(); --left) {
      RecordBatch copy;
      copier.Append(fields->Text(), &copy);
      Add(copy.records.front(), copy.blocks.front());
    }
  }

 private:
  std::deque<std::pair<std::string_view, BlockRef>> records_;
};

class ShuffleDataset final : public PluginDataset {
 public:
  ShuffleDataset(tf::OpKernelContext* ctx, ShuffleSettings settings)
      : PluginDataset(ctx, {tf::DT_STRING}, {tf::PartialTensorShape({})}),
        settings_(std::move(settings)) {}

  int64_t CardinalityInternal(tf::data::CardinalityOptions options) const override {
    const int64_t records = input().Cardinality(options);
    if (settings_.count < 0 && records != 0) return kInfiniteCardinality;
    if (records <= 0) return records;
    int64_t total = 0;
    return __builtin_mul_overflow(records, settings_.count, &total) ? kUnknownCardinality : total;
  }

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;

  const ShuffleSettings settings_;
};

class ShuffleDataset::Iterator final : public StatefulIterator<ShuffleDataset>,
                                       public RecordBatchReader {
 public:
  using StatefulIterator::StatefulIterator;

  absl::Status Initialize(IteratorContext*) override {
    const auto* const lender = dynamic_cast<const RecordLender*>(&dataset()->input());
    borrows_ = lender != nullptr && lender->KeepsRecordsInMemory();
    random_ = settings().BeginEpoch();
    return absl::OkStatus();
  }

  absl::Status ReadBatch(IteratorContext* ctx, size_t size, RecordBatch* batch) override {
    const std::lock_guard lock(mutex_);
    return WithoutBadAlloc([&] {
      while (batch->records.size() < size && phase_ != kEnded) {
        TF_RETURN_IF_ERROR(Advance(ctx, size - batch->records.size(), batch));
      }
      return absl::OkStatus();
    });
  }

 private:
  // As in TensorFlow, the input's iterator is made when the first record is wanted. It exists only
  // while reading.
  enum Phase : uint64_t { kUnopened, kReading, kDraining, kEnded };

  const ShuffleSettings& settings() const { return dataset()->settings_; }

  size_t buffered() const { return borrows_ ? borrowed_.size() : buffer_.size(); }

  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    RecordBatch record;
    TF_RETURN_IF_ERROR(ReadBatch(ctx, 1, &record));
    *end_of_sequence = record.records.empty();
    return *end_of_sequence ? absl::OkStatus() : ToScalar(record, &element->emplace_back());
  }

  // Appends at most `wanted` records.
  absl::Status Advance(IteratorContext* ctx, size_t wanted, RecordBatch* batch) {
    if (IsCancelled(ctx)) return ToTf(CancelledError());
    if (phase_ == kUnopened) {
      TF_RETURN_IF_ERROR(OpenInput(ctx));
      phase_ = kReading;
    }
    if (phase_ == kReading) return Refill(ctx, wanted, batch);
    if (buffered() == 0) return EndEpoch(ctx);
    for (; wanted > 0 && buffered() > 0; --wanted) Draw(batch);
    return absl::OkStatus();
  }

  // A record leaves whenever the buffer is full, so no more are read than can enter it.
  absl::Status Refill(IteratorContext* ctx, size_t wanted, RecordBatch* batch) {
    constexpr size_t kRecordsPerRead = 64;  // They should stay in the cache until they are copied.
    const size_t capacity = settings().buffer_size;
    const size_t count =
        std::min(capacity - buffered() + std::min(wanted, kRecordsPerRead) - 1, kRecordsPerRead);
    RecordBatch read;
    const absl::Status status = ReadRecords(ctx, *input_, count, &input_copier_, &read);
    for (size_t i = 0; i < read.records.size(); ++i) {
      borrows_ ? borrowed_.Add(read.records[i], std::move(read.blocks[i]))
               : buffer_.Add(read.records[i]);
      if (buffered() == capacity) Draw(batch);
      epoch_is_empty_ = false;
    }
    if (status.ok() && read.records.size() < count) {
      phase_ = kDraining;
      input_.reset();
    }
    return status;
  }

  void Draw(RecordBatch* batch) {
    if (borrows_) return borrowed_.Draw(random_.Next(), batch);
    output_copier_.Append(buffer_.Draw(random_.Next()), batch);
  }

  absl::Status EndEpoch(IteratorContext* ctx) {
    // A worker of a tf.data service may get nothing in one epoch, and something in the next.
    const bool stays_empty =
        epoch_is_empty_ && settings().count < 0 && ctx->split_providers().empty();
    if (++epochs_ == static_cast<uint64_t>(settings().count) || stays_empty) {
      phase_ = kEnded;
      return absl::OkStatus();
    }
    phase_ = kUnopened;
    epoch_is_empty_ = true;
    random_ = settings().BeginEpoch();
    for (const auto& provider : ctx->split_providers()) TF_RETURN_IF_ERROR(provider->Reset());
    return absl::OkStatus();
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter*,
                         FieldWriter* fields) override {
    fields->Number(phase_);
    fields->Number(epochs_);
    fields->Number(epoch_is_empty_);
    fields->Number(settings().seeds->epochs);
    random_.Save(fields);
    borrows_ ? borrowed_.Save(fields) : buffer_.Save(fields);
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext* ctx, IteratorStateReader*,
                            FieldReader* fields) override {
    phase_ = kEnded;  // In case the checkpoint is malformed.
    input_.reset();
    const uint64_t phase = fields->Number();
    epochs_ = fields->Number();
    epoch_is_empty_ = fields->Number();
    const uint64_t begun = fields->Number();
    random_ = PhiloxStream::Restore(fields);
    borrows_ ? borrowed_.Restore(fields) : buffer_.Restore(fields);
    fields->Expect(phase <= kEnded && buffered() < static_cast<uint64_t>(settings().buffer_size));
    fields->Expect(phase == kEnded || epochs_ < static_cast<uint64_t>(settings().count));
    if (!fields->ok()) return Malformed();
    if (phase == kReading) TF_RETURN_IF_ERROR(OpenInput(ctx));
    settings().seeds->epochs = begun;
    phase_ = static_cast<Phase>(phase);
    return absl::OkStatus();
  }

  Phase phase_ = kUnopened;
  uint64_t epochs_ = 0;  // That have ended.
  bool epoch_is_empty_ = true;
  PhiloxStream random_{0, 0};
  bool borrows_ = false;  // Which of the buffers is in use. It is never full between calls.
  ShuffleBuffer buffer_;
  BorrowingBuffer borrowed_;
  RecordCopier input_copier_, output_copier_;
};

std::unique_ptr<IteratorBase> ShuffleDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsShuffle"});
}

class ShuffleKernel : public tf::data::DatasetOpKernel {
 public:
  explicit ShuffleKernel(tf::OpKernelConstruction* ctx) : DatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("reshuffle_each_iteration", &reshuffles_));
  }

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    ShuffleSettings settings;
    int64_t seed = 0, seed2 = 0, identity = 0;
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "buffer_size", &settings.buffer_size));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "count", &settings.count));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "seed", &seed));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "seed2", &seed2));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "seed_generator", &identity));
    OP_REQUIRES(ctx, settings.buffer_size > 0 && (settings.count > 0 || settings.count == -1),
                InvalidArgument("buffer_size must be positive, and count positive or -1"));
    settings.reshuffles = reshuffles_;
    settings.seeds = EpochSeeds::Find(identity, seed, seed2);
    *output = new ShuffleDataset(ctx, std::move(settings));
  }

 private:
  bool reshuffles_ = true;
};

REGISTER_KERNEL_BUILDER(Name("ShuffleDatasetV900").Device(tf::DEVICE_CPU), ShuffleKernel);

}  // namespace
}  // namespace dataops
