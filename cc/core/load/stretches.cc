#include "cc/core/load/stretches.h"

#include "cc/core/base/bytes.h"

namespace dataops {

namespace {

constexpr uint64_t kMostEarlierRuns = 256;
constexpr uint64_t kMostEarlierPipelines = 1 << 20;  // Of all earlier runs together.

// What remains of `places` after each replica has taken `taken`.
Line Remaining(const Line& places, ScheduleOptions run, uint64_t taken) {
  Line remaining;
  for (run.pipeline = 0; run.pipeline < run.pipelines; ++run.pipeline) {
    const Range stretch = StretchOf(places.size(), run);
    places.Visit({stretch.begin + taken * run.replicas_each, stretch.end},
                 [&](Range range) { remaining.Append(range); });
  }
  return remaining;
}

}  // namespace

Range StretchOf(uint64_t places, const ScheduleOptions& options) {
  const uint64_t each = options.replicas_each, replicas = options.pipelines * each;
  return {ShareBegin(places, replicas, options.pipeline * each),
          ShareBegin(places, replicas, (options.pipeline + 1) * each)};
}

Status FirstStretch(const Schedule& schedule, std::string_view history, Line* stretch) {
  Line places;
  places.Append({0, schedule.records()});
  const ScheduleOptions& options = schedule.options();
  uint64_t unexplained = schedule.records() == 0 ? 0 : options.start % schedule.records();
  uint64_t work = 0;
  FieldReader fields(history);
  for (size_t run = 0; run < DivideUp(history.size(), 3 * sizeof(uint64_t)); ++run) {
    const uint64_t pipelines = fields.Number(), each = fields.Number(), taken = fields.Number();
    const bool fits = pipelines - 1 < Schedule::kMostReplicas &&
                      each - 1 < Schedule::kMostReplicas &&
                      taken <= unexplained / (pipelines * each);
    if (!fields.Expect(fits))
      return Status(Code::kInvalidArgument, "the earlier runs in `start` do not fit its position");
    if ((work += pipelines) > kMostEarlierPipelines || run >= kMostEarlierRuns) {
      return Error(Code::kInvalidArgument, "within one epoch, the shard count may change at most ",
                   kMostEarlierRuns, " times, among ", kMostEarlierPipelines, " shards in all");
    }
    ScheduleOptions earlier;
    earlier.pipelines = pipelines;
    earlier.replicas_each = each;
    places = Remaining(places, earlier, taken);
    unexplained -= taken * pipelines * each;
  }
  const uint64_t replicas = options.pipelines * options.replicas_each;
  if (unexplained % replicas != 0) {
    return Error(Code::kInvalidArgument, "start=", options.start, " does not divide among ",
                 replicas, " shards. With shuffle=True, pass the string that state_after gives.");
  }
  Range own = StretchOf(places.size(), options);
  own.begin += unexplained / options.pipelines;
  *stretch = {};
  places.Visit(own, [&](Range range) { stretch->Append(range); });
  return {};
}

}  // namespace dataops
