#include "cc/core/load/row_planner.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace dataops {
namespace {

constexpr uint64_t kMaxRowBatches = 256;          // Of a group, if their positions must be listed.
constexpr uint64_t kResidentRowBytes = 16 << 20;  // Of unshuffled sources that are read just once.
constexpr uint64_t kMostPackedRecords = 1 << 23;

}  // namespace

GroupRequest RowPlanner::Begin(const GroupRequest& request, const Cancelled& cancelled) {
  const size_t sources = plan_.row_sources().size();
  cancelled_ = &cancelled;
  bytes_each_ = request.bytes / sources;
  max_bytes_each_ = request.max_bytes / sources;
  failure_ = {};
  if (plan_.shuffles_windows()) return request;
  if (plan_.order().shuffle == Shuffle::kNone) return request.First(kMaxRowBatches);
  uint64_t row_bytes = 1;
  for (size_t source = 0; source < sources; ++source) {
    // Every piece of a long record reads all of it.
    const Selection& records = plan_.mixture().sources()[source];
    const uint64_t fewest = std::min(records.size(), plan_.row_sources()[source].size());
    row_bytes = std::max(row_bytes, records.bytes() / std::max<uint64_t>(fewest, 1));
  }
  const uint64_t batches = request.bytes / row_bytes / plan_.schedule().options().batch_size;
  return request.First(std::clamp<uint64_t>(batches, 1, kMaxRowBatches));
}

WindowRef RowPlanner::WindowOf(size_t source, Range blocks) {
  std::vector<size_t> listed(blocks.size());
  std::iota(listed.begin(), listed.end(), blocks.begin);
  return std::make_shared<RowWindow>(plan_, source, listed, counted_, sizes_);
}

WindowView RowPlanner::ViewAt(size_t source, uint64_t position, const Wanted& wanted) {
  const RowSource& made = plan_.row_sources()[source];
  const Range all_blocks{0, made.layout().blocks.size()};
  const ShuffleKey key{plan_.SeedOf(source)};
  // A source's only window serves every pass.
  if (plan_.shuffles_windows()) {
    if (made.windows() > 1) return Dealt(source, position);
    return {kAllPositions, 0, made.size(), key, WindowOf(source, all_blocks)};
  }
  if (plan_.order().shuffle == Shuffle::kNone) {
    const uint64_t small =
        std::min(kResidentRowBytes / plan_.row_sources().size(), max_bytes_each_);
    if (all_blocks.size() > 1 && plan_.mixture().sources()[source].bytes() > small)
      return InOrder(source, position, wanted());
    return {kAllPositions, 0, made.size(), std::nullopt, WindowOf(source, all_blocks)};
  }

  const auto table = std::make_shared<RowTable>();
  for (const Range& range : wanted()) AppendNumbers(range, &table->positions);
  if (table->positions.empty()) table->positions = {position};
  AppendNumbers({0, table->positions.size()}, &table->rows);
  WindowView view{{position, table->positions.back() + 1}};
  RowWindow::Picked picked;
  picked.numbers = table->positions;
  PermutePasses(made.size(), key, &picked.numbers);
  if (const Status status = failure_.ok() ? Pick(source, &picked) : failure_; !status.ok()) {
    // Any other error belongs to these rows, so that the next batches can follow it.
    if (IsTransient(status) || status.code() == Code::kCancelled) failure_ = status;
    picked = {std::move(picked.numbers), {}, {}, {}, {}, status};
  }
  view.window = std::make_shared<RowWindow>(plan_, source, std::move(picked), counted_, sizes_);
  view.table = table;
  return view;
}

WindowView RowPlanner::Dealt(size_t source, uint64_t position) {
  const RowSource& made = plan_.row_sources()[source];
  const uint64_t pass = position / made.size(), key = HashPair(plan_.SeedOf(source), pass);
  if (!deals_[source] || deals_[source]->first != pass)
    deals_[source].emplace(pass, made.DealBlocks(key));
  const RowSource::Deal& deal = deals_[source]->second;
  const size_t number = LastNotAbove(deal.first_rows, position % made.size());
  std::vector<size_t> blocks;
  for (size_t block = 0; block < deal.window_of.size(); ++block) {
    if (deal.window_of[block] == number) blocks.push_back(block);
  }
  const uint64_t origin = pass * made.size() + deal.first_rows[number];
  const uint64_t size = deal.first_rows[number + 1] - deal.first_rows[number];
  return {{origin, origin + size},
          origin,
          size,
          ShuffleKey{Mix(key), number},
          std::make_shared<RowWindow>(plan_, source, blocks, counted_, sizes_)};
}

WindowView RowPlanner::InOrder(size_t source, uint64_t position, const std::vector<Range>& wanted) {
  const RowSource& made = plan_.row_sources()[source];
  const std::vector<rows::RecordBlock>& stored = made.layout().blocks;
  const uint64_t pass_begin = position - position % made.size();
  const auto begin_of = [&](size_t block) { return pass_begin + made.first_row(block); };
  const size_t first = made.BlockOf(position - pass_begin);
  size_t end = first + 1;
  uint64_t bytes = 0;
  for (auto next = wanted.begin(); end < stored.size(); ++end) {
    plan_.mixture().sources()[source].SplitByFile(
        {stored[end - 1].first_record, stored[end - 1].end_record()},
        [&](Range part, const Selection::FileSpan& span) { bytes += span.BytesOf(part.size()); });
    while (next != wanted.end() && next->end <= begin_of(end)) ++next;
    if (bytes >= bytes_each_ || next == wanted.end() || next->begin >= begin_of(end + 1)) break;
  }
  const Range positions{begin_of(first), begin_of(end)};
  return {positions, positions.begin, positions.size(), std::nullopt,
          WindowOf(source, {first, end})};
}

Status RowPlanner::Pack(size_t source, size_t block, const PackedBlock** packed) {
  auto known = packed_.find({source, block});
  if (known == packed_.end()) {
    const RowSource& made = plan_.row_sources()[source];
    const rows::RecordBlock& stored = made.layout().blocks[block];
    rows::StepCounts counts;
    DATAOPS_RETURN_IF_ERROR(counted_.Read(source, stored, *cancelled_, &counts));
    rows::BlockRows rows(made.spec(), counts, stored.skip, stored.rows);
    DATAOPS_RETURN_IF_ERROR(rows.CheckRows(stored.rows));
    if ((packed_records_ += counts.size() + rows.rows()) > kMostPackedRecords) {
      packed_.clear();
      packed_records_ = counts.size() + rows.rows();
    }
    known =
        packed_.emplace(std::pair(source, block), PackedBlock{std::move(counts), std::move(rows)})
            .first;
  }
  *packed = &known->second;
  return {};
}

// Fills in all but the rows' numbers.
Status RowPlanner::Pick(size_t source, RowWindow::Picked* picked) {
  const RowSource& made = plan_.row_sources()[source];
  std::vector<std::pair<uint64_t, uint32_t>> records;  // Of each piece, with the count.
  for (const uint64_t number : picked->numbers) {
    const size_t block = made.BlockOf(number);
    const PackedBlock* packed = nullptr;
    DATAOPS_RETURN_IF_ERROR(Pack(source, block, &packed));
    packed->rows.VisitPieces(number - made.first_row(block), [&](const rows::Piece& piece) {
      picked->pieces.push_back(piece);
      records.emplace_back(made.layout().blocks[block].first_record + piece.record,
                           packed->counts[piece.record]);
    });
    picked->ends.push_back(picked->pieces.size());
  }
  for (const auto& [record, count] : std::map(records.begin(), records.end())) {
    picked->records.push_back(record);
    picked->counts.push_back(count);
  }
  for (size_t i = 0; i < records.size(); ++i)
    picked->pieces[i].record = LastNotAbove(picked->records, records[i].first);
  return {};
}

}  // namespace dataops
