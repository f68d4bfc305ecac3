#include "cc/core/load/selection.h"

#include <numeric>
#include <tuple>
#include <utility>

#include "cc/core/load/mask.h"
#include "cc/core/load/sample.h"

namespace dataops {

namespace {

// Graphs store these numbers.
enum FilterKind : uint64_t { kRuns = 0, kList = 1, kSample = 2, kMask = 3, kParts = 4 };

constexpr uint64_t kMaxFilters = 4096;
constexpr size_t kMaxDepth = 64;  // Of parts within parts.
constexpr uint64_t kMaxSelection = uint64_t{1} << 56;
constexpr uint64_t kMaxSorted = uint64_t{1} << 28;
constexpr uint64_t kMaxInflatedGap = 1 << 20;  // About the distance between restart points.

// It saturates, because a selection may repeat its records any number of times.
uint64_t Estimate(uint64_t bytes, uint64_t count, uint64_t of) {
  return std::min<__uint128_t>(__uint128_t{bytes} * count / of, kMaxSelection);
}

}  // namespace

Selection::Selection(const Manifest& manifest, Range files)
    : manifest_(&manifest),
      files_(files),
      size_(manifest.first_slot(files.end) - manifest.first_slot(files.begin)) {
  FindSpans();
}

Selection::Selection(const Manifest& manifest, std::vector<uint64_t> slots)
    : manifest_(&manifest), files_{0, manifest.files()} {
  AddList(std::move(slots));
  FindSpans();
}

void Selection::ReadFilters(FieldReader* fields) {
  ReadChain(fields, 0);
  if (fields->ok() && !filters_.empty()) FindSpans();
}

void Selection::ReadChain(FieldReader* fields, size_t depth) {
  const uint64_t filters = fields->Number();
  for (uint64_t i = 0; i < filters && fields->Expect(i < kMaxFilters); ++i) {
    switch (fields->Number()) {
      case kRuns:
        ReadRuns(fields);
        break;
      case kList:
        ReadList(fields);
        break;
      case kSample:
        ReadSample(fields);
        break;
      case kMask:
        ReadMask(fields);
        break;
      case kParts:
        if (fields->Expect(depth < kMaxDepth)) ReadParts(fields, depth + 1);
        break;
      default:
        fields->Expect(false);
    }
  }
}

void Selection::ReadRuns(FieldReader* fields) {
  struct Run {
    uint64_t first, stride;  // A negative stride wraps around.
  };
  std::vector<Run> runs;
  std::vector<uint64_t> starts;
  uint64_t size = 0;
  __int128_t last = 0;
  for (uint64_t left = fields->Number(); left > 0; --left) {
    const uint64_t first = fields->Number(), count = fields->Number();
    const int64_t stride = fields->Number();
    if (!fields->Expect(first < size_ && count > 0 && count <= kMaxSelection - size)) return;
    ascends_ &= first >= last && stride >= 0;
    last = first + __int128_t{stride} * (count - 1);
    if (!fields->Expect(last >= 0 && last < size_)) return;
    runs.push_back({first, static_cast<uint64_t>(stride)});
    starts.push_back(std::exchange(size, size + count));
  }
  size_ = size;
  filters_.push_back([runs, starts](std::vector<uint64_t>* numbers) {
    for (uint64_t& number : *numbers) {
      const size_t run = LastNotAbove(starts, number);
      number = runs[run].first + (number - starts[run]) * runs[run].stride;
    }
  });
}

void Selection::ReadList(FieldReader* fields) {
  std::vector<uint64_t> list;
  for (uint64_t left = fields->Number(); left > 0; --left) {
    if (!fields->Expect(list.emplace_back(fields->Number()) < size_)) return;
  }
  ascends_ &= std::is_sorted(list.begin(), list.end());
  AddList(std::move(list));
}

void Selection::AddList(std::vector<uint64_t> list) {
  size_ = list.size();
  has_list_ = true;
  filters_.push_back([list = std::move(list)](std::vector<uint64_t>* numbers) {
    for (uint64_t& number : *numbers) number = list[number];
  });
}

void Selection::ReadSample(FieldReader* fields) {
  const uint64_t chosen = fields->Number(), key = fields->Number();
  const bool takes_others = fields->Number();
  if (!fields->Expect(chosen <= size_)) return;
  filters_.push_back([sample = Sample(size_, chosen, key, takes_others)](
                         std::vector<uint64_t>* numbers) { sample.Apply(numbers); });
  size_ = takes_others ? size_ - chosen : chosen;
}

void Selection::ReadMask(FieldReader* fields) {
  const std::string_view bits = fields->Text();
  if (!fields->Expect(bits.size() == DivideUp(size_, 8))) return;
  Mask mask(bits, size_);
  size_ = mask.count();
  has_list_ = true;
  filters_.push_back(
      [mask = std::move(mask)](std::vector<uint64_t>* numbers) { mask.Apply(numbers); });
}

// Each part takes the next records, and has filters of its own.
void Selection::ReadParts(FieldReader* fields, size_t depth) {
  std::vector<Selection> parts;
  std::vector<uint64_t> firsts, starts;  // Of each part: before its filters, and after them.
  uint64_t first = 0, size = 0;
  for (uint64_t left = fields->Number(); left > 0; --left) {
    const uint64_t records = fields->Number();
    if (!fields->Expect(records <= size_ - first)) return;
    Selection part(records);
    part.ReadChain(fields, depth);
    if (!fields->Expect(part.size_ <= kMaxSelection - size)) return;
    ascends_ &= part.ascends_;
    has_list_ |= part.has_list_;
    firsts.push_back(std::exchange(first, first + records));
    starts.push_back(std::exchange(size, size + part.size_));
    parts.push_back(std::move(part));
  }
  size_ = size;
  filters_.push_back([parts = std::move(parts), firsts, starts](std::vector<uint64_t>* numbers) {
    std::vector<uint64_t> own;
    for (auto next = numbers->begin(); next != numbers->end();) {
      const size_t i = LastNotAbove(starts, *next);
      const Range range{starts[i], starts[i] + parts[i].size_};
      own.assign(next, std::find_if_not(next, numbers->end(),
                                        [&](uint64_t number) { return range.Contains(number); }));
      for (uint64_t& number : own) number -= range.begin;
      parts[i].ApplyFilters(&own);
      for (const uint64_t number : own) *next++ = firsts[i] + number;
    }
  });
}

Status Selection::Sort() {
  if (ascends_) return {};
  if (size_ > kMaxSorted) {
    return Error(Code::kInvalidArgument, "to be shuffled, a selection of more than ", kMaxSorted,
                 " records must name them in ascending order");
  }
  std::vector<uint64_t> list(size_);
  std::iota(list.begin(), list.end(), 0);
  for (; !filters_.empty(); filters_.pop_back()) filters_.back()(&list);
  std::vector<std::pair<uint64_t, uint32_t>> numbered(size_);
  for (uint32_t i = 0; i < size_; ++i) numbered[i] = {list[i], i};
  std::sort(numbered.begin(), numbered.end());
  unsorted_.resize(size_);
  for (uint32_t i = 0; i < size_; ++i) std::tie(list[i], unsorted_[i]) = numbered[i];
  AddList(std::move(list));
  ascends_ = true;
  FindSpans();
  return {};
}

void Selection::FindSpans() {
  spans_.clear();
  bytes_ = 0;
  if (size_ == 0) return;
  if (!ascends_) {
    const Selection all(*manifest_, files_);
    bytes_ = Estimate(all.bytes(), size_, all.size());
    return spans_.push_back({{0, size_}, bytes_, bytes_});
  }
  for (uint64_t begin = 0; begin < size_; begin = spans_.back().numbers.end) {
    const uint64_t first = SlotOf(begin);
    const size_t file = manifest_->FileOf(first);
    const FileSummary& summary = manifest_->summary(file);
    const auto is_beyond = [&](uint64_t number) {
      return SlotOf(number) >= manifest_->first_slot(file + 1);
    };
    const Range numbers{
        begin, filters_.empty() ? begin + summary.slots : FirstWhere({begin, size_}, is_beyond)};
    const uint64_t bytes = Estimate(summary.stream_bytes, numbers.size(), summary.slots);
    const uint64_t covered =
        Estimate(summary.stream_bytes, SlotOf(numbers.end - 1) + 1 - first, summary.slots);
    const uint64_t max_gap = IsCompressed(file) ? kMaxInflatedGap : kMaxPlainGap;
    spans_.push_back(
        {numbers, bytes, std::clamp(covered, bytes, bytes + Estimate(max_gap, numbers.size(), 1))});
    bytes_ = std::min(bytes_ + bytes, kMaxSelection);
  }
}

size_t Selection::SpanOf(uint64_t number) const {
  return FirstWhere({0, spans_.size()},
                    [&](size_t span) { return spans_[span].numbers.end > number; });
}

void Selection::ApplyFilters(std::vector<uint64_t>* numbers) const {
  for (auto filter = filters_.rbegin(); filter != filters_.rend(); ++filter) (*filter)(numbers);
}

void Selection::ToSlots(std::vector<uint64_t>* numbers) const {
  ApplyFilters(numbers);
  const uint64_t first = manifest_->first_slot(files_.begin);
  for (uint64_t& number : *numbers) number += first;
}

Range Selection::NumbersOf(uint64_t slot) const {
  return {FirstWhere({0, size_}, [&](uint64_t number) { return SlotOf(number) >= slot; }),
          FirstWhere({0, size_}, [&](uint64_t number) { return SlotOf(number) > slot; })};
}

uint64_t Selection::SlotOf(uint64_t number) const {
  std::vector<uint64_t> one = {number};
  ToSlots(&one);
  return one[0];
}

}  // namespace dataops
