#include "cc/core/load/window_planner.h"

#include <algorithm>
#include <utility>

#include "cc/core/io/remote_files.h"
#include "cc/core/load/row_planner.h"

namespace dataops {

namespace {

constexpr uint64_t kMaxBatchesInOrder = 4096;  // Of one group.

uint64_t SizeOf(const std::vector<Range>& ranges) {
  uint64_t size = 0;
  for (const Range& range : ranges) size += range.size();
  return size;
}

// The segments of a window that has only the rows at `positions`.
std::vector<Segment> Subset(const WindowLayout& layout, const std::vector<Range>& positions) {
  std::vector<uint64_t> rows;
  for (const Range& range : positions) AppendNumbers(range, &rows);
  layout.view.ToRows(&rows);
  std::sort(rows.begin(), rows.end());
  std::vector<Segment> kept;
  auto segment = layout.segments.begin();
  for (const uint64_t row : rows) {
    while (row - segment->row >= segment->numbers.size()) ++segment;
    const uint64_t number = segment->numbers.begin + row - segment->row;
    if (kept.empty() || kept.back().row < segment->row || number > kept.back().numbers.end)
      kept.push_back({row, {number, number}});
    kept.back().numbers.end = number + 1;
  }
  return kept;
}

// A file counts once for each segment that it has records of.
uint64_t FilesOf(const WindowLayout& layout, const Selection& source) {
  uint64_t files = 0;
  for (const Segment& segment : layout.segments)
    source.SplitByFile(segment.numbers, [&](Range, const auto&) { ++files; });
  return files;
}

bool HasLargeRecords(const Selection& source) { return source.bytes() / source.size() >= 4096; }

// Small records cost more to pick out than to read.
bool IsSubsetCheaper(const Selection& source, uint64_t wanted, uint64_t rows) {
  return HasLargeRecords(source) ? wanted < rows - rows / 4 : wanted <= rows / 8;
}

const WindowView* ViewAt(const BatchGroupRef& group, size_t source, uint64_t position) {
  if (!group) return nullptr;
  for (const WindowView& view : group->views[source]) {
    if (view.positions.Contains(position)) return &view;
  }
  return nullptr;
}

// The numbers of the records at `positions` of an unshuffled source.
std::vector<Range> NumbersAt(const std::vector<Range>& positions, uint64_t size) {
  std::vector<Range> numbers;
  for (Range rest : positions) {
    for (; rest.size() > 0; rest.begin += numbers.back().size()) {
      const uint64_t first = rest.begin % size;
      numbers.push_back({first, first + std::min(rest.size(), size - first)});
    }
  }
  return numbers;
}

}  // namespace

WindowPlanner::WindowPlanner(const LoadPlan& plan, Catalog& catalog)
    : plan_(plan),
      catalog_(catalog),
      sources_(plan.mixture().sources()),
      sizes_(catalog),
      merged_(plan, catalog) {
  const OrderOptions& order = plan.order();
  if (order.shuffle == Shuffle::kInterleaved)
    interleaved_.emplace(*plan.manifest(), plan.schedule(), order.seed, order.window_bytes);
  if (plan.has_rows()) rows_ = std::make_unique<RowPlanner>(plan, catalog, sizes_);
}

WindowPlanner::~WindowPlanner() = default;

Status WindowPlanner::Plan(GroupRequest request, const Cancelled& cancelled, BatchGroup* group) {
  sizes_.Begin(cancelled);
  if (sizes_.awaited()) return Pending();
  const Schedule& schedule = plan_.schedule();
  Range& batches = request.batches;
  const uint64_t epoch_end = schedule.BatchAt(schedule.SliceOf(batches.begin).step.epoch + 1, 0);
  // Whoever asks for single steps will probably ask for more of the same window.
  if (plan_.shuffles_windows() && !plan_.has_long_units()) batches.end = epoch_end;
  batches.end = std::min(batches.end, epoch_end);
  if (rows_) {
    DATAOPS_RETURN_IF_ERROR(PlanRows(request, cancelled, group));
  } else {
    PlanRecords(request, group);
  }
  if (!sizes_.is_final()) return sizes_.awaited() ? Pending() : CancelledError();
  sizes_.ForgetFailures();
  return {};
}

Status WindowPlanner::PlanRows(GroupRequest request, const Cancelled& cancelled,
                               BatchGroup* group) {
  request = rows_->Begin(request, cancelled);
  *group = {request.batches, std::vector<std::vector<WindowView>>(sources_.size())};
  for (size_t source = 0; source < sources_.size(); ++source)
    PlanWindows(request, source, std::nullopt, group);
  return rows_->End();
}

void WindowPlanner::PlanRecords(GroupRequest request, BatchGroup* group) {
  Range& batches = request.batches;
  std::optional<WindowLayout> layout;
  if (interleaved_) {
    const InterleavedWindow window = interleaved_->WindowAround(batches.begin);
    layout = {{kAllPositions, window.first_offset, SizeOf(window.slots), window.shuffle_key},
              Concatenate(window.slots)};
    batches.end = window.batches.end;
    // These positions mean something only within their window.
    if (request.previous && !window.batches.Contains(request.previous->batches.begin))
      request.previous = nullptr;
  }
  *group = {batches, std::vector<std::vector<WindowView>>(sources_.size())};
  merged_.Plan(request, sizes_, group);
  for (size_t source = 0; plan_.shuffles_windows() && source < sources_.size(); ++source) {
    if (!merged_.Serves(source)) PlanWindows(request, source, layout, group);
  }
  if (!plan_.shuffles_windows()) {
    batches = group->batches;
    PlanInOrder(request, group);
  }
}

std::vector<Range> WindowPlanner::SourcePositions(const std::vector<Range>& positions,
                                                  size_t source) const {
  std::vector<Range> own;
  for (const Range& range : positions)
    AppendRange(plan_.mixture().SourcePositions(range, source), &own);
  return own;
}

uint64_t WindowPlanner::EndPosition(Range batches, size_t source) const {
  const std::vector<Range> positions = SourcePositions(plan_.PositionsOf(batches), source);
  return positions.empty() ? 0 : positions.back().end;
}

// Workers that take every n-th batch need records from all over the same ranges. Reading the other
// workers' records too costs less than a request for each of their own, unless those are far apart.
uint64_t WindowPlanner::MaxGap(const GroupRequest& request, const Selection& source) const {
  if (request.stride == 1) return 0;
  if (catalog_.latency()->slow()) return 256 << 10;
  return HasLargeRecords(source) ? 0 : 32 << 10;
}

void WindowPlanner::PlanInOrder(const GroupRequest& request, BatchGroup* group) {
  std::vector<size_t> separate;
  for (size_t source = 0; source < sources_.size(); ++source) {
    if (!merged_.Serves(source) && sources_[source].size() > 0) separate.push_back(source);
  }
  if (separate.empty()) return;
  std::vector<Range> positions;
  const auto measure = [&](uint64_t count) {
    positions = request.First(count).Positions(plan_);
    uint64_t bytes = 0;
    for (const size_t source : separate) {
      const Selection& records = sources_[source];
      bytes +=
          sizes_.BytesOf(records, NumbersAt(SourcePositions(positions, source), records.size()));
    }
    return bytes;
  };
  const uint64_t count =
      FitBatches(GuessCount(request, separate), std::min(request.count(), kMaxBatchesInOrder),
                 request.bytes, sizes_, measure);
  group->batches = request.First(count).batches;
  for (const size_t source : separate) {
    const Selection& records = sources_[source];
    const std::vector<Range> own = SourcePositions(positions, source);
    if (own.empty()) continue;
    const std::vector<Range> numbers = NumbersAt(own, records.size());
    const auto window =
        std::make_shared<Window>(records, Concatenate(numbers), sizes_, MaxGap(request, records));
    const uint64_t rows = SizeOf(own);
    for (const auto& [row, range] : Concatenate(own))
      group->views[source].push_back({range, range.begin - row, rows, std::nullopt, window});
    if (group->batches.end < request.batches.end) PrefetchIndexes(records, numbers.back().end - 1);
  }
}

// How many batches take `request.bytes` by the averages of their files.
uint64_t WindowPlanner::GuessCount(const GroupRequest& request,
                                   const std::vector<size_t>& sources) const {
  const uint64_t max_count = std::min(request.count(), kMaxBatchesInOrder);
  uint64_t count = 0;
  for (uint64_t bytes = 0; count < max_count && bytes < request.bytes; ++count) {
    const uint64_t batch = request.batches.begin + count * request.stride;
    const std::vector<Range> positions = plan_.PositionsOf({batch, batch + 1});
    for (const size_t source : sources) {
      const Selection& records = sources_[source];
      for (const Range& numbers : NumbersAt(SourcePositions(positions, source), records.size())) {
        records.SplitByFile(numbers, [&](Range part, const Selection::FileSpan& span) {
          bytes += span.BytesOf(part.size());
        });
      }
    }
  }
  return count;
}

// Opens the files that follow record `number`, so that planning need not wait for one after
// another.
void WindowPlanner::PrefetchIndexes(const Selection& source, uint64_t number) {
  constexpr size_t kMaxFiles = 16;
  if (!catalog_.latency()->slow()) return;
  const std::vector<Selection::FileSpan>& spans = source.spans();
  const size_t current = source.SpanOf(number);
  const uint64_t ahead = catalog_.latency()->bytes_ahead() / sources_.size();
  // A file may fit between this shard's batches, among the records of the other shards.
  const uint64_t step = plan_.schedule().step_size();
  const uint64_t others = step - step / plan_.schedule().options().pipelines;
  uint64_t bytes = spans[current].BytesOf(spans[current].numbers.end - number);
  for (size_t i = current + 1; i < spans.size() && i <= current + kMaxFiles && bytes < ahead; ++i) {
    if (spans[i].numbers.size() > others)
      sizes_.Prefetch(plan_.manifest()->FileOf(source.SlotOf(spans[i].numbers.begin)));
    bytes += spans[i].bytes;
  }
}

// Gives the source the windows that the first batch needs, and ends the group before the next.
void WindowPlanner::PlanWindows(const GroupRequest& request, size_t source,
                                const std::optional<WindowLayout>& layout, BatchGroup* group) {
  const uint64_t first = request.batches.begin;
  const std::vector<Range> positions = SourcePositions(plan_.PositionsOf(request.batches), source);
  const uint64_t end_of_first = EndPosition({first, first + 1}, source);
  std::vector<WindowView>& views = group->views[source];
  uint64_t served = 0;
  for (auto next = positions.begin();
       next != positions.end() && (views.empty() || served < end_of_first);) {
    const uint64_t position = std::max(next->begin, served);
    if (const WindowView* const kept = ViewAt(request.previous, source, position)) {
      views.push_back(*kept);
    } else if (rows_) {
      views.push_back(rows_->ViewAt(source, position, [&] {
        return WantedPositions(request, source, {position, kAllPositions.end});
      }));
    } else {
      views.push_back(ViewOf(layout ? *layout : StripedLayoutAt(plan_, source, position), request,
                             source, position));
    }
    served = views.back().positions.end;
    while (next != positions.end() && next->end <= served) ++next;
  }
  group->batches.end =
      views.size() > 1 ? first + 1 : FirstWhere(group->batches, [&](uint64_t last) {
        return EndPosition({first, last + 1}, source) > served;
      });
}

// The source's positions in the requested batches, as far as they lie `within`.
std::vector<Range> WindowPlanner::WantedPositions(GroupRequest request, size_t source,
                                                  Range within) const {
  if (request.stride > 1) {
    const uint64_t first = request.batches.begin;
    const uint64_t last = FirstWhere(request.batches, [&](uint64_t batch) {
      return EndPosition({first, batch + 1}, source) >= within.end;
    });
    request.batches.end = std::min(request.batches.end, last + 1);
    // A source with a tiny weight is missing from most batches, which are then too many to list.
    if (request.count() / 64 > within.size()) request.stride = 1;
  }
  std::vector<Range> wanted;
  for (const Range& range : SourcePositions(request.Positions(plan_), source)) {
    const Range overlap{std::max(range.begin, within.begin), std::min(range.end, within.end)};
    if (overlap.begin < overlap.end) wanted.push_back(overlap);
  }
  return wanted;
}

// Reads all of a shuffle's window, or the subset that is wanted from `position` on.
WindowView WindowPlanner::ViewOf(const WindowLayout& layout, const GroupRequest& request,
                                 size_t source, uint64_t position) {
  const Selection& records = sources_[source];
  WindowView view = layout.view;
  GroupRequest every_batch = request;
  every_batch.stride = 1;
  const std::vector<Range> own =
      WantedPositions(every_batch, source, {position, view.positions.end});
  const auto read_subset = [&](uint64_t end) {
    view.positions = {position, std::min(end, own.back().end)};
    view.window = std::make_shared<Window>(
        records, Subset(layout, WantedPositions(request, source, view.positions)), sizes_,
        MaxGap(request, records));
  };

  // A rank's first batch need not wait for a request to each of many small files in a bucket.
  if (!interleaved_ && request.batches.begin == 0 && plan_.schedule().options().pipelines > 1 &&
      IsRemote(plan_.manifest()->path(0))) {
    constexpr uint64_t kManyFiles = 128;
    const uint64_t end = EndPosition({0, 1}, source);
    const uint64_t files = std::min(FilesOf(layout, records), SizeOf(own));
    if (end > position && files > std::max(kManyFiles, 2 * (end - position))) {
      read_subset(end);
      return view;
    }
  }

  // A source's only window is kept for later requests, and so is one of shuffle="window".
  const bool is_kept = interleaved_ ? request.stride == 1
                                    : view.positions.end == kAllPositions.end &&
                                          request.batches.end != plan_.schedule().batches();
  uint64_t rows = view.pass_size;
  if (!is_kept && IsSubsetCheaper(records, SizeOf(own) / request.stride, rows)) {
    read_subset(own.back().end);
    rows = SizeOf(own);
  } else {
    view.window = std::make_shared<Window>(records, layout.segments, sizes_);
  }
  // The order sizes its windows by the averages of files. One that has got many long records is
  // read in several rounds, each for some of its positions.
  const uint64_t target = std::max<uint64_t>(
      std::max(plan_.order().window_bytes, request.max_bytes / 2) / sources_.size(), 1 << 20);
  if (const uint64_t bytes = view.window->record_bytes(); bytes / 2 > target)
    read_subset(position + std::max<uint64_t>(Scale(rows, target, bytes), 1));
  return view;
}

}  // namespace dataops
