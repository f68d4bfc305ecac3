#include "cc/core/load/schedule.h"

#include <algorithm>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

constexpr int64_t kMaxBatchSize = int64_t{1} << 31;

Status CheckRange(const char* name, int64_t value, int64_t lowest, int64_t highest) {
  if (value >= lowest && value <= highest) return {};
  return Error(Code::kInvalidArgument, name, " must be from ", lowest, " to ", highest, ", got ",
               value);
}

}  // namespace

Status Schedule::Create(uint64_t records, const ScheduleOptions& options, Schedule* schedule) {
  DATAOPS_RETURN_IF_ERROR(CheckRange("batch_size", options.batch_size, 1, kMaxBatchSize));
  DATAOPS_RETURN_IF_ERROR(CheckRange("the shard count", options.pipelines, 1, kMaxReplicas));
  DATAOPS_RETURN_IF_ERROR(
      CheckRange("the shard index", options.pipeline, 0, options.pipelines - 1));
  DATAOPS_RETURN_IF_ERROR(CheckRange("the replicas of a shard", options.replicas_each, 1,
                                     kMaxReplicas / options.pipelines));
  const int64_t max_epochs = (kEndless - 1) / (records + options.replicas_each);
  DATAOPS_RETURN_IF_ERROR(CheckRange("epochs", options.epochs.value_or(0), 0, max_epochs));
  DATAOPS_RETURN_IF_ERROR(
      CheckRange("start", options.start, 0, options.epochs.value_or(max_epochs) * records));

  Schedule& made = *schedule = {};
  made.options_ = options;
  made.records_ = records;
  made.replicas_ = options.pipelines * options.replicas_each;
  if (!options.epochs && made.steps_per_epoch() == 0) {
    return Error(Code::kInvalidArgument,
                 "epochs=None would repeat nothing for ever: the files hold ", records,
                 " records, and a step takes ", made.step_size());
  }
  if (records == 0) return {};
  const uint64_t offset = options.start % records;
  made.first_ = {options.start / records, offset % made.step_size(), offset / made.step_size()};
  made.first_epoch_steps_ = made.StepsFrom(made.first_.origin) - made.first_.step;
  made.batches_ = kEndless;
  if (options.epochs) made.batches_ = made.BatchAt(*options.epochs, 0);
  return {};
}

uint64_t Schedule::StepsFrom(uint64_t origin) const {
  return (records_ - origin + (options_.drop_remainder ? 0 : step_size() - 1)) / step_size();
}

Step Schedule::StepOf(uint64_t steps_done) const {
  if (steps_done < first_epoch_steps_) {
    return {first_.epoch, first_.origin, first_.step + steps_done};
  }
  const uint64_t later = steps_done - first_epoch_steps_;
  const uint64_t each = std::max<uint64_t>(steps_per_epoch(), 1);
  return {first_.epoch + 1 + later / each, 0, later % each};
}

BatchSlice Schedule::SliceOf(uint64_t batch) const {
  const uint64_t each = options_.replicas_each, first_replica = options_.pipeline * each;
  const uint64_t replica = first_replica + batch % each;
  const Step step = StepOf(batch / each);
  const uint64_t offset = step.origin + step.step * step_size();
  const uint64_t size = std::min(step_size(), records_ - offset);
  const uint64_t begin = ShareBegin(size, replicas_, replica);
  return {
      step, offset + begin,
      step.step * each * options_.batch_size + begin - ShareBegin(size, replicas_, first_replica),
      ShareBegin(size, replicas_, replica + 1) - begin};
}

uint64_t Schedule::BatchAt(uint64_t epoch, uint64_t step) const {
  if (epoch < first_.epoch) return 0;
  const __uint128_t steps =
      epoch == first_.epoch
          ? std::min(step - std::min(step, first_.step), first_epoch_steps_)
          : static_cast<__uint128_t>(epoch - first_.epoch - 1) * steps_per_epoch() +
                first_epoch_steps_ + std::min(step, steps_per_epoch());
  return std::min<__uint128_t>(steps * options_.replicas_each, batches_);
}

uint64_t Schedule::FirstStepOf(uint64_t part, uint64_t parts) const {
  return Scale(steps_per_epoch(), part, parts);
}

Status Schedule::PositionAfter(int64_t steps, uint64_t* position) const {
  const uint64_t most =
      options_.epochs ? batches_ / options_.replicas_each : kEndless / step_size();
  DATAOPS_RETURN_IF_ERROR(CheckRange("steps", steps, 0, most));
  const Step next = StepOf(steps);
  *position =
      steps == 0 ? options_.start : next.epoch * records_ + next.origin + next.step * step_size();
  return {};
}

}  // namespace dataops
