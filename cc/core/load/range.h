// Half-open ranges of batches, positions or records, and the helpers that this folder has for them.
#ifndef CC_CORE_LOAD_RANGE_H_
#define CC_CORE_LOAD_RANGE_H_

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace dataops {

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool Contains(uint64_t number) const { return number - begin < size(); }
};

inline uint64_t DivideUp(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

// Merges `range` with the last of `ranges` if they touch, and skips it if it is empty.
inline void AppendRange(Range range, std::vector<Range>* ranges) {
  if (range.size() == 0) return;
  if (!ranges->empty() && ranges->back().end == range.begin) {
    ranges->back().end = range.end;
  } else {
    ranges->push_back(range);
  }
}

inline void AppendNumbers(Range range, std::vector<uint64_t>* numbers) {
  numbers->resize(numbers->size() + range.size());
  std::iota(numbers->end() - range.size(), numbers->end(), range.begin);
}

// Binary search for the first number for which `holds` is true, or else `range.end`.
template <typename Predicate>
uint64_t FirstWhere(Range range, Predicate&& holds) {
  while (range.size() > 0) {
    const uint64_t middle = range.begin + range.size() / 2;
    range = holds(middle) ? Range{range.begin, middle} : Range{middle + 1, range.end};
  }
  return range.begin;
}

// The index of the last element that is at most `value`. It has no branches, which shuffled values
// would mispredict.
inline size_t LastNotAbove(const std::vector<uint64_t>& sorted, uint64_t value) {
  size_t found = 0;
  for (size_t left = sorted.size(); left > 1; left -= left / 2) {
    found += sorted[found + left / 2] <= value ? left / 2 : 0;
  }
  return found;
}

// A concatenation of ranges. In the list of 10..12 and 50..51, index 3 is the number 50.
class RangeList {
 public:
  void Append(Range range) {
    if (range.size() == 0) return;
    ranges_.push_back(range);
    ends_.push_back(size() + range.size());
  }
  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  // Calls `take` with the ranges of numbers at the indexes `part`.
  template <typename Take>
  void Visit(Range part, Take&& take) const {
    size_t i = std::upper_bound(ends_.begin(), ends_.end(), part.begin) - ends_.begin();
    for (uint64_t at = part.begin; at < part.end; at = ends_[i++]) {
      const uint64_t shift = ranges_[i].end - ends_[i];
      take(Range{at + shift, std::min(part.end, ends_[i]) + shift});
    }
  }

 private:
  std::vector<Range> ranges_;
  std::vector<uint64_t> ends_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_RANGE_H_
