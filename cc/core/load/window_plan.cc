#include "cc/core/load/window_plan.h"

#include <algorithm>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

constexpr uint64_t kUnshuffledWindowBytes = 4 << 20;
constexpr uint64_t kRunsPerWindow = 64;
constexpr uint64_t kLongestRun = 8 << 20;
constexpr uint64_t kMostRuns = 1 << 18;  // Besides one for each file.
constexpr uint64_t kMostLanes = 8;

uint64_t DivideUp(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

}  // namespace

WindowPlanner::WindowPlanner(const Manifest& manifest, const Schedule& schedule,
                             const OrderOptions& order)
    : manifest_(manifest),
      schedule_(schedule),
      shuffled_(order.shuffle == Shuffle::kWindow),
      seed_(order.seed),
      window_bytes_(shuffled_ ? order.window_bytes : kUnshuffledWindowBytes) {
  // In file order, a pipeline has to read past the records of the others.
  const uint64_t sharers = shuffled_ ? schedule.options().pipelines : 1;
  const uint64_t windows = DivideUp(manifest.stream_bytes() / sharers, window_bytes_);
  spans_ = std::max<uint64_t>(1, std::min(windows, schedule.steps_per_epoch()));
  // A lane that starts inside a compressed file must inflate the part before it.
  if (spans_ > 1)
    lanes_ = std::clamp<uint64_t>(manifest.compressed_files() / sharers, 1, kMostLanes);
}

void WindowPlanner::LayOut(uint64_t epoch) {
  if (epoch_ && (epoch_ == epoch || !shuffled_)) return;
  const uint64_t run_bytes = std::max(std::min(window_bytes_ / kRunsPerWindow, kLongestRun),
                                      manifest_.stream_bytes() / kMostRuns + 1);
  std::vector<Run> runs;
  for (size_t file = 0; file < manifest_.files(); ++file) {
    const FileSummary& summary = manifest_.summary(file);
    const bool whole = !shuffled_ || summary.compression != Compression::kNone;
    const uint64_t cuts = std::min(summary.slots, whole ? 1 : summary.stream_bytes / run_bytes + 1);
    for (uint64_t i = 0; i < cuts; ++i) {
      const uint64_t first = Scale(summary.slots, i, cuts);
      runs.push_back({{file, first, Scale(summary.slots, i + 1, cuts) - first}});
    }
  }
  if (shuffled_) Random(HashPair(seed_, epoch)).Shuffle(&runs);
  for (size_t i = 1; i < runs.size(); ++i) {
    const Run& before = runs[i - 1];
    runs[i].place = before.place + before.segment.count;
    runs[i].bytes_before = before.bytes_before + BytesOf(before.segment.file, before.segment.count);
  }
  runs_ = std::move(runs);
  epoch_ = epoch;
}

const WindowPlanner::Run& WindowPlanner::RunAt(uint64_t place) const {
  return std::upper_bound(runs_.begin(), runs_.end(), place,
                          [](uint64_t wanted, const Run& run) { return wanted < run.place; })[-1];
}

uint64_t WindowPlanner::BytesOf(size_t file, uint64_t records) const {
  const FileSummary& summary = manifest_.summary(file);
  return Scale(summary.stream_bytes, records, summary.slots);
}

uint64_t WindowPlanner::BytesIn(const std::vector<Places>& lanes) const {
  const auto bytes_before = [this](uint64_t place) {
    const Run& run = RunAt(place);
    return run.bytes_before + BytesOf(run.segment.file, place - run.place);
  };
  uint64_t bytes = 0;
  for (const Places& lane : lanes) bytes += bytes_before(lane.end) - bytes_before(lane.begin);
  return bytes;
}

std::vector<WindowPlanner::Places> WindowPlanner::LanesOf(uint64_t origin, uint64_t first_step,
                                                          uint64_t end_step) const {
  if (!shuffled_) {
    return {{origin + first_step * schedule_.step_size(),
             std::min(origin + end_step * schedule_.step_size(), manifest_.slots())}};
  }
  const ScheduleOptions& options = schedule_.options();
  const uint64_t stretch = schedule_.PlacesBefore(options.pipeline);
  const uint64_t size = schedule_.PlacesBefore(options.pipeline + 1) - stretch;
  const uint64_t step_size = options.replicas_each * options.batch_size;
  // The last window includes a dropped remainder, so that chance decides which records it holds.
  const uint64_t end = end_step == schedule_.steps_per_epoch() ? size : end_step * step_size;
  std::vector<Places> lanes;
  for (uint64_t lane = 0; lane < lanes_; ++lane) {
    // Own places are dealt to the lanes in turn.
    const auto dealt = [&](uint64_t places) { return (places + lanes_ - 1 - lane) / lanes_; };
    const uint64_t begin = stretch + lane * (size / lanes_) + std::min(lane, size % lanes_);
    lanes.push_back({begin + dealt(first_step * step_size), begin + dealt(end)});
  }
  return lanes;
}

WindowPlan WindowPlanner::PlanAround(uint64_t batch) {
  const auto [epoch, origin, step] = schedule_.SliceOf(batch).step;
  LayOut(epoch);
  const uint64_t span =
      (static_cast<__uint128_t>(step + 1) * spans_ - 1) / schedule_.steps_per_epoch();
  uint64_t first = schedule_.FirstStepOf(span, spans_);
  uint64_t end = schedule_.FirstStepOf(span + 1, spans_);
  while (end - first > 1 && BytesIn(LanesOf(origin, first, end)) / 5 > window_bytes_ / 4) {
    const uint64_t middle = first + (end - first) / 2;
    (step < middle ? end : first) = middle;
  }

  WindowPlan plan;
  plan.first_batch = schedule_.BatchAt(epoch, first);
  plan.end_batch = schedule_.BatchAt(epoch, end);
  const std::vector<Places> lanes = LanesOf(origin, first, end);
  for (const Places& lane : lanes) {
    plan.size += lane.end - lane.begin;
    for (uint64_t place = lane.begin; place < lane.end; place += plan.segments.back().count) {
      const Run& run = RunAt(place);
      const uint64_t passed = place - run.place;
      plan.segments.push_back({run.segment.file, run.segment.first + passed,
                               std::min(run.segment.count - passed, lane.end - place)});
    }
  }
  plan.first_place = lanes.front().begin;
  if (shuffled_) {
    const ScheduleOptions& options = schedule_.options();
    plan.first_place = first * options.replicas_each * options.batch_size;
    plan.has_own_places = true;
    plan.shuffle_key = HashPair(HashPair(HashPair(seed_, epoch), options.pipeline), first);
  }
  return plan;
}

WindowPlan WindowPlanner::PlanFrom(uint64_t first_batch, uint64_t end_batch, uint64_t bytes) const {
  constexpr size_t kMostSegments = 64;
  const Slice first = schedule_.SliceOf(first_batch);
  WindowPlan plan;
  plan.first_batch = plan.end_batch = first_batch;
  plan.first_place = first.own_place;
  plan.has_own_places = true;
  for (uint64_t planned = 0;
       plan.end_batch < end_batch && planned < bytes && plan.segments.size() < kMostSegments;
       ++plan.end_batch) {
    const Slice slice = schedule_.SliceOf(plan.end_batch);
    if (slice.step.epoch != first.step.epoch) break;
    for (uint64_t place = slice.place, end = place + slice.size; place < end;) {
      const size_t file = manifest_.FileOf(place);
      const Segment segment{file, place - manifest_.first_slot(file),
                            std::min(end, manifest_.first_slot(file + 1)) - place};
      Segment* const last = plan.segments.empty() ? nullptr : &plan.segments.back();
      if (last != nullptr && last->file == file && last->first + last->count == segment.first) {
        last->count += segment.count;
      } else {
        plan.segments.push_back(segment);
      }
      place += segment.count;
      planned += BytesOf(file, segment.count) + 1;
    }
    plan.size += slice.size;
  }
  return plan;
}

}  // namespace dataops
