// The order of shuffle=True for one source: which records each window holds. LoadPlan has one for
// each source, and the planners ask it. Seeded orders depend on every detail.
//
// A pass over the records is a sequence of *windows*, each of which is shuffled within itself. The
// records are divided into *stripes*, usually 64, and each stripe into one range for every window.
// So a window has records from all over the data, and yet takes few reads. Each pass has its own
// assignment of ranges to windows, and rotates all boundaries by a random amount.
//
// Example, with 120 records, 3 windows, 2 stripes and no rotation:
//
//   records   0..19  20..39  40..59 | 60..79  80..99  100..119
//   window      2      0       1    |   1       2        0
#ifndef CC_CORE_LOAD_STRIPED_ORDER_H_
#define CC_CORE_LOAD_STRIPED_ORDER_H_

#include <map>
#include <vector>

#include "cc/core/load/selection.h"

namespace dataops {

// Immutable.
class StripedOrder {
 public:
  // `records` are sorted. The `sources` of a mix share `window_bytes`.
  StripedOrder(const Selection& records, uint64_t window_bytes, size_t sources);

  uint64_t windows() const { return windows_; }
  // The offsets of a pass are divided evenly among the windows.
  uint64_t WindowAt(uint64_t offset) const;
  Range OffsetsOf(uint64_t window) const;
  // The window's records, in ascending order. `key` stands for the seed and the pass.
  std::vector<Range> RangesOf(uint64_t window, uint64_t key) const;

 private:
  // Files whose records are about equally large. Every window takes equally many records of each
  // class, and so about equally many bytes.
  struct SizeClass {
    RangeList numbers;
    uint64_t bytes = 0;
    uint64_t stripes = 0;
  };

  uint64_t size_;
  uint64_t windows_;
  std::map<int, SizeClass> size_classes_;
  uint64_t leftovers_ = 0;  // Records left when each window has its share of each class.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_STRIPED_ORDER_H_
