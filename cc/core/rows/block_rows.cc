#include "cc/core/rows/block_rows.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace dataops::rows {
namespace {

// Whether comparing them costs less than a table with an entry for each size.
bool AreFew(uint64_t length, const std::vector<uint64_t>& keys) {
  return length > 16 * keys.size();
}

// For each room, how many of the keys below leave less.
std::vector<uint32_t> FirstsByRoom(uint64_t length, const std::vector<uint64_t>& keys) {
  std::vector<uint32_t> firsts(length + 1);
  for (const uint64_t key : keys) ++firsts[(key >> 32) + 1];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  return firsts;
}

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
  if (AreFew(spec.length, keys)) {
    std::sort(keys.begin(), keys.end());
    return keys;
  }
  // Comparing would take most of the time that laying out millions of records does.
  std::vector<uint32_t> places = FirstsByRoom(spec.length, keys);
  std::vector<uint64_t> sorted(keys.size());
  for (const uint64_t key : keys) sorted[places[key >> 32]++] = key;
  return sorted;
}

// Which rests share a row.
struct Bins {
  uint32_t count = 0;
  std::vector<uint32_t> of_rest;  // In the order of the rests.
};

// Best fit decreasing: each rest goes into the fullest bin that has room.
//
// The sizes descend, so a bin that has room stays usable until it is used. Those are a stack with
// the fullest on top, and the others wait in a heap for a size that is small enough.
Bins FitDecreasing(uint64_t length, const std::vector<uint64_t>& rests) {
  // A bin is its room and then its number.
  std::vector<uint64_t> usable;
  std::priority_queue<uint64_t> waiting;
  Bins bins{0, std::vector<uint32_t>(rests.size())};
  for (size_t rest = 0; rest < rests.size(); ++rest) {
    const uint64_t size = (length - (rests[rest] >> 32)) << 32;
    for (; !waiting.empty() && waiting.top() >= size; waiting.pop())
      usable.push_back(waiting.top());
    if (usable.empty()) usable.push_back(length << 32 | bins.count++);
    const uint64_t bin = usable.back() -= size;
    bins.of_rest[rest] = static_cast<uint32_t>(bin);
    if (bin >= size) continue;
    usable.pop_back();
    if (bin >> 32 > 0) waiting.push(bin);
  }
  return bins;
}

// The rests that are in no bin yet. A search that finds none gives end().
class UnplacedRests {
 public:
  UnplacedRests(uint64_t length, const std::vector<uint64_t>& rests)
      : length_(length), rests_(rests), next_(rests.size() + 1), shortest_(rests.size() - 1) {
    std::iota(next_.begin(), next_.end(), 0);
    if (!AreFew(length, rests)) firsts_ = FirstsByRoom(length, rests);
  }

  size_t end() const { return rests_.size(); }
  uint64_t SizeOf(size_t rest) const { return length_ - (rests_[rest] >> 32); }
  void Remove(size_t rest) { next_[rest] = rest + 1; }

  size_t From(size_t rest) {
    while (next_[rest] != rest) rest = next_[rest] = next_[next_[rest]];
    return rest;
  }
  size_t LongestWithin(uint64_t room) {
    if (!firsts_.empty()) return From(firsts_[length_ - room]);
    const auto first = std::lower_bound(rests_.begin(), rests_.end(), (length_ - room) << 32);
    return From(first - rests_.begin());
  }
  size_t Shortest() {  // There must be one.
    while (next_[shortest_] != shortest_) --shortest_;
    return shortest_;
  }

 private:
  const uint64_t length_;
  const std::vector<uint64_t>& rests_;
  std::vector<uint32_t> next_;    // Itself, or else a later rest with none unplaced in between.
  std::vector<uint32_t> firsts_;  // Empty if the rests are few.
  size_t shortest_;
};

// The one or two rests that go into `room` next, which the shortest fits. Two of about equal size
// leave the short ones for the gaps that nothing else fills.
std::pair<size_t, size_t> ChooseRests(uint64_t length, uint64_t room, UnplacedRests& left) {
  constexpr int kTries = 8;
  const size_t longest = left.LongestWithin(room), second = left.From(longest + 1);
  std::pair chosen(longest, left.end());
  if (second == left.end() ||
      left.SizeOf(longest) + left.SizeOf(second) + left.SizeOf(left.Shortest()) <= room)
    return chosen;
  uint64_t best = left.SizeOf(longest) + length / 256;  // A pair must be clearly better.
  if (best >= room) return chosen;
  size_t shorter = left.LongestWithin(room / 2);
  for (int tries = 0; tries < kTries && shorter < left.end() && best < room; ++tries) {
    const size_t longer = left.LongestWithin(room - left.SizeOf(shorter));
    if (const uint64_t sum = left.SizeOf(longer) + left.SizeOf(shorter);
        longer != shorter && sum > best) {
      best = sum;
      chosen = {longer, shorter};
    }
    shorter = left.From(shorter + 1);
  }
  return chosen;
}

// Fills one bin after the other, each from the longest rest that is left, much as Djang and Finch
// (1998) do. This is better where few rests are short.
Bins FitPairs(uint64_t length, const std::vector<uint64_t>& rests) {
  Bins bins{0, std::vector<uint32_t>(rests.size())};
  for (UnplacedRests left(length, rests); left.From(0) < left.end(); ++bins.count) {
    uint64_t room = length;
    const auto place = [&](size_t rest) {
      bins.of_rest[rest] = bins.count;
      room -= left.SizeOf(rest);
      left.Remove(rest);
    };
    place(left.From(0));
    while (left.From(0) < left.end() && left.SizeOf(left.Shortest()) <= room) {
      const auto [longer, shorter] = ChooseRests(length, room, left);
      place(longer);
      if (shorter < left.end()) place(shorter);
    }
  }
  return bins;
}

Bins FillBins(uint64_t length, const std::vector<uint64_t>& rests) {
  Bins bins = FitDecreasing(length, rests);
  uint64_t steps = 0;
  for (const uint64_t key : rests) steps += length - (key >> 32);
  const uint64_t fewest = (steps + length - 1) / length;
  if (bins.count <= fewest + fewest / 256) return bins;
  Bins paired = FitPairs(length, rests);
  return std::move(paired.count < bins.count ? paired : bins);
}

}  // namespace

uint64_t KeptSteps(const RowSpec& spec, uint32_t count) {
  if (IsBad(count)) return 0;
  const uint64_t steps = uint64_t{count} + spec.has_eos;
  if (steps <= spec.length || spec.overflow == Overflow::kSplit) return steps;
  return spec.overflow == Overflow::kTruncate ? spec.length : 0;
}

uint64_t CountBestFit(const RowSpec& spec, const StepCounts& counts) {
  uint64_t rows = FillBins(spec.length, SortedRests(spec, counts)).count;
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
  const std::vector<uint64_t> rests = SortedRests(spec_, counts);
  const Bins bins = FillBins(spec_.length, rests);
  for (size_t rest = 0; rest < rests.size(); ++rest)
    ++unplaced[bin_of[static_cast<uint32_t>(rests[rest])] = bins.of_rest[rest]];
  // Each bin's records so far, as a list from the latest to the earliest.
  std::vector<uint32_t> latest(bins.count, kNone), earlier(counts.size());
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
