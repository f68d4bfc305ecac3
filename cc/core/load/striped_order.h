// The order of shuffle=True for one source. Seeded orders depend on every detail.
//
// A pass over the records is a row of *windows*, each shuffled within itself. The records are cut
// into *stripes*, and each stripe into one *piece* for every window; so a window holds pieces from
// all over the data. Which window gets which piece, and where the cuts lie, is drawn anew for each
// pass.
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
  uint64_t WindowAt(uint64_t offset) const;
  Range OffsetsOf(uint64_t window) const;
  // The window's records, in ascending order. `key` stands for the seed and the pass.
  std::vector<Range> RangesOf(uint64_t window, uint64_t key) const;

 private:
  // Files whose records are about equally large. Every window takes equally many records of a
  // size_class, and so equally many bytes.
  struct SizeClass {
    RangeList numbers;
    uint64_t bytes = 0;
    uint64_t stripes = 0;
  };

  uint64_t size_;
  uint64_t windows_;
  std::map<int, SizeClass> size_classes_;
  uint64_t leftovers_ = 0;  // Of the kinds, after each window has had its equal share.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_STRIPED_ORDER_H_
