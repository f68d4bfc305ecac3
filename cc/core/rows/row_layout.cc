#include "cc/core/rows/row_layout.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/bytes.h"

namespace dataops::rows {
namespace {

constexpr uint64_t kLayoutVersion = 1;
// Larger blocks pad less, and smaller ones shuffle better.
constexpr uint64_t kBlockSteps = 1 << 20, kFewestBlockRows = 64, kMostBlockRows = 512;
// For records that hold far more than their steps.
constexpr uint64_t kLargeBlockBytes = 32 << 20, kMostBlockBytes = 256 << 20;
// Of a block of sliding_windows. Reads would not skip a smaller one.
constexpr uint64_t kFewestWindowBytes = 32 << 10, kMostWindowBytes = 2 << 20;
// For tiny records, all of whose block the first row must wait for.
constexpr uint64_t kManyBlockRecords = 1 << 15, kMostBlockRecords = 1 << 20;

}  // namespace

Status RowLayout::Parse(std::string_view bytes, uint64_t records, uint64_t files,
                        RowLayout* layout) {
  FieldReader fields(bytes);
  if (const uint64_t version = fields.Number(); fields.ok() && version != kLayoutVersion) {
    return Error(Code::kInvalidArgument, "the rows have a layout of version ", version,
                 ", but this release knows ", kLayoutVersion);
  }
  *layout = {};
  fields.Expect(fields.Number() == files);
  while (fields.ok() && layout->digests.size() < files) layout->digests.push_back(fields.Number());
  RecordBlock last;
  for (uint64_t left = fields.Number(); left > 0 && fields.ok(); --left) {
    const uint64_t first = fields.Number(), extent = fields.Number(), rows = fields.Number();
    const RecordBlock block{first, static_cast<uint32_t>(extent),
                            static_cast<uint32_t>(extent >> 32), static_cast<uint32_t>(rows),
                            static_cast<uint32_t>(rows >> 32)};
    fields.Expect(first >= last.first_record && first < records && block.records > 0 &&
                  block.records <= records - first && block.end_record() >= last.end_record() &&
                  block.rows > 0);
    layout->blocks.push_back(last = block);
  }
  if (fields.ok()) return {};
  return Status(Code::kInvalidArgument,
                "the layout of rows is malformed, or does not fit the files");
}

std::string RowLayout::Serialize() const {
  FieldWriter fields;
  fields.Number(kLayoutVersion);
  fields.Number(digests.size());
  for (const uint64_t digest : digests) fields.Number(digest);
  fields.Number(blocks.size());
  for (const RecordBlock& block : blocks) {
    fields.Number(block.first_record);
    fields.Number(uint64_t{block.skip} << 32 | block.records);
    fields.Number(uint64_t{block.check} << 32 | block.rows);
  }
  return fields.bytes();
}

LayoutBuilder::LayoutBuilder(const RowSpec& spec, uint64_t source_bytes)
    : spec_(spec),
      block_steps_(spec.packs()
                       ? std::clamp(kBlockSteps / spec.length, kFewestBlockRows, kMostBlockRows) *
                             spec.length
                       : 0),
      window_block_bytes_(
          std::clamp<uint64_t>(source_bytes / 1024, kFewestWindowBytes, kMostWindowBytes)) {}

void LayoutBuilder::Add(uint32_t count, uint64_t bytes) {
  const uint64_t size = spec_.packs() ? KeptSteps(spec_, count) : AnchorsOf(spec_, count).count;
  if (IsFullBefore(size)) EndBlock(/*is_last=*/false);
  Tally(count, size);
  if (size == 0 && counts_.empty()) {  // Nobody needs to read it.
    ++first_record_;
    return;
  }
  counts_.push_back(count);
  size_ += size;
  bytes_ += bytes;
}

void LayoutBuilder::Tally(uint32_t count, uint64_t size) {
  const uint64_t record = first_record_ + counts_.size();
  if (IsBad(count)) {
    ++(count == kDamaged ? totals_.damaged : totals_.mismatched);
    auto& first = count == kDamaged ? totals_.first_damaged : totals_.first_mismatched;
    first = first.value_or(record);
  } else if (spec_.packs()) {
    totals_.steps += size;
    totals_.lost += count - std::min<uint64_t>(count, size);
    if (uint64_t{count} + spec_.has_eos > spec_.length)
      totals_.first_too_long = totals_.first_too_long.value_or(record);
  } else {
    const auto [known, is_new] = coverages_.try_emplace(count);
    if (is_new) known->second = CoverageOf(count);
    totals_.steps += known->second.steps;
    totals_.lost += count - known->second.steps;
    totals_.padding += known->second.padding;
  }
}

// Each offset takes every stride-th step of a range. Only offsets with equal remainders can meet,
// and their ranges ascend.
LayoutBuilder::Coverage LayoutBuilder::CoverageOf(uint32_t count) const {
  const Anchors anchors = AnchorsOf(spec_, count);
  const int64_t stride = spec_.stride;
  std::unordered_map<int64_t, int64_t> covered;  // By remainder: the strides that are counted.
  Coverage coverage;
  for (const int64_t offset : spec_.offsets) {
    const int64_t step = anchors.first + offset, remainder = (step % stride + stride) % stride;
    const int64_t first = (step - remainder) / stride;
    const int64_t begin = std::max<int64_t>(first, 0);
    const int64_t end =
        std::max(begin, std::min(first + anchors.count, (count - remainder + stride - 1) / stride));
    coverage.padding += anchors.count - (end - begin);
    if (begin == end) continue;
    int64_t& done = covered[remainder];
    coverage.steps += end - std::clamp(done, begin, end);
    done = std::max(done, end);
  }
  return coverage;
}

bool LayoutBuilder::IsFullBefore(uint64_t size) const {
  if (counts_.empty()) return false;
  if (!spec_.packs()) return bytes_ >= window_block_bytes_ || size_ > kMaxSteps;
  const bool shares_records = spec_.method == Method::kConcatenate;
  if (shares_records && size_ < spec_.length) return false;
  if (counts_.size() >= kMostBlockRecords || bytes_ >= kMostBlockBytes || size_ > kMaxSteps)
    return true;
  // A record that two blocks share is read twice, which must not be most of them.
  if (shares_records && counts_.size() < 8) return false;
  const bool is_large = bytes_ >= kLargeBlockBytes || counts_.size() >= kManyBlockRecords;
  if (size_ + size <= block_steps_ && !(is_large && size_ >= kFewestBlockRows * spec_.length))
    return false;
  // Staying below a whole number of rows leaves less room in the last one.
  return size_ + size > (size_ + spec_.length - 1) / spec_.length * spec_.length;
}

void LayoutBuilder::EndBlock(bool is_last) {
  RecordBlock block{first_record_, static_cast<uint32_t>(counts_.size()), skip_};
  if (spec_.method == Method::kConcatenate && !is_last) {
    CarryOver(&block);
  } else {
    block.rows = spec_.method == Method::kBestFit ? CountBestFit(spec_, counts_)
                 : spec_.packs()                  ? (size_ + spec_.length - 1) / spec_.length
                                                  : size_;
    block.check = CheckOf(counts_);
    first_record_ += counts_.size();
    counts_.clear();
    size_ = 0;
  }
  bytes_ = 0;
  totals_.rows += block.rows;
  if (block.rows > 0) blocks_.push_back(block);
}

// Gives `block` the whole rows, and leaves the rest open.
void LayoutBuilder::CarryOver(RecordBlock* block) {
  block->rows = size_ / spec_.length;
  size_ %= spec_.length;
  size_t first_kept = counts_.size();
  uint64_t kept = 0;
  while (kept < size_) kept += KeptSteps(spec_, counts_[--first_kept]);
  skip_ = kept - size_;
  block->records = first_kept + (skip_ > 0);
  block->check = CheckOf({counts_.begin(), counts_.begin() + block->records});
  counts_.erase(counts_.begin(), counts_.begin() + first_kept);
  first_record_ += first_kept;
}

std::vector<RecordBlock> LayoutBuilder::Finish() {
  EndBlock(/*is_last=*/true);
  if (spec_.packs()) totals_.padding = totals_.rows * spec_.length - totals_.steps;
  return std::move(blocks_);
}

}  // namespace dataops::rows
