#include "cc/core/load/shard_ranges.h"

#include "cc/core/base/bytes.h"

namespace dataops {

namespace {

constexpr uint64_t kMaxEarlierRuns = 256;
constexpr uint64_t kMaxEarlierPipelines = 1 << 20;  // Of all earlier runs together.

// What remains of `offsets` after each replica has taken `taken`.
RangeList Remaining(const RangeList& offsets, ScheduleOptions run, uint64_t taken) {
  RangeList remaining;
  for (run.pipeline = 0; run.pipeline < run.pipelines; ++run.pipeline) {
    const Range shard = ShardRange(offsets.size(), run);
    offsets.Visit({shard.begin + taken * run.replicas_each, shard.end},
                  [&](Range range) { remaining.Append(range); });
  }
  return remaining;
}

}  // namespace

Range ShardRange(uint64_t count, const ScheduleOptions& options) {
  const uint64_t each = options.replicas_each, replicas = options.pipelines * each;
  return {ShareBegin(count, replicas, options.pipeline * each),
          ShareBegin(count, replicas, (options.pipeline + 1) * each)};
}

Status FirstEpochRanges(const Schedule& schedule, std::string_view history, RangeList* shard) {
  RangeList offsets;
  offsets.Append({0, schedule.records()});
  const ScheduleOptions& options = schedule.options();
  uint64_t before_start = schedule.records() == 0 ? 0 : options.start % schedule.records();
  uint64_t earlier_pipelines = 0;
  FieldReader fields(history);
  for (size_t run = 0; run < DivideUp(history.size(), 3 * sizeof(uint64_t)); ++run) {
    const uint64_t pipelines = fields.Number(), each = fields.Number(), taken = fields.Number();
    const bool fits = pipelines - 1 < Schedule::kMaxReplicas && each - 1 < Schedule::kMaxReplicas &&
                      taken <= before_start / (pipelines * each);
    if (!fields.Expect(fits))
      return Status(Code::kInvalidArgument, "the earlier runs in `start` do not fit its position");
    if ((earlier_pipelines += pipelines) > kMaxEarlierPipelines || run >= kMaxEarlierRuns) {
      return Error(Code::kInvalidArgument, "within one epoch, the shard count may change at most ",
                   kMaxEarlierRuns, " times, among ", kMaxEarlierPipelines, " shards in all");
    }
    ScheduleOptions earlier;
    earlier.pipelines = pipelines;
    earlier.replicas_each = each;
    offsets = Remaining(offsets, earlier, taken);
    before_start -= taken * pipelines * each;
  }
  const uint64_t replicas = options.pipelines * options.replicas_each;
  if (before_start % replicas != 0) {
    return Error(Code::kInvalidArgument, "start=", options.start, " does not divide among ",
                 replicas, " shards. With shuffle=True, pass the string that state_after gives.");
  }
  Range own = ShardRange(offsets.size(), options);
  own.begin += before_start / options.pipelines;
  *shard = {};
  offsets.Visit(own, [&](Range range) { shard->Append(range); });
  return {};
}

}  // namespace dataops
