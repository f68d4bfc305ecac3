// What WindowQueue asks of the planners, and the arithmetic that they share.
#ifndef CC_CORE_LOAD_GROUP_REQUEST_H_
#define CC_CORE_LOAD_GROUP_REQUEST_H_

#include <algorithm>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/core/load/batch_group.h"

namespace dataops {

struct GroupRequest {
  Range batches;           // The group begins at the first of these, and may end before the last.
  uint64_t stride = 1;     // Only the batches begin, begin + stride and so on are wanted.
  BatchGroupRef previous;  // Its windows are kept if they still serve. May be null.
  uint64_t bytes = 0;      // The size of a group that is read in file order.
  uint64_t max_bytes = 0;  // Its size if a larger one saves reads.

  uint64_t count() const { return DivideUp(batches.size(), stride); }
  // The same for the first `count` wanted batches.
  GroupRequest First(uint64_t count) const {
    GroupRequest first = *this;
    first.batches.end = std::min(batches.end, batches.begin + count * stride);
    return first;
  }
  // Of the wanted batches, in ascending order.
  std::vector<Range> Positions(const LoadPlan& plan) const {
    if (stride == 1) return plan.PositionsOf(batches);
    std::vector<Range> positions;
    for (uint64_t batch = batches.begin; batch < batches.end; batch += stride) {
      for (const Range& range : plan.PositionsOf({batch, batch + 1}))
        AppendRange(range, &positions);
    }
    return positions;
  }
};

// How many batches, from 1 to `max_count`, take about `bytes`. `measure(count)` gives the size of
// so many, and its last call is for the result. With a good `guess`, it is the only call.
template <typename Measure>
uint64_t FitBatches(uint64_t guess, uint64_t max_count, uint64_t bytes, const RecordSizes& sizes,
                    Measure&& measure) {
  uint64_t count = std::clamp<uint64_t>(guess, 1, max_count), size = measure(count);
  while (size < bytes / 2 && count < max_count && sizes.is_final())
    size = measure(count = std::min(2 * count, max_count));
  // The last batch may exceed the limit.
  while (size - size / count > bytes + bytes / 8 && sizes.is_final())
    size = measure(count = std::max(count / 2, Scale(count, bytes, size)));
  return count;
}

}  // namespace dataops

#endif  // CC_CORE_LOAD_GROUP_REQUEST_H_
