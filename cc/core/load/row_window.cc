#include "cc/core/load/row_window.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/stats.h"

namespace dataops {
namespace {

// A record that two blocks share is there once.
std::vector<Segment> SegmentsOfBlocks(const RowSource& source, const std::vector<size_t>& blocks) {
  std::vector<Range> ranges;
  for (const size_t index : blocks) {
    const rows::RecordBlock& block = source.layout().blocks[index];
    AppendRange(
        {std::max(block.first_record, ranges.empty() ? 0 : ranges.back().end), block.end_record()},
        &ranges);
  }
  return Concatenate(ranges);
}

std::vector<Segment> SegmentsOfRecords(const std::vector<uint64_t>& records) {
  std::vector<Range> ranges;
  for (const uint64_t record : records) AppendRange({record, record + 1}, &ranges);
  return Concatenate(ranges);
}

void ReportOnce(const Loss& loss, std::vector<Loss>* losses) {
  const auto is_same = [&](const Loss& other) {
    return other.file == loss.file && other.error.message() == loss.error.message();
  };
  if (std::none_of(losses->begin(), losses->end(), is_same)) losses->push_back(loss);
}

}  // namespace

RowWindow::RowWindow(const LoadPlan& plan, size_t source, const std::vector<size_t>& blocks,
                     CountedSteps& counted, RecordSizes& sizes)
    : Window(plan.mixture().sources()[source], SegmentsOfBlocks(plan.row_sources()[source], blocks),
             sizes),
      spec_(plan.row_sources()[source].spec()),
      source_index_(source),
      counted_(counted) {
  const RowSource& made = plan.row_sources()[source];
  uint64_t left_out = 0, end = 0;
  for (const size_t index : blocks) {
    ParsedBlock& block = blocks_.emplace_back();
    block.stored = made.layout().blocks[index];
    left_out += block.stored.first_record - std::min(end, block.stored.first_record);
    end = block.stored.end_record();
    block.first_number = made.first_row(index);
    block.first_record = block.stored.first_record - left_out;
    rows_before_.push_back(rows_before_.back() + block.stored.rows);
  }
}

RowWindow::RowWindow(const LoadPlan& plan, size_t source, Picked picked, CountedSteps& counted,
                     RecordSizes& sizes)
    : Window(plan.mixture().sources()[source], SegmentsOfRecords(picked.records), sizes),
      spec_(plan.row_sources()[source].spec()),
      source_index_(source),
      counted_(counted),
      picked_numbers_(std::move(picked.numbers)),
      failure_(std::move(picked.failure)) {
  ParsedBlock& block = blocks_.emplace_back();
  block.stored.records = picked.records.size();
  block.counted = std::move(picked.counts);
  block.rows.emplace(spec_, std::move(picked.pieces), std::move(picked.ends));
}

uint64_t RowWindow::RowNumberOf(uint64_t row) const {
  if (!picked_numbers_.empty()) return picked_numbers_[row];
  const size_t index = LastNotAbove(rows_before_, row);
  return blocks_[index].first_number + row - rows_before_[index];
}

// A part that has failed may be read again, so no block may keep views of it.
Status RowWindow::AwaitParts(const ParsedBlock& block, const Part** missing,
                             const Loss** failure) const {
  for (uint64_t at = block.first_record; at < block.first_record + block.stored.records;) {
    const auto [part, index] = Find(at);
    if (part->state != Part::State::kRead) {
      *missing = part;
      return Pending();
    }
    DATAOPS_RETURN_IF_ERROR(part->failure);
    for (const Loss& loss : part->gathered.losses) {
      if (!loss.damage_begin) *failure = &loss;
    }
    at += part->records - index;
  }
  return {};
}

Status RowWindow::Parse(ParsedBlock& block, const Cancelled& cancelled) const {
  std::unique_lock lock(block.parsing, std::defer_lock);
  DATAOPS_RETURN_IF_ERROR(LockUnlessCancelled(lock, cancelled));
  if (block.is_parsed) return {};
  const Stopwatch parsing(Stat::kParsing);
  rows::StepTable& table = block.table.emplace(spec_);
  for (uint32_t record = 0; record < block.stored.records;) {
    auto [part, index] = Find(block.first_record + record);
    const Gathered& gathered = part->gathered;
    for (; index < part->records && record < block.stored.records; ++index, ++record)
      table.Add(gathered.batch.records[index]);
  }
  if (!block.rows) {
    const rows::RecordBlock& stored = block.stored;
    if (rows::CheckOf(table.counts()) != stored.check)
      DATAOPS_RETURN_IF_ERROR(counted_.Read(source_index_, stored, cancelled, &block.counted));
    rows::BlockRows made(spec_, block.counted.empty() ? table.counts() : block.counted, stored.skip,
                         stored.rows);
    DATAOPS_RETURN_IF_ERROR(made.CheckRows(stored.rows));
    block.rows.emplace(std::move(made));
  }
  block.is_parsed = true;
  return {};
}

// The copies of a record that is selected twice may share one Loss.
const Loss& RowWindow::DamageAt(uint64_t record) const {
  const Location at = Find(record);
  const std::vector<Loss>& losses = at.part->gathered.losses;
  return std::partition_point(losses.begin() + 1, losses.end(),
                              [&](const Loss& loss) { return loss.row <= at.index; })[-1];
}

Status RowWindow::Take(uint64_t row, const Cancelled& cancelled, rows::Row* made, Taken* taken) {
  const size_t index = LastNotAbove(rows_before_, row);
  ParsedBlock& block = blocks_[index];
  *made = {&spec_, nullptr, taken->pieces.size(), taken->pieces.size()};
  if (!block.is_parsed) {
    const Loss* failure = nullptr;
    DATAOPS_RETURN_IF_ERROR(AwaitParts(block, &taken->missing, &failure));
    const Status status = failure         ? failure->error
                          : failure_.ok() ? Parse(block, cancelled)
                                          : failure_;
    if (!failure && status.code() == Code::kCancelled) return status;
    if (!status.ok()) {  // The Loader may try again. Otherwise the row is padding.
      ReportOnce(failure ? *failure : Loss{0, 0, std::nullopt, status}, &taken->losses);
      return {};
    }
  }
  block.rows->VisitPieces(row - rows_before_[index], [&](const rows::Piece& steps) {
    rows::RowPiece& piece = taken->pieces.emplace_back(rows::RowPiece{steps});
    taken->records.emplace_back(this, block.first_record + steps.record);
    const uint32_t count = block.table->counts()[steps.record];
    if (block.counted.empty() || count == block.counted[steps.record]) return;
    piece.is_lost = true;
    if (count == rows::kDamaged)
      return ReportOnce(DamageAt(block.first_record + steps.record), &taken->losses);
    piece.problem = count == rows::kMismatched
                        ? block.table->problem(steps.record)
                        : Concat("it has ", count, " steps, but had ", block.counted[steps.record],
                                 " when they were counted");
  });
  made->table = &*block.table;
  made->end_piece = taken->pieces.size();
  return {};
}

}  // namespace dataops
