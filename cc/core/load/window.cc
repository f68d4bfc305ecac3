#include "cc/core/load/window.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/format/framing.h"

namespace dataops {

namespace {

// The most that a part covers. A compressed one pays for the way from a restart point.
constexpr uint64_t kLongestPlainPart = 8 << 20, kLongestCompressedPart = 24 << 20;

uint64_t LongestPart(const Selection::Portion& portion) {
  const uint64_t bytes = portion.is_compressed ? kLongestCompressedPart : kLongestPlainPart;
  return std::max<uint64_t>(Scale(portion.numbers.size(), std::min(bytes, portion.read_bytes + 1),
                                  portion.read_bytes + 1),
                            1);
}

}  // namespace

Window::Window(const Selection& source, uint64_t rows, const std::vector<Segment>& segments)
    : source_(source), rows_(rows) {
  const Selection::Portion* portion = nullptr;
  uint64_t longest = 0;
  for (auto [row, rest] : segments) {
    while (rest.size() > 0) {
      if (portion == nullptr || !portion->numbers.Holds(rest.begin)) {
        portion = &source.portions()[source.PortionOf(rest.begin)];
        longest = LongestPart(*portion);
      }
      const uint64_t size = std::min(rest.end, portion->numbers.end) - rest.begin;
      const uint64_t count = DivideUp(size, DivideUp(size, longest));
      Add(row, {rest.begin, rest.begin + count}, *portion, longest);
      row += count;
      rest.begin += count;
    }
  }
}

void Window::Add(uint64_t row, Range numbers, const Selection::Portion& portion, uint64_t longest) {
  // A plain file's wide gaps are not read, and larger parts get more of their memory in huge pages.
  const uint64_t gap = parts_.empty() ? 0 : numbers.begin - parts_.back().numbers.end;
  const uint64_t covered =
      numbers.size() + (portion.is_compressed || gap <= longest / 512 ? gap : 0);
  const bool joins = !parts_.empty() && portion.numbers.Holds(parts_.back().numbers.begin) &&
                     numbers.begin >= parts_.back().numbers.end &&
                     parts_.back().covered + covered <= longest;
  Part& part = joins ? parts_.back() : parts_.emplace_back();
  part.covered += joins ? covered : numbers.size();
  if (!joins) {
    part.segments.begin = starts_.size();
    part.numbers.begin = numbers.begin;
    part.is_compressed = portion.is_compressed;
  }
  first_rows_.push_back(row);
  numbers_.push_back(numbers);
  starts_.push_back({&part, part.records});
  part.segments.end = starts_.size();
  part.numbers.end = numbers.end;
  part.records += numbers.size();
  part.bytes += portion.BytesOf(numbers.size()) + numbers.size() * sizeof(std::string_view);
}

uint64_t Window::SlotOf(uint64_t row) const {
  const size_t segment = LastNotAbove(first_rows_, row);
  return source_.SlotOf(numbers_[segment].begin + row - first_rows_[segment]);
}

Status Window::Read(Part& part, Catalog& catalog, const Cancelled& cancelled) const {
  if (!part.gatherer) {
    std::vector<uint64_t> slots;
    slots.reserve(part.records);
    for (size_t segment = part.segments.begin; segment < part.segments.end; ++segment)
      AppendNumbers(numbers_[segment], &slots);
    source_.ToSlots(&slots);
    part.gatherer = std::make_unique<Gatherer>(catalog, slots);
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
