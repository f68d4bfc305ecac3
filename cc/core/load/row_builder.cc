#include "cc/core/load/row_builder.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/stats.h"

namespace dataops {

Status RowBuilder::Collect(const Cancelled& cancelled, std::vector<Loss>* losses,
                           const Window::Part** missing) {
  const uint64_t size = plan_.schedule().SliceOf(batch_number_).size;
  rows_.resize(pads() ? plan_.schedule().options().batch_size : size,
               {&plan_.row_sources()[0].spec()});
  numbers_.resize(rows_.size());
  taken_.pieces.reserve(size);
  taken_.records.reserve(size);
  const std::vector<SourceRows> assigned = plan_.RowsOf(batch_number_);
  for (size_t source = 0; source < assigned.size(); ++source) {
    const auto& [places, positions] = assigned[source];
    const bool needs_numbers = format_.numbers_records || format_.decoded ||
                               plan_.row_sources()[source].spec().decoded->is_random();
    auto view = group_->views[source].begin();
    for (size_t done = 0; done < positions.size();) {
      while (view->positions.end <= positions[done]) ++view;
      const auto next = positions.begin() + done;
      std::vector<uint64_t> in_window(next,
                                      std::lower_bound(next, positions.end(), view->positions.end));
      view->ToRows(&in_window);
      auto& window = static_cast<RowWindow&>(*view->window);
      for (const uint64_t row : in_window) {
        const uint64_t position = positions[done];
        const size_t place = places[done++];
        const Status status = window.Take(row, cancelled, &rows_[place], &taken_);
        *missing = taken_.missing;
        DATAOPS_RETURN_IF_ERROR(status);
        if (!needs_numbers) continue;
        const uint64_t pass = position / plan_.row_sources()[source].size();
        numbers_[place] = window.RowNumberOf(row);
        rows_[place].seed =
            HashPair(HashPair(HashPair(plan_.order().seed, source), pass), numbers_[place]);
      }
    }
  }
  *losses = std::move(taken_.losses);
  return {};
}

bool RowBuilder::IsValid(size_t row) const { return !writer_.IsEmpty(rows_[row]); }

uint64_t RowBuilder::SlotOf(size_t piece) const {
  return taken_.records[piece].first->SlotOf(taken_.records[piece].second);
}

std::string RowBuilder::DescribeRecords(size_t row) const {
  const size_t first = rows_[row].first_piece, pieces = rows_[row].end_piece - first;
  if (pieces == 0) return "padding";
  return rows::DescribeSlot(*plan_.manifest(), SlotOf(first)) +
         (pieces > 1 ? " and " + std::to_string(pieces - 1) + " more" : "") + " (row " +
         std::to_string(row) + ")";
}

RecordBatch RowBuilder::MakeExamples() {
  std::string text;
  std::vector<size_t> ends;
  ends.reserve(rows_.size());
  for (size_t row = 0; row < rows_.size(); ++row) {
    writer_.AppendExample(row, &text);
    ends.push_back(text.size());
    text.push_back('\0');
  }
  RecordBatch examples{{}, {std::make_shared<Block>(text.size())}};
  char* const data = examples.blocks[0]->data();
  text.copy(data, text.size());
  examples.records.reserve(ends.size());
  size_t begin = 0;
  for (const size_t end : ends) {
    examples.records.emplace_back(data + begin, end - begin);
    begin = end + 1;
  }
  return examples;
}

Status RowBuilder::Start(BlockRecycler& recycler) {
  writer_.Start(&recycler);
  if (!format_.decoded) return {};
  decoded_examples_ = MakeExamples();
  std::vector<uint64_t> seeds;
  for (size_t row = 0; row < rows_.size(); ++row) {
    seeds.push_back(rows_[row].seed);
    if (!IsValid(row)) decoded_examples_.records[row] = {};
  }
  decoder_.emplace(*format_.decoded, decoded_examples_.records, std::move(seeds));
  return decoder_->Start([&](size_t row) { return DescribeRecords(row); }, &recycler);
}

Status RowBuilder::Run(size_t task) {
  if (task >= writer_.tasks()) return decoder_->Run(task - writer_.tasks(), NeverCancelled);
  writer_.Run(task);
  return {};
}

// For rows whose context does not fit.
void RowBuilder::Drop(const std::vector<Mismatch>& mismatches) {
  for (const auto& [row, problem] : mismatches) {
    if (!IsValid(row)) continue;
    rows::RowPiece& piece = taken_.pieces[rows_[row].first_piece];
    piece = {piece.steps, /*is_lost=*/true, problem};
    writer_.Write(row);
  }
}

Status RowBuilder::Parse(BuiltBatch* built) {
  const auto describe = [&](size_t row) { return DescribeRecords(row); };
  RecordBatch examples = MakeExamples();
  Status status = format_.parse(examples, describe, &built->product, &built->bytes);
  if (status.code() == Code::kInvalidArgument && format_.find_mismatches) {
    Drop(format_.find_mismatches(examples));
    examples = MakeExamples();
    status = format_.parse(examples, describe, &built->product, &built->bytes);
  }
  built->bytes += examples.blocks[0]->capacity();
  return status;
}

Status RowBuilder::ReportProblems(BuiltBatch* built) const {
  for (size_t piece = 0; piece < taken_.pieces.size(); ++piece) {
    const std::string& problem = taken_.pieces[piece].problem;
    if (problem.empty()) continue;
    Count(Stat::kMismatchedRecords);
    const uint64_t slot = SlotOf(piece);
    std::string message = Concat(rows::DescribeSlot(*plan_.manifest(), slot), ": ", problem);
    if (!format_.find_mismatches) return Status(Code::kInvalidArgument, std::move(message));
    built->mismatches.push_back({slot, std::move(message)});
  }
  return {};
}

Status RowBuilder::Finish(BuiltBatch* built) {
  if (decoder_) Drop(decoder_->Mismatches());
  Status status = Parse(built);
  if (status.ok()) status = ReportProblems(built);
  if (!status.ok()) {
    built->product.reset();
    return status;
  }
  std::vector<bool> valid(rows_.size());
  for (size_t row = 0; row < rows_.size(); ++row) built->records += valid[row] = IsValid(row);
  std::vector<decode::Array> arrays;
  if (decoder_) arrays = decoder_->Finish(valid, /*pads=*/true);
  for (decode::Array& array : writer_.Finish()) arrays.push_back(std::move(array));
  if (!pads()) valid.assign(valid.size(), true);  // A batch of rows never shortens.
  AppendMarks(format_, valid, numbers_, plan_.schedule().SliceOf(batch_number_).step.epoch,
              &arrays);
  for (const decode::Array& array : arrays) built->bytes += array.block->capacity();
  format_.append(std::move(arrays), &built->product);
  return {};
}

}  // namespace dataops
