// Cuts the stream of positions that `load` walks into steps, and steps into batches.
#ifndef CC_CORE_LOAD_SCHEDULE_H_
#define CC_CORE_LOAD_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/core/base/status.h"

namespace dataops {

// A step gives one batch to each replica. The replicas are divided evenly among input pipelines,
// and a pipeline yields the batches of its own replicas in turn.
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
  uint64_t shard_offset = 0;  // How many offsets of this epoch's earlier batches this pipeline has.
  uint64_t size = 0;
};

// Where the share of `replica` begins if `offsets` are divided evenly.
inline uint64_t ShareBegin(uint64_t offsets, uint64_t replicas, uint64_t replica) {
  return replica * (offsets / replicas) + std::min(replica, offsets % replicas);
}

// Batches are numbered from 0, which is at `start`, and only this pipeline's count.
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
  // Where `span` begins if an epoch's steps are cut evenly into `spans`.
  uint64_t FirstStepOf(uint64_t span, uint64_t spans) const;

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
