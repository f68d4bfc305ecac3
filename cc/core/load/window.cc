#include "cc/core/load/window.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/format/framing.h"

namespace dataops {

namespace {

// A compressed part is larger, because it must first inflate from a restart point.
uint64_t MaxPartBytes(bool is_compressed) { return is_compressed ? 24 << 20 : 8 << 20; }

}  // namespace

std::vector<Segment> Concatenate(const std::vector<Range>& ranges) {
  std::vector<Segment> segments;
  uint64_t row = 0;
  for (const Range& range : ranges)
    segments.push_back({std::exchange(row, row + range.size()), range});
  return segments;
}

Window::Window(const Selection& source, const std::vector<Segment>& segments, RecordSizes& sizes,
               uint64_t max_gap)
    : source_(source), max_gap_(max_gap) {
  std::vector<Segment> by_file;
  for (const Segment& segment : segments) {
    source.SplitByFile(segment.numbers, [&](Range numbers, const auto&) {
      by_file.push_back({segment.row + numbers.begin - segment.numbers.begin, numbers});
    });
  }
  AddSegments(by_file, sizes);
}

Window::Window(std::shared_ptr<const Selection> source, RecordSizes& sizes)
    : Window(*source, {{0, {0, source->size()}}}, sizes) {
  shared_source_ = std::move(source);
}

// A segment that is too large for a part is divided evenly by records. That is repeated for any
// segment which is still too large, because its records are longer than the others'.
void Window::AddSegments(const std::vector<Segment>& segments, RecordSizes& sizes) {
  std::vector<Range> numbers;
  for (const Segment& segment : segments) numbers.push_back(segment.numbers);
  const std::vector<FileBytes> measured = sizes.Measure(source_, numbers);
  for (size_t i = 0; i < segments.size(); ++i) {
    const FileBytes& in_file = measured[i];
    const bool is_compressed = source_.IsCompressed(in_file.file);
    const uint64_t records = numbers[i].size(), max_bytes = MaxPartBytes(is_compressed);
    const uint64_t gaps = in_file.offsets.size() - std::min(in_file.bytes, in_file.offsets.size());
    const uint64_t read_bytes =
        in_file.bytes +
        (is_compressed || gaps / records <= kMaxPlainGap ? gaps : records * kMaxPlainGap);
    if (records == 1 || read_bytes <= max_bytes + max_bytes / 8) {
      AddToPart(segments[i], in_file, read_bytes, is_compressed);
      continue;
    }
    const uint64_t count = std::min(DivideUp(read_bytes, max_bytes), records);
    std::vector<Segment> smaller;
    for (uint64_t k = 0; k < count; ++k) {
      const uint64_t begin = Scale(records, k, count), end = Scale(records, k + 1, count);
      smaller.push_back(
          {segments[i].row + begin, {numbers[i].begin + begin, numbers[i].begin + end}});
    }
    AddSegments(smaller, sizes);
  }
}

// Segments join a part while it has room: larger parts get more of their memory in huge pages.
void Window::AddToPart(const Segment& segment, const FileBytes& in_file, uint64_t read_bytes,
                       bool is_compressed) {
  bool joins = !parts_.empty() && parts_.back().file == in_file.file &&
               parts_.back().offsets.end <= in_file.offsets.begin;
  if (joins) {
    const uint64_t gap = in_file.offsets.begin - parts_.back().offsets.end;
    const uint64_t read_gap = is_compressed || gap <= std::max(kMaxPlainGap, max_gap_) ? gap : 0;
    joins = parts_.back().read_bytes + read_gap + read_bytes <= MaxPartBytes(is_compressed);
    if (joins) read_bytes += read_gap;
  }
  Part& part = joins ? parts_.back() : parts_.emplace_back();
  if (!joins) {
    part.segments.begin = starts_.size();
    part.file = in_file.file;
    part.offsets.begin = in_file.offsets.begin;
    part.is_compressed = is_compressed;
  }
  first_rows_.push_back(segment.row);
  numbers_.push_back(segment.numbers);
  starts_.push_back({&part, part.records});
  part.segments.end = starts_.size();
  part.offsets.end = in_file.offsets.end;
  part.records += segment.numbers.size();
  part.read_bytes += read_bytes;
  part.bytes += in_file.bytes + segment.numbers.size() * sizeof(std::string_view);
  record_bytes_ += in_file.bytes;
}

uint64_t Window::NumberOf(uint64_t row) const {
  const size_t segment = LastNotAbove(first_rows_, row);
  return numbers_[segment].begin + row - first_rows_[segment];
}

Status Window::Read(Part& part, Catalog& catalog, const Cancelled& cancelled) const {
  if (!part.gatherer) {
    std::vector<uint64_t> slots;
    slots.reserve(part.records);
    for (size_t segment = part.segments.begin; segment < part.segments.end; ++segment)
      AppendNumbers(numbers_[segment], &slots);
    source_.ToSlots(&slots);
    part.gatherer = std::make_unique<Gatherer>(catalog, slots, max_gap_);
  }
  const Status status = part.gatherer->Step(cancelled);
  if (status.pending()) return status;
  const std::unique_ptr<Gatherer> gatherer = std::move(part.gatherer);
  DATAOPS_RETURN_IF_ERROR(status);
  part.gathered = gatherer->TakeResult();
  // Reads cover small gaps, which would fill the memory with records that are not wanted.
  uint64_t wanted = 0, held = 0;
  for (const std::string_view record : part.gathered.batch.records)
    wanted += record.size() + kFramingBytes;
  for (const BlockRef& block : part.gathered.batch.blocks) held += block->capacity();
  if (held / 5 > wanted / 3) part.gathered.batch.Compact();
  return {};
}

}  // namespace dataops
