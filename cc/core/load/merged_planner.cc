#include "cc/core/load/merged_planner.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/memory_quota.h"

namespace dataops {

namespace {

constexpr uint64_t kMaxResidentBytes = 16 << 20;  // Of the sources of an unshuffled mix together.
constexpr uint64_t kBytesPerRow = 48;             // Of the tables, beside the record.

// Returns the distinct slots of all tables in ascending order, and replaces each slot in the tables
// with its index among those.
std::vector<uint64_t> SortSlots(std::vector<RowTable>* tables) {
  uint64_t count = 0, low = UINT64_MAX, high = 0;
  for (const RowTable& table : *tables) {
    count += table.rows.size();
    for (const uint64_t slot : table.rows) low = std::min(low, slot), high = std::max(high, slot);
  }
  std::vector<uint64_t> sorted;
  if (count == 0) return sorted;
  sorted.reserve(count);
  if ((high - low) / 64 > count) {
    for (const RowTable& table : *tables)
      sorted.insert(sorted.end(), table.rows.begin(), table.rows.end());
    std::sort(sorted.begin(), sorted.end());
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    for (RowTable& table : *tables) {
      for (uint64_t& slot : table.rows) slot = LastNotAbove(sorted, slot);
    }
    return sorted;
  }
  // Dense slots, which may be millions, are sorted by a bitmap in linear time.
  std::vector<uint64_t> bits((high - low) / 64 + 1), before(bits.size());
  for (const RowTable& table : *tables) {
    for (const uint64_t slot : table.rows)
      bits[(slot - low) / 64] |= uint64_t{1} << (slot - low) % 64;
  }
  for (size_t word = 0; word < bits.size(); ++word) {
    before[word] = sorted.size();
    for (uint64_t rest = bits[word]; rest != 0; rest &= rest - 1)
      sorted.push_back(low + 64 * word + __builtin_ctzll(rest));
  }
  for (RowTable& table : *tables) {
    for (uint64_t& slot : table.rows) {
      const uint64_t word = (slot - low) / 64, lower = (uint64_t{1} << (slot - low) % 64) - 1;
      slot = before[word] + __builtin_popcountll(bits[word] & lower);
    }
  }
  return sorted;
}

// By the averages of the files.
double BytesIn(const Manifest& manifest, Range slots) {
  double bytes = 0;
  for (size_t file = manifest.FileOf(slots.begin); slots.size() > 0; ++file) {
    const FileSummary& summary = manifest.summary(file);
    const uint64_t end = std::min(slots.end, manifest.first_slot(file + 1));
    if (end > slots.begin) bytes += Scale(summary.stream_bytes, end - slots.begin, summary.slots);
    slots.begin = end;
  }
  return bytes;
}

WindowRef WindowOf(const Manifest& manifest, std::vector<uint64_t> slots, RecordSizes& sizes) {
  return std::make_shared<Window>(std::make_shared<Selection>(manifest, std::move(slots)), sizes);
}

}  // namespace

// A window for the streamed sources.
struct MergedPlanner::Draft {
  Range batches;
  std::vector<RowTable> tables;  // For each source.
  WindowRef window;
};

MergedPlanner::MergedPlanner(const LoadPlan& plan, Catalog& catalog)
    : plan_(plan),
      catalog_(catalog),
      sources_(plan.mixture().sources()),
      modes_(sources_.size(), Mode::kSeparate) {
  if (plan.order().shuffle == Shuffle::kGlobal || plan.has_rows()) return;
  std::vector<std::pair<uint64_t, size_t>> by_first_slot;
  for (size_t source = 0; source < sources_.size(); ++source) {
    if (sources_[source].size() == 0) continue;
    if (!plan.shuffles_windows() && IsSmall(source)) {
      modes_[source] = Mode::kResident;
    } else if (!sources_[source].is_sorted()) {
      modes_[source] = Mode::kStreamed;
    } else {
      by_first_slot.emplace_back(sources_[source].SlotOf(0), source);
    }
  }
  std::sort(by_first_slot.begin(), by_first_slot.end());
  for (auto next = by_first_slot.begin(); next != by_first_slot.end();) {
    Range slots{next->first, next->first + 1};
    std::vector<size_t> overlapping;
    for (; next != by_first_slot.end() && next->first < slots.end; ++next) {
      const Selection& source = sources_[overlapping.emplace_back(next->second)];
      slots.end = std::max(slots.end, source.SlotOf(source.size() - 1) + 1);
    }
    if (overlapping.size() > 1) MergeIfCheaper(overlapping, slots);
  }
}

bool MergedPlanner::IsSmall(size_t source) const {
  if (sources_.size() == 1) return false;
  return plan_.shuffles_windows() ? plan_.striped(source).windows() == 1
                                  : sources_[source].bytes() <= kMaxResidentBytes / sources_.size();
}

// Apart, each source reads its records and the gaps between them once an epoch. Merged, they pass
// over `slots` once; but under a shuffle once for each window, since every source has its own
// order.
void MergedPlanner::MergeIfCheaper(const std::vector<size_t>& overlapping, Range slots) {
  const double one_pass = BytesIn(*plan_.manifest(), slots);
  for (const Mode mode : {Mode::kResident, Mode::kStreamed}) {
    const auto is_candidate = [&](size_t source) {
      return IsSmall(source) == (mode == Mode::kResident);
    };
    double apart = 0, bytes = 0;
    for (const size_t source : overlapping) {
      if (!is_candidate(source)) continue;
      bytes += sources_[source].bytes() + sources_[source].size() * kBytesPerRow;
      for (const Selection::FileSpan& span : sources_[source].spans()) apart += span.read_bytes;
    }
    const double window_bytes = std::max(plan_.order().window_bytes, MemoryQuota::share() / 2);
    const bool passes_once = mode == Mode::kResident || !plan_.shuffles_windows();
    if (apart <= 1.25 * one_pass * (passes_once ? 1 : std::max(1.0, bytes / window_bytes)))
      continue;
    for (const size_t source : overlapping) {
      if (is_candidate(source)) modes_[source] = mode;
    }
  }
}

std::vector<size_t> MergedPlanner::SourcesIn(Mode mode) const {
  std::vector<size_t> found;
  for (size_t source = 0; source < modes_.size(); ++source) {
    if (modes_[source] == mode) found.push_back(source);
  }
  return found;
}

void MergedPlanner::Plan(const GroupRequest& request, RecordSizes& sizes, BatchGroup* group) {
  PlanResident(request, sizes, group);
  PlanStreamed(request, sizes, group);
}

void MergedPlanner::PlanResident(const GroupRequest& request, RecordSizes& sizes,
                                 BatchGroup* group) {
  const std::vector<size_t> resident = SourcesIn(Mode::kResident);
  if (resident.empty()) return;
  if (request.previous) {
    for (const size_t source : resident) group->views[source] = request.previous->views[source];
    return;
  }
  std::vector<RowTable> tables(resident.size());
  for (size_t i = 0; i < resident.size(); ++i) {
    AppendNumbers({0, sources_[resident[i]].size()}, &tables[i].rows);
    sources_[resident[i]].ToSlots(&tables[i].rows);
  }
  const WindowRef window = WindowOf(*plan_.manifest(), SortSlots(&tables), sizes);
  // They were judged small by their files' averages.
  const uint64_t expected =
      plan_.shuffles_windows() ? plan_.order().window_bytes : kMaxResidentBytes;
  if (sizes.is_final() && window->record_bytes() / 2 > std::max(expected, request.max_bytes / 2)) {
    for (const size_t source : resident) modes_[source] = Mode::kStreamed;
    return;
  }
  for (size_t i = 0; i < resident.size(); ++i) {
    WindowView view = plan_.shuffles_windows()
                          ? StripedLayoutAt(plan_, resident[i], 0).view
                          : WindowView{kAllPositions, 0, tables[i].rows.size()};
    view.window = window;
    view.table = std::make_shared<RowTable>(std::move(tables[i]));
    group->views[resident[i]] = {std::move(view)};
  }
}

void MergedPlanner::PlanStreamed(const GroupRequest& request, RecordSizes& sizes,
                                 BatchGroup* group) {
  constexpr uint64_t kLargeData = 1 << 30, kFirstBytes = 64 << 10, kTrialBytes = 16 << 20;
  const std::vector<size_t> streamed = SourcesIn(Mode::kStreamed);
  if (streamed.empty()) return;
  if (request.previous && request.previous->merged_batches.Contains(request.batches.begin)) {
    for (const size_t source : streamed) group->views[source] = request.previous->views[source];
    group->merged_batches = request.previous->merged_batches;
    group->batches.end = std::min(group->batches.end, group->merged_batches.end);
    return;
  }

  Draft draft;
  if (plan_.shuffles_windows()) {
    draft = DraftStreamed(request, std::max(plan_.order().window_bytes, request.max_bytes), sizes);
  } else if (plan_.manifest()->compressed_files() == 0) {
    draft = DraftStreamed(request, request.bytes, sizes);
  } else {
    // Where one pass takes seconds, the first windows are small, so that the first batch comes
    // soon.
    uint64_t max_bytes = request.max_bytes;
    if (plan_.mixture().file_bytes() > kLargeData)
      max_bytes = std::min(max_bytes, kFirstBytes << 2 * std::min<uint64_t>(streamed_windows_, 16));
    draft = DraftStreamed(request, std::min(max_bytes, kTrialBytes), sizes);
    if (max_bytes > kTrialBytes && draft.batches.end < request.batches.end && sizes.is_final() &&
        WastesInflating(*draft.window))
      draft = DraftStreamed(request, max_bytes, sizes);
  }
  streamed_windows_ += sizes.is_final();
  group->batches = group->merged_batches = draft.batches;
  for (const size_t source : streamed) {
    RowTable& table = draft.tables[source];
    if (table.rows.empty()) continue;
    const Range positions{table.positions.front(), table.positions.back() + 1};
    if (positions.size() == table.rows.size()) table.positions = std::vector<uint64_t>();
    group->views[source] = {{positions, positions.begin, positions.size(), std::nullopt,
                             draft.window, std::make_shared<RowTable>(std::move(table))}};
  }
}

MergedPlanner::Draft MergedPlanner::DraftStreamed(const GroupRequest& request, uint64_t bytes,
                                                  RecordSizes& sizes) const {
  Draft draft;
  std::vector<uint64_t> slots;
  const auto measure = [&](uint64_t count) {
    const GroupRequest first = request.First(count);
    draft = {first.batches, std::vector<RowTable>(sources_.size()), nullptr};
    std::vector<SourceRows> assigned = plan_.mixture().Assign(first.Positions(plan_));
    uint64_t rows = 0;
    for (size_t source = 0; source < sources_.size(); ++source) {
      std::vector<uint64_t> positions = std::exchange(assigned[source], {}).positions;
      rows += positions.size();
      if (modes_[source] != Mode::kStreamed) continue;
      draft.tables[source] = {positions, std::move(positions)};
      ToSlots(source, &draft.tables[source].rows);
    }
    slots = SortSlots(&draft.tables);
    return sizes.BytesOf(slots) + (rows + count) * kBytesPerRow;
  };
  const Manifest& manifest = *plan_.manifest();
  const uint64_t row_bytes = manifest.stream_bytes() / manifest.slots() + kBytesPerRow;
  FitBatches(bytes / row_bytes / plan_.schedule().options().batch_size, request.count(), bytes,
             sizes, measure);
  draft.window = WindowOf(manifest, std::move(slots), sizes);
  return draft;
}

// Replaces ascending positions of a source with slots.
void MergedPlanner::ToSlots(size_t source, std::vector<uint64_t>* positions) const {
  if (!plan_.shuffles_windows()) PermutePasses(sources_[source].size(), std::nullopt, positions);
  for (auto next = positions->begin(); plan_.shuffles_windows() && next != positions->end();) {
    const WindowLayout layout = StripedLayoutAt(plan_, source, *next);
    std::vector<uint64_t> first_rows;
    for (const Segment& segment : layout.segments) first_rows.push_back(segment.row);
    std::vector<uint64_t> rows(next,
                               std::lower_bound(next, positions->end(), layout.view.positions.end));
    layout.view.ToRows(&rows);
    for (const uint64_t row : rows) {
      const Segment& segment = layout.segments[LastNotAbove(first_rows, row)];
      *next++ = segment.numbers.begin + row - segment.row;
    }
  }
  sources_[source].ToSlots(positions);
}

// Whether reading the window inflates more than twice what it holds.
bool MergedPlanner::WastesInflating(Window& window) const {
  uint64_t inflated = 0;
  const Window::Part* previous = nullptr;
  for (const Window::Part& part : window.parts()) {
    if (!part.is_compressed) continue;
    uint64_t from = catalog_.RestartOffsetBefore(part.file, part.offsets.begin);
    if (previous && previous->file == part.file) from = std::max(from, previous->offsets.end);
    inflated += part.offsets.end - std::min(from, part.offsets.end);
    previous = &part;
  }
  return inflated / 2 > window.record_bytes();
}

}  // namespace dataops
