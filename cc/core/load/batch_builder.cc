#include "cc/core/load/batch_builder.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/stats.h"

namespace dataops {

void AppendMarks(const BatchFormat& format, const std::vector<bool>& kept,
                 const std::vector<uint64_t>& numbers, uint64_t epoch,
                 std::vector<decode::Array>* arrays) {
  const bool pads = format.blank_record != nullptr;
  const int64_t rows = pads ? kept.size() : std::count(kept.begin(), kept.end(), true);
  const auto add = [&](auto&& value_of) {
    arrays->push_back(decode::Array::Allocate(decode::DType::kInt64, {rows}));
    auto* out = reinterpret_cast<int64_t*>(arrays->back().block->data());
    for (size_t row = 0; row < kept.size(); ++row) {
      if (kept[row] || pads) *out++ = kept[row] ? value_of(row) : 0;
    }
  };
  if (format.numbers_records) {
    add([&](size_t row) { return numbers[row]; });
    add([&](size_t) { return epoch; });
  }
  if (!pads) return;
  arrays->push_back(decode::Array::Allocate(decode::DType::kBool, {rows}));
  std::copy(kept.begin(), kept.end(), arrays->back().block->data());
}

BatchBuilder::BatchBuilder(const LoadPlan& plan, const BatchFormat& format, BatchGroupRef group,
                           uint64_t batch, RecordBatch records, bool has_losses)
    : plan_(plan),
      format_(format),
      group_(std::move(group)),
      batch_number_(batch),
      batch_(std::move(records)),
      has_gaps_(has_losses) {}

const std::vector<uint64_t>& BatchBuilder::slots() {
  if (slots_.empty())
    slots_ = group_ ? group_->SlotsOf(plan_, batch_number_) : plan_.SlotsOf(batch_number_);
  return slots_;
}

// With a `map`, every row is described in advance, and Concat would cost more than parsing it.
std::string BatchBuilder::DescribeRecord(size_t row) {
  const Manifest& manifest = *plan_.manifest();
  const size_t file = manifest.FileOf(slots()[row]);
  std::string text;
  text.reserve(manifest.path(file).size() + 48);
  text.append(manifest.path(file)).append(": record ");
  text.append(std::to_string(slots()[row] - manifest.first_slot(file)));
  return text;
}

std::string BatchBuilder::DescribeRowOf(size_t row, size_t row_in_batch) {
  return DescribeRecord(row) + " (row " + std::to_string(row_in_batch) + ")";
}

Status BatchBuilder::Start(BlockRecycler& recycler) {
  if (has_gaps_ && !may_lose_rows()) return {};
  // A product that views a record would keep its whole window alive, so such records are copied.
  // Otherwise it is faster to parse them where they are.
  const auto is_viewed = [&](std::string_view record) {
    return record.size() >= format_.copies_below;
  };
  if (group_ && std::any_of(batch_.records.begin(), batch_.records.end(), is_viewed))
    batch_.Compact();
  if (const size_t full = plan_.schedule().options().batch_size;
      pads() && batch_.records.size() < full) {
    batch_.records.resize(full);
    has_gaps_ = true;
  }
  if (!format_.decoded) return {};
  decoder_.emplace(*format_.decoded, batch_.records,
                   format_.decoded->is_random() ? plan_.RowSeeds(batch_number_, slots())
                                                : std::vector<uint64_t>());
  return decoder_->Start([&](size_t row) { return DescribeRecord(row); }, &recycler);
}

uint64_t BatchBuilder::bytes() const {
  uint64_t bytes = decoder_ ? decoder_->bytes() : 0;
  for (const BlockRef& block : batch_.blocks) bytes += block->capacity();
  return bytes;
}

void BatchBuilder::Skip(size_t row, const std::string& problem, BuiltBatch* built) {
  built->mismatches.push_back({slots()[row], Concat(DescribeRecord(row), ": ", problem)});
  if (rows_.empty()) rows_ = batch_.records;
  rows_[row] = {};
  has_gaps_ = true;
}

// Closes the gaps in `batch_`, or fills them with the blank record.
void BatchBuilder::ArrangeRows() {
  if (rows_.empty()) rows_ = batch_.records;
  std::string_view blank;
  if (pads()) {
    const std::string text = format_.blank_record();
    char* const data = batch_.blocks.emplace_back(std::make_shared<Block>(text.size() + 1))->data();
    blank = {data, text.copy(data, text.size())};
    TerminateInPlace(blank);
  }
  batch_.records.clear();
  parsed_rows_.clear();
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row].data() == nullptr && !pads()) continue;
    batch_.records.push_back(rows_[row].data() ? rows_[row] : blank);
    parsed_rows_.push_back(row);
  }
}

Status BatchBuilder::Parse(BuiltBatch* built) {
  if (has_gaps_) ArrangeRows();
  const auto own_row = [&](size_t row) { return parsed_rows_.empty() ? row : parsed_rows_[row]; };
  const auto describe = [&](size_t row) {
    return own_row(row) < slots().size() ? DescribeRowOf(own_row(row), row) : "padding";
  };
  const Status status = format_.parse(batch_, describe, &built->product, &built->bytes);
  if (status.code() != Code::kInvalidArgument || !format_.find_mismatches || !may_lose_rows())
    return status;
  const std::vector<Mismatch> mismatches = format_.find_mismatches(batch_);
  if (mismatches.empty() || own_row(mismatches.back().row) >= slots().size()) return status;
  for (const auto& [row, problem] : mismatches) Skip(own_row(row), problem, built);
  ArrangeRows();
  return format_.parse(batch_, describe, &built->product, &built->bytes);
}

void BatchBuilder::AppendArrays(BuiltBatch* built) {
  std::vector<bool> kept(has_gaps_ ? rows_.size() : batch_.records.size(), true);
  for (size_t row = 0; row < rows_.size(); ++row) kept[row] = rows_[row].data() != nullptr;
  built->records = std::count(kept.begin(), kept.end(), true);
  std::vector<decode::Array> arrays;
  if (decoder_) arrays = decoder_->Finish(kept, pads());
  std::vector<uint64_t> numbers;
  if (format_.numbers_records) {
    numbers = plan_.shuffles_windows() ? group_->NumbersOf(plan_, batch_number_)
                                       : plan_.NumbersOf(batch_number_);
  }
  AppendMarks(format_, kept, numbers, plan_.schedule().SliceOf(batch_number_).step.epoch, &arrays);
  for (const decode::Array& array : arrays) built->bytes += array.block->capacity();
  format_.append(std::move(arrays), &built->product);
}

Status BatchBuilder::Finish(BuiltBatch* built) {
  if (has_gaps_ && !may_lose_rows()) return {};
  for (const auto& [row, problem] : decoder_ ? decoder_->Mismatches() : std::vector<Mismatch>()) {
    Count(Stat::kMismatchedRecords);
    if (!format_.find_mismatches || !may_lose_rows())
      return Error(Code::kInvalidArgument, DescribeRowOf(row, row), ": ", problem);
    Skip(row, problem, built);
  }
  DATAOPS_RETURN_IF_ERROR(Parse(built));
  built->records = batch_.records.size();
  if (decoder_ || pads() || format_.numbers_records) AppendArrays(built);
  for (const BlockRef& block : batch_.blocks) built->bytes += block->capacity();
  return {};
}

}  // namespace dataops
