#include "cc/core/load/interleaved_order.h"

#include <algorithm>

#include "cc/core/base/random.h"
#include "cc/core/load/shard_ranges.h"

namespace dataops {
namespace {

constexpr uint64_t kRunsPerWindow = 64;
constexpr uint64_t kMaxRunBytes = 8 << 20;
constexpr uint64_t kMaxRuns = 1 << 18;  // Besides one for each file.
constexpr uint64_t kMaxStreams = 8;

}  // namespace

InterleavedOrder::InterleavedOrder(const Manifest& manifest, const Schedule& schedule,
                                   uint64_t seed, uint64_t window_bytes)
    : manifest_(manifest), schedule_(schedule), seed_(seed), window_bytes_(window_bytes) {
  const uint64_t pipelines = schedule.options().pipelines;
  const uint64_t needed = DivideUp(manifest.stream_bytes() / pipelines, window_bytes_);
  windows_ = std::max<uint64_t>(1, std::min(needed, schedule.steps_per_epoch()));
  // A stream that starts inside a compressed file must inflate the part before it.
  if (windows_ > 1)
    streams_ = std::clamp<uint64_t>(manifest.compressed_files() / pipelines, 1, kMaxStreams);
}

void InterleavedOrder::ShuffleRuns(uint64_t epoch) {
  if (epoch_ == epoch) return;
  const uint64_t run_bytes = std::max(std::min(window_bytes_ / kRunsPerWindow, kMaxRunBytes),
                                      manifest_.stream_bytes() / kMaxRuns + 1);
  std::vector<Run> runs;
  for (size_t file = 0; file < manifest_.files(); ++file) {
    const FileSummary& summary = manifest_.summary(file);
    const bool whole = summary.compression != Compression::kNone;
    const uint64_t count =
        std::min(summary.slots, whole ? 1 : summary.stream_bytes / run_bytes + 1);
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t first = Scale(summary.slots, i, count);
      runs.push_back({file, first, Scale(summary.slots, i + 1, count) - first});
    }
  }
  Random(HashPair(seed_, epoch)).Shuffle(&runs);
  for (size_t i = 1; i < runs.size(); ++i) {
    const Run& before = runs[i - 1];
    runs[i].offset = before.offset + before.count;
    runs[i].bytes_before = before.bytes_before + BytesOf(before.file, before.count);
  }
  runs_ = std::move(runs);
  epoch_ = epoch;
}

const InterleavedOrder::Run& InterleavedOrder::RunAt(uint64_t offset) const {
  return std::upper_bound(runs_.begin(), runs_.end(), offset,
                          [](uint64_t wanted, const Run& run) { return wanted < run.offset; })[-1];
}

uint64_t InterleavedOrder::BytesOf(size_t file, uint64_t records) const {
  const FileSummary& summary = manifest_.summary(file);
  return Scale(summary.stream_bytes, records, summary.slots);
}

uint64_t InterleavedOrder::BytesIn(const std::vector<Range>& streams) const {
  const auto bytes_before = [this](uint64_t offset) {
    const Run& run = RunAt(offset);
    return run.bytes_before + BytesOf(run.file, offset - run.offset);
  };
  uint64_t bytes = 0;
  for (const Range& stream : streams)
    bytes += bytes_before(stream.end) - bytes_before(stream.begin);
  return bytes;
}

std::vector<Range> InterleavedOrder::StreamsOf(uint64_t first_step, uint64_t end_step) const {
  const ScheduleOptions& options = schedule_.options();
  const Range own = ShardRange(manifest_.slots(), options);
  const uint64_t shard = own.begin, size = own.size();
  const uint64_t step_size = options.replicas_each * options.batch_size;
  // The last window includes a dropped remainder, so that chance decides which records it holds.
  const uint64_t end = end_step == schedule_.steps_per_epoch() ? size : end_step * step_size;
  std::vector<Range> streams;
  for (uint64_t stream = 0; stream < streams_; ++stream) {
    // The pipeline's offsets go to the streams round-robin.
    const auto assigned = [&](uint64_t offsets) {
      return (offsets + streams_ - 1 - stream) / streams_;
    };
    const uint64_t begin = shard + stream * (size / streams_) + std::min(stream, size % streams_);
    streams.push_back({begin + assigned(first_step * step_size), begin + assigned(end)});
  }
  return streams;
}

InterleavedWindow InterleavedOrder::WindowAround(uint64_t batch) {
  const auto [epoch, origin, step] = schedule_.SliceOf(batch).step;
  ShuffleRuns(epoch);
  const uint64_t number =
      (static_cast<__uint128_t>(step + 1) * windows_ - 1) / schedule_.steps_per_epoch();
  uint64_t first = schedule_.FirstStepOf(number, windows_);
  uint64_t end = schedule_.FirstStepOf(number + 1, windows_);
  while (end - first > 1 && BytesIn(StreamsOf(first, end)) / 5 > window_bytes_ / 4) {
    const uint64_t middle = first + (end - first) / 2;
    (step < middle ? end : first) = middle;
  }

  const ScheduleOptions& options = schedule_.options();
  InterleavedWindow window{{schedule_.BatchAt(epoch, first), schedule_.BatchAt(epoch, end)},
                           first * options.replicas_each * options.batch_size,
                           {},
                           {HashPair(HashPair(seed_, epoch), options.pipeline), first}};
  for (const Range& stream : StreamsOf(first, end)) {
    for (uint64_t offset = stream.begin; offset < stream.end;
         offset += window.slots.back().size()) {
      const Run& run = RunAt(offset);
      const uint64_t passed = offset - run.offset;
      const uint64_t slot = manifest_.first_slot(run.file) + run.first + passed;
      window.slots.push_back({slot, slot + std::min(run.count - passed, stream.end - offset)});
    }
  }
  return window;
}

}  // namespace dataops
