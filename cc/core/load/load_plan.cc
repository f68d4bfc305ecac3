#include "cc/core/load/load_plan.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"
#include "cc/core/load/interleaved_order.h"
#include "cc/core/load/permutation.h"
#include "cc/core/load/shard_ranges.h"

namespace dataops {
namespace {

constexpr uint64_t kMinUnits = 8;

}  // namespace

Status LoadPlan::Create(std::shared_ptr<const Manifest> manifest, const ScheduleOptions& schedule,
                        const OrderOptions& order, std::shared_ptr<const LoadPlan>* created) {
  return CatchOutOfMemory([&] {
    const auto plan = std::make_shared<LoadPlan>();
    plan->manifest_ = std::move(manifest);
    plan->order_ = order;
    *created = plan;
    return plan->SetUp(schedule);
  });
}

Status LoadPlan::SetUp(const ScheduleOptions& schedule) {
  const Shuffle shuffle = order_.shuffle;
  uint64_t size = 0;
  DATAOPS_RETURN_IF_ERROR(SetUpSources(&size));
  DATAOPS_RETURN_IF_ERROR(Schedule::Create(size, schedule, &schedule_));
  if (shuffle == Shuffle::kGlobal)
    DATAOPS_RETURN_IF_ERROR(manifest_->RequirePlain("shuffle=\"global\"", "Use shuffle=True"));
  if (order_.window_bytes == 0)
    return Status(Code::kInvalidArgument, "window_bytes must be positive");
  if (shuffle == Shuffle::kInterleaved && !order_.selection.empty())
    return Status(Code::kInvalidArgument, "this order takes no selection");
  if (shuffle == Shuffle::kInterleaved && schedule_.first_step().origin != 0) {
    return Error(Code::kInvalidArgument, "shuffle=\"window\" resumes only at a step boundary, but ",
                 "start=", schedule.start, " lies inside a step of ", schedule_.step_size(),
                 " records. Use position_after, with the earlier batch size and shard count.");
  }
  if (shuffle == Shuffle::kStriped) {
    DATAOPS_RETURN_IF_ERROR(FirstEpochRanges(schedule_, order_.history, &first_epoch_));
    const std::vector<Selection>& sources = mixture_.sources();
    for (size_t source = 0; source < sources.size() && !has_rows(); ++source)
      striped_.emplace_back(sources[source], order_.window_bytes, sources.size());
  }
  digest_ = Digest();
  if (const uint64_t units = CountUnits(); units >= kMinUnits) units_per_epoch_ = units;
  return {};
}

// `size` is that of an epoch.
Status LoadPlan::SetUpSources(uint64_t* size) {
  if (!RowSource::AreDescribedBy(order_.selection)) {
    DATAOPS_RETURN_IF_ERROR(Mixture::Create(*manifest_, order_.selection,
                                            order_.shuffle == Shuffle::kStriped, &mixture_));
    *size = mixture_.records();
    return {};
  }
  DATAOPS_RETURN_IF_ERROR(RowSource::Create(*manifest_, order_.selection, order_.window_bytes,
                                            &mixture_, &row_sources_));
  for (const RowSource& source : row_sources_) {
    *size += source.size();
    order_.has_random_features |= source.spec().decoded->is_random();
    if (order_.shuffle == Shuffle::kGlobal && !source.spec().packs()) {
      return Status(Code::kInvalidArgument,
                    "shuffle=\"global\" would read a whole record again for each row of "
                    "sliding_windows. Use shuffle=True");
    }
  }
  return {};
}

uint64_t LoadPlan::Digest() const {
  const ScheduleOptions& options = schedule_.options();
  uint64_t digest =
      HashPair(order_.shuffle == Shuffle::kNone && !order_.has_random_features ? 0 : order_.seed,
               shuffles_windows() ? order_.window_bytes : 0);
  for (const int64_t argument :
       {static_cast<int64_t>(order_.shuffle), options.batch_size, options.epochs.value_or(-1),
        options.start, options.pipeline, options.pipelines, options.replicas_each,
        static_cast<int64_t>(options.drop_remainder)}) {
    digest = HashPair(digest, argument);
  }
  for (const std::string* text : {&order_.selection, &order_.history}) {
    if (!text->empty()) digest = HashPair(digest, Crc32c(text->data(), text->size()));
  }
  return digest;
}

uint64_t LoadPlan::CountUnits() const {
  if (order_.shuffle == Shuffle::kInterleaved)
    return InterleavedOrder(*manifest_, schedule_, order_.seed, order_.window_bytes).windows();
  uint64_t windows = 0;
  for (const StripedOrder& order : striped_) windows = std::max(windows, order.windows());
  for (size_t source = 0; source < row_sources_.size() && shuffles_windows(); ++source) {
    // Units do not end where these windows do, so each reads one window more than its share.
    const uint64_t own = row_sources_[source].windows();
    windows = std::max({windows, own / 4, std::min(own, kMinUnits)});
  }
  if (windows > 0)
    return std::min(windows / schedule_.options().pipelines, schedule_.steps_per_epoch());
  return manifest_->compressed_files() > 0 ? manifest_->files() : 0;
}

uint64_t LoadPlan::SeedOf(size_t source) const {
  return mixture_.sources().size() == 1 ? order_.seed : HashPair(Mix(order_.seed), source);
}

std::vector<Range> LoadPlan::PositionsOf(Range batches) const {
  const ScheduleOptions& options = schedule_.options();
  const BatchSlice first = schedule_.SliceOf(batches.begin),
                   last = schedule_.SliceOf(batches.end - 1);
  const Range own{first.shard_offset, last.shard_offset + last.size};
  if (order_.shuffle == Shuffle::kInterleaved) return {own};
  std::vector<Range> positions;
  const auto add = [&, start = first.step.epoch * schedule_.records()](Range offsets) {
    AppendRange({start + offsets.begin, start + offsets.end}, &positions);
  };
  if (order_.shuffle == Shuffle::kStriped && first.step.epoch == schedule_.first_step().epoch) {
    const uint64_t before = schedule_.SliceOf(0).shard_offset;
    first_epoch_.Visit({own.begin - before, own.end - before}, add);
  } else if (order_.shuffle == Shuffle::kStriped) {
    const uint64_t begin = ShardRange(schedule_.records(), options).begin;
    add({begin + own.begin, begin + own.end});
  } else if (options.pipelines == 1) {
    add({first.offset, last.offset + last.size});
  } else {
    for (uint64_t batch = batches.begin; batch < batches.end; ++batch) {
      const BatchSlice slice = schedule_.SliceOf(batch);
      add({slice.offset, slice.offset + slice.size});
    }
  }
  return positions;
}

void LoadPlan::ToNumbers(size_t source, std::vector<uint64_t>* positions) const {
  const bool shuffles = order_.shuffle == Shuffle::kGlobal;
  PermutePasses(mixture_.sources()[source].size(),
                shuffles ? std::optional(ShuffleKey{SeedOf(source)}) : std::nullopt, positions);
}

std::vector<uint64_t> LoadPlan::SlotsOf(uint64_t batch) const {
  std::vector<SourceRows> assigned = RowsOf(batch);
  std::vector<uint64_t> slots(schedule_.SliceOf(batch).size);
  for (size_t source = 0; source < assigned.size(); ++source) {
    auto& [rows, numbers] = assigned[source];
    ToNumbers(source, &numbers);
    mixture_.sources()[source].ToSlots(&numbers);
    for (size_t i = 0; i < rows.size(); ++i) slots[rows[i]] = numbers[i];
  }
  return slots;
}

std::vector<uint64_t> LoadPlan::NumbersOf(uint64_t batch) const {
  std::vector<uint64_t> numbers = std::move(RowsOf(batch).front().positions);
  ToNumbers(0, &numbers);
  return numbers;
}

std::vector<uint64_t> LoadPlan::RowSeeds(uint64_t batch, const std::vector<uint64_t>& slots) const {
  const std::vector<SourceRows> assigned = RowsOf(batch);
  const uint64_t epoch = schedule_.SliceOf(batch).step.epoch;
  std::vector<uint64_t> seeds(slots.size());
  for (size_t source = 0; source < assigned.size(); ++source) {
    const auto& [rows, positions] = assigned[source];
    const Selection& records = mixture_.sources()[source];
    std::vector<uint64_t> numbers = positions;
    if (!shuffles_windows()) ToNumbers(source, &numbers);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (shuffles_windows()) {
        // The copies of a record that is selected twice are told apart by their positions.
        const Range copies = records.NumbersOf(slots[rows[i]]);
        numbers[i] = copies.size() == 1 ? copies.begin : records.size() + positions[i];
      }
      const uint64_t pass =
          order_.shuffle == Shuffle::kInterleaved ? epoch : positions[i] / records.size();
      seeds[rows[i]] = HashPair(HashPair(HashPair(order_.seed, source), pass), numbers[i]);
    }
  }
  return seeds;
}

Range LoadPlan::BatchesOf(uint64_t unit) const {
  if (units_per_epoch_ == 0) {
    const uint64_t each = schedule_.options().replicas_each;
    const uint64_t begin = std::min<__uint128_t>(__uint128_t{unit} * each, schedule_.batches());
    return {begin, std::min(begin + each, schedule_.batches())};
  }
  const uint64_t epoch = schedule_.first_step().epoch + unit / units_per_epoch_;
  const bool follows_files = !shuffles_windows() && order_.selection.empty();
  const auto first_batch = [&](uint64_t part) {
    return schedule_.BatchAt(
        epoch, follows_files ? DivideUp(manifest_->first_slot(part), schedule_.step_size())
                             : schedule_.FirstStepOf(part, units_per_epoch_));
  };
  return {first_batch(unit % units_per_epoch_), first_batch(unit % units_per_epoch_ + 1)};
}

}  // namespace dataops
