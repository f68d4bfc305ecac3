// Divides the epochs of a `load` into steps, and the steps into batches. It deals in numbers alone,
// and LoadPlan maps those to records. An *offset* counts the records of one epoch in the order of
// that epoch, and a *position* counts over all epochs: epoch * records + offset.
//
// Example, with 11 records, a batch size of 2 and two pipelines of one replica each:
//
//   step          0       1       2
//   pipeline 0   0 1     4 5     8 9
//   pipeline 1   2 3     6 7     10
#ifndef CC_CORE_LOAD_SCHEDULE_H_
#define CC_CORE_LOAD_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/core/base/status.h"

namespace dataops {

// A step gives one batch to each replica. The replicas are divided evenly among input pipelines,
// and a pipeline yields the batches of its own replicas one after the other.
struct ScheduleOptions {
  int64_t batch_size = 1;
  std::optional<int64_t> epochs = 1;  // Unset: endless.
  int64_t start = 0;
  int64_t pipeline = 0;
  int64_t pipelines = 1;
  int64_t replicas_each = 1;
  bool drop_remainder = false;
};

// The steps of an epoch begin at the offsets `origin + step * step_size`.
struct Step {
  uint64_t epoch = 0;
  uint64_t origin = 0;  // Not 0 only in the first epoch, if `start` lies within a step.
  uint64_t step = 0;
};

// The offsets of one batch.
struct BatchSlice {
  Step step;
  uint64_t offset = 0;
  uint64_t shard_offset = 0;  // How many records this pipeline has before it in the epoch.
  uint64_t size = 0;
};

// Where the share of `replica` begins if `count` offsets are divided evenly.
inline uint64_t ShareBegin(uint64_t count, uint64_t replicas, uint64_t replica) {
  return replica * (count / replicas) + std::min(replica, count % replicas);
}

// It numbers only this pipeline's batches, with 0 for the one at `start`.
class Schedule {
 public:
  static constexpr uint64_t kEndless = uint64_t{1} << 62;
  static constexpr int64_t kMaxReplicas = 1 << 24;

  static Status Create(uint64_t records, const ScheduleOptions& options, Schedule* schedule);

  const ScheduleOptions& options() const { return options_; }
  uint64_t records() const { return records_; }
  uint64_t step_size() const { return replicas_ * options_.batch_size; }
  uint64_t steps_per_epoch() const { return StepsFrom(0); }
  uint64_t batches() const { return batches_; }  // Or kEndless.
  const Step& first_step() const { return first_; }

  BatchSlice SliceOf(uint64_t batch) const;
  // The first batch at or after step `step` of `epoch`, or batches() if there is none.
  uint64_t BatchAt(uint64_t epoch, uint64_t step) const;
  // Where `part` begins if an epoch's steps are divided evenly into `parts`.
  uint64_t FirstStepOf(uint64_t part, uint64_t parts) const;

  Status PositionAfter(int64_t steps, uint64_t* position) const;

 private:
  uint64_t StepsFrom(uint64_t origin) const;
  Step StepOf(uint64_t steps_done) const;

  ScheduleOptions options_;
  uint64_t records_ = 0;
  uint64_t replicas_ = 1;
  Step first_;
  uint64_t first_epoch_steps_ = 0;
  uint64_t batches_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_SCHEDULE_H_
