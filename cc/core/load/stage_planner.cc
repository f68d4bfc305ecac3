#include "cc/core/load/stage_planner.h"

#include <algorithm>
#include <utility>

namespace dataops {

namespace {

constexpr Range kAllTurns = {0, UINT64_MAX};

std::vector<Segment> EndToEnd(const std::vector<Range>& pieces) {
  std::vector<Segment> segments;
  uint64_t row = 0;
  for (const Range& piece : pieces)
    segments.push_back({std::exchange(row, row + piece.size()), piece});
  return segments;
}

WindowRef WindowOf(const Selection& source, const std::vector<Range>& pieces) {
  uint64_t rows = 0;
  for (const Range& piece : pieces) rows += piece.size();
  return std::make_shared<Window>(source, rows, EndToEnd(pieces));
}

// What is left of `segments` if only `rows` are wanted.
std::vector<Segment> Thinned(const std::vector<Segment>& segments, std::vector<uint64_t> rows) {
  std::sort(rows.begin(), rows.end());
  std::vector<Segment> kept;
  auto segment = segments.begin();
  for (const uint64_t row : rows) {
    while (row - segment->row >= segment->numbers.size()) ++segment;
    const uint64_t number = segment->numbers.begin + row - segment->row;
    if (kept.empty() || kept.back().row < segment->row || number > kept.back().numbers.end)
      kept.push_back({row, {number, number}});
    kept.back().numbers.end = number + 1;
  }
  return kept;
}

// Small records cost more to pick out than to read.
bool PaysToThin(const Selection& source, uint64_t wanted, uint64_t rows) {
  constexpr uint64_t kLargeRecord = 4096;
  return source.bytes() / source.size() >= kLargeRecord ? wanted < rows - rows / 4
                                                        : wanted <= rows / 8;
}

const Supply* SupplyAt(const Stage* stage, size_t source, uint64_t turn) {
  if (stage == nullptr) return nullptr;
  for (const Supply& supply : stage->supplies[source]) {
    if (supply.turns.Holds(turn)) return &supply;
  }
  return nullptr;
}

// Calls `take` with the numbers that `turns` stand for in file order.
template <typename Take>
void ForPasses(Range turns, uint64_t size, Take&& take) {
  while (turns.size() > 0) {
    const uint64_t first = turns.begin % size, count = std::min(turns.size(), size - first);
    take(Range{first, first + count});
    turns.begin += count;
  }
}

uint64_t BytesIn(const Selection& source, Range numbers) {
  uint64_t bytes = 0;
  for (size_t i = source.PortionOf(numbers.begin); numbers.size() > 0; ++i) {
    const Selection::Portion& portion = source.portions()[i];
    const uint64_t end = std::min(numbers.end, portion.numbers.end);
    bytes += portion.BytesOf(end - std::exchange(numbers.begin, end));
  }
  return bytes;
}

}  // namespace

StagePlanner::StagePlanner(const LoadPlan& plan) : plan_(plan), sources_(plan.mixture().sources()) {
  const OrderOptions& order = plan.order();
  if (order.shuffle == Shuffle::kLanes)
    lanes_.emplace(*plan.manifest(), plan.schedule(), order.seed, order.window_bytes);
}

Stage StagePlanner::Plan(Range requested, const Stage* previous, uint64_t bytes) {
  if (lanes_) return PlanLanes(requested.begin);
  const Schedule& schedule = plan_.schedule();
  const uint64_t epoch_end = schedule.BatchAt(schedule.SliceOf(requested.begin).step.epoch + 1, 0);
  // Whoever asks for single steps will probably ask for more of the same window.
  if (plan_.shuffles_windows() && !plan_.has_long_units()) requested.end = epoch_end;
  requested.end = std::min(requested.end, epoch_end);
  return plan_.shuffles_windows() ? PlanPieces(requested, previous)
                                  : PlanInOrder(requested, previous, bytes);
}

std::vector<Range> StagePlanner::TurnsIn(Range batches, size_t source) const {
  std::vector<Range> turns;
  for (const Range& positions : plan_.PositionsOf(batches))
    AppendRange(plan_.mixture().TurnsAt(positions, source), &turns);
  return turns;
}

Stage StagePlanner::PlanInOrder(Range requested, const Stage* previous, uint64_t bytes) const {
  constexpr uint64_t kMostBatches = 4096, kLargestKeptSource = 16 << 20;
  Stage stage{{requested.begin, requested.begin}, {}};
  for (uint64_t planned = 0;
       stage.batches.end < requested.end && planned < bytes && stage.batches.size() < kMostBatches;
       ++stage.batches.end) {
    for (size_t source = 0; source < sources_.size(); ++source) {
      for (const Range& turns : TurnsIn({stage.batches.end, stage.batches.end + 1}, source)) {
        ForPasses(turns, sources_[source].size(),
                  [&](Range numbers) { planned += BytesIn(sources_[source], numbers); });
      }
    }
  }
  for (size_t source = 0; source < sources_.size(); ++source) {
    const Selection& records = sources_[source];
    std::vector<Supply>& supplies = stage.supplies.emplace_back();
    // A small source of a mix may repeat many times, and is read once.
    if (sources_.size() > 1 && records.bytes() <= kLargestKeptSource / sources_.size()) {
      const Supply* const kept = SupplyAt(previous, source, 0);
      supplies.push_back(kept ? *kept
                              : Supply{kAllTurns, WindowOf(records, {{0, records.size()}})});
      continue;
    }
    std::vector<Range> pieces;
    uint64_t row = 0;
    for (const Range& turns : TurnsIn(stage.batches, source)) {
      supplies.push_back({turns, nullptr, turns.begin - std::exchange(row, row + turns.size())});
      ForPasses(turns, records.size(), [&](Range numbers) { pieces.push_back(numbers); });
    }
    const WindowRef window = WindowOf(records, pieces);
    for (Supply& supply : supplies) supply.window = window;
  }
  return stage;
}

Stage StagePlanner::PlanLanes(uint64_t batch) {
  const LaneWindow lanes = lanes_->WindowAround(batch);
  return {lanes.batches,
          {{{kAllTurns, WindowOf(sources_[0], lanes.slots), lanes.first_place, lanes.shuffling}}}};
}

// A batch that draws on two windows of a source is a stage of its own, so that the earlier window
// can go soon.
Stage StagePlanner::PlanPieces(Range requested, const Stage* previous) const {
  const bool ends_run = requested.end == plan_.schedule().batches();
  Stage stage{requested, {}};
  for (size_t source = 0; source < sources_.size(); ++source) {
    const auto end_of_turns = [&](uint64_t last_batch) {
      const std::vector<Range> turns = TurnsIn({requested.begin, last_batch + 1}, source);
      return turns.empty() ? 0 : turns.back().end;
    };
    const std::vector<Range> wanted = TurnsIn(requested, source);
    const uint64_t end_of_first = end_of_turns(requested.begin);
    std::vector<Supply>& supplies = stage.supplies.emplace_back();
    uint64_t served = 0;
    for (auto turns = wanted.begin();
         turns != wanted.end() && (supplies.empty() || served < end_of_first);) {
      const uint64_t turn = std::max(turns->begin, served);
      const Supply* const kept = SupplyAt(previous, source, turn);
      served = supplies.emplace_back(kept ? *kept : SupplyOfPieces(source, turn, wanted, ends_run))
                   .turns.end;
      while (turns != wanted.end() && turns->end <= served) ++turns;
    }
    stage.batches.end =
        supplies.size() > 1 ? requested.begin + 1 : FirstWhere(stage.batches, [&](uint64_t batch) {
          return end_of_turns(batch) > served;
        });
  }
  return stage;
}

Supply StagePlanner::SupplyOfPieces(size_t source, uint64_t turn, const std::vector<Range>& wanted,
                                    bool ends_run) const {
  const Selection& records = sources_[source];
  const PieceOrder& order = plan_.pieces(source);
  const uint64_t pass = turn / records.size(), number = order.WindowAt(turn % records.size());
  const uint64_t key = HashPair(plan_.SeedOf(source), pass);
  const Range places = order.PlacesOf(number);
  const uint64_t origin = pass * records.size() + places.begin;
  // A lone window serves every pass.
  const bool is_lone = order.windows() == 1;
  Supply supply =
      is_lone
          ? Supply{kAllTurns, nullptr, 0, Shuffling{plan_.SeedOf(source)}}
          : Supply{{origin, origin + places.size()}, nullptr, origin, Shuffling{Mix(key), number}};
  std::vector<Segment> segments = EndToEnd(order.PiecesOf(number, key));

  Line own;
  for (const Range& turns : wanted) {
    const Range overlap{std::max(turns.begin, turn), std::min(turns.end, supply.turns.end)};
    if (overlap.begin < overlap.end) own.Append(overlap);
  }
  if ((!is_lone || ends_run) && PaysToThin(records, own.size(), places.size())) {
    std::vector<uint64_t> rows;
    own.Visit({0, own.size()}, [&](Range turns) { AppendNumbers(turns, &rows); });
    supply.turns = {rows.front(), rows.back() + 1};
    supply.ToRows(places.size(), &rows);
    segments = Thinned(segments, std::move(rows));
  }
  supply.window = std::make_shared<Window>(records, places.size(), segments);
  return supply;
}

}  // namespace dataops
