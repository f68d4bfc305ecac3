#include "cc/core/rows/block_rows.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace dataops::rows {
namespace {

// What is left of each sequence once whole rows are cut off, as the room that it leaves in a row
// and then its record. So the longest come first.
std::vector<uint64_t> SortedRests(const RowSpec& spec, const StepCounts& counts) {
  std::vector<uint64_t> keys;
  keys.reserve(counts.size());
  for (size_t record = 0; record < counts.size(); ++record) {
    const uint64_t steps = KeptSteps(spec, counts[record]);
    if (const uint64_t rest = steps < spec.length ? steps : steps % spec.length; rest > 0)
      keys.push_back((spec.length - rest) << 32 | record);
  }
  if (spec.length > 16 * keys.size()) {
    std::sort(keys.begin(), keys.end());
    return keys;
  }
  // Comparing would take most of the time that laying out millions of records does.
  std::vector<uint32_t> places(spec.length + 1);
  for (const uint64_t key : keys) ++places[(key >> 32) + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<uint64_t> sorted(keys.size());
  for (const uint64_t key : keys) sorted[places[key >> 32]++] = key;
  return sorted;
}

// Places those rests. Calls `place(record, bin)`, and returns the number of bins.
//
// The sizes descend, so a bin that has room stays usable until it is used. Those are a stack with
// the fullest on top, and the others wait in a heap for a size that is small enough.
template <typename Place>
uint32_t FillBins(const RowSpec& spec, const StepCounts& counts, Place&& place) {
  // A bin is its room and then its number.
  std::vector<uint64_t> usable;
  std::priority_queue<uint64_t> waiting;
  uint32_t bins = 0;
  for (const uint64_t key : SortedRests(spec, counts)) {
    const uint64_t size = (spec.length - (key >> 32)) << 32;
    for (; !waiting.empty() && waiting.top() >= size; waiting.pop())
      usable.push_back(waiting.top());
    if (usable.empty()) usable.push_back(spec.length << 32 | bins++);
    const uint64_t bin = usable.back() -= size;
    place(static_cast<uint32_t>(key), static_cast<uint32_t>(bin));
    if (bin >= size) continue;
    usable.pop_back();
    if (bin >> 32 > 0) waiting.push(bin);
  }
  return bins;
}

}  // namespace

uint64_t KeptSteps(const RowSpec& spec, uint32_t count) {
  if (IsBad(count)) return 0;
  const uint64_t steps = uint64_t{count} + spec.has_eos;
  if (steps <= spec.length || spec.overflow == Overflow::kSplit) return steps;
  return spec.overflow == Overflow::kTruncate ? spec.length : 0;
}

uint64_t CountBestFit(const RowSpec& spec, const StepCounts& counts) {
  uint64_t rows = FillBins(spec, counts, [](uint32_t, uint32_t) {});
  for (const uint32_t count : counts) {
    if (const uint64_t steps = KeptSteps(spec, count); steps >= spec.length)
      rows += steps / spec.length;
  }
  return rows;
}

Anchors AnchorsOf(const RowSpec& spec, uint32_t count) {
  int64_t begin = 0, end = IsBad(count) ? 0 : count;
  if (spec.edges == Edges::kDrop) {
    begin = std::max<int64_t>(-spec.offsets.front(), 0);
    end -= std::max<int64_t>(spec.offsets.back(), 0);
  }
  const int64_t first = (begin + spec.stride - 1) / spec.stride * spec.stride;
  return first < end ? Anchors{first, (end - first - 1) / spec.stride + 1} : Anchors();
}

BlockRows::BlockRows(const RowSpec& spec, const StepCounts& counts, uint64_t skip, uint64_t rows)
    : spec_(spec) {
  if (spec.method == Method::kBestFit) {
    FitBest(counts);
  } else if (spec.method == Method::kConcatenate) {
    Concatenate(counts, skip, rows);
  } else {
    for (uint32_t record = 0; record < counts.size(); ++record) {
      const Anchors anchors = AnchorsOf(spec, counts[record]);
      pieces_.push_back({record, static_cast<uint32_t>(anchors.first), 1});
      ends_.push_back(this->rows() + anchors.count);
    }
  }
}

BlockRows::BlockRows(const RowSpec& spec, std::vector<Piece> pieces, std::vector<uint64_t> ends)
    : spec_(spec), pieces_(std::move(pieces)), ends_(std::move(ends)) {}

// A row's pieces are in the records' order, and a row comes when its last piece does. So the pieces
// of a sequence that is split follow each other.
void BlockRows::FitBest(const StepCounts& counts) {
  constexpr uint32_t kNone = UINT32_MAX;
  std::vector<uint32_t> bin_of(counts.size(), kNone), unplaced(counts.size());
  const uint32_t bins = FillBins(spec_, counts, [&](uint32_t record, uint32_t bin) {
    bin_of[record] = bin;
    ++unplaced[bin];
  });
  // Each bin's records so far, as a list from the latest to the earliest.
  std::vector<uint32_t> latest(bins, kNone), earlier(counts.size());
  const uint32_t length = spec_.length;
  pieces_.reserve(counts.size());
  for (uint32_t record = 0; record < counts.size(); ++record) {
    const uint32_t steps = KeptSteps(spec_, counts[record]), bin = bin_of[record];
    for (uint32_t begin = 0; steps - begin >= length; begin += length) {
      pieces_.push_back({record, begin, length});
      ends_.push_back(pieces_.size());
    }
    if (bin == kNone) continue;
    earlier[record] = std::exchange(latest[bin], record);
    if (--unplaced[bin] > 0) continue;
    const size_t first = pieces_.size();
    for (uint32_t each = record; each != kNone; each = earlier[each]) {
      const uint32_t own = KeptSteps(spec_, counts[each]);
      pieces_.push_back({each, own - own % length, own % length});
    }
    std::reverse(pieces_.begin() + first, pieces_.end());
    ends_.push_back(pieces_.size());
  }
}

void BlockRows::Concatenate(const StepCounts& counts, uint64_t skip, uint64_t rows) {
  uint32_t filled = 0;
  for (uint32_t record = 0; record < counts.size(); ++record) {
    const uint32_t steps = KeptSteps(spec_, counts[record]);
    for (uint32_t begin = record == 0 ? skip : 0; begin < steps && ends_.size() < rows;) {
      const uint32_t size = std::min<uint64_t>(steps - begin, spec_.length - filled);
      pieces_.push_back({record, begin, size});
      begin += size;
      if ((filled = (filled + size) % spec_.length) == 0) ends_.push_back(pieces_.size());
    }
  }
  if (filled > 0) ends_.push_back(pieces_.size());
}

Status BlockRows::CheckRows(uint64_t expected) const {
  if (rows() == expected) return {};
  return Error(Code::kInvalidArgument, "the layout of rows is malformed: it gives a block ",
               expected, " rows, but its records make ", rows());
}

}  // namespace dataops::rows
