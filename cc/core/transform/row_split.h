// Divides the rows of a batch among replicas, for the rebatch kernel.
#ifndef CC_CORE_TRANSFORM_ROW_SPLIT_H_
#define CC_CORE_TRANSFORM_ROW_SPLIT_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cc/core/base/status.h"

namespace dataops {

struct RowRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// Replicas take ceil(rows / replicas) rows each, in order, until none is left: 5 rows among 4
// replicas give 2, 2, 1 and 0. Needs rows >= 0 and 0 <= replica < replicas.
RowRange RowsOfReplica(int64_t rows, int64_t replicas, int64_t replica);

// Whether the `count` row splits of a ragged tensor start at 0, never fall, and end at `items`.
template <typename Split>
bool AreRowSplits(const Split* splits, int64_t count, int64_t items) {
  return count > 0 && splits[0] == 0 && splits[count - 1] == items &&
         std::is_sorted(splits, splits + count);
}

// Writes the rows.size() + 1 splits of `rows` alone to `part`, and returns the items in them. Rows
// [1, 3) of the splits 0 2 5 6 give 0 3 4, and the items [2, 6).
template <typename Split>
RowRange SliceRowSplits(const Split* splits, RowRange rows, Split* part) {
  const Split first = splits[rows.begin];
  std::transform(splits + rows.begin, splits + rows.end + 1, part,
                 [first](Split split) { return split - first; });
  return {first, splits[rows.end]};
}

// Finds the entries of a sparse tensor by row, whatever order they are stored in.
class EntriesByRow {
 public:
  struct Entry {
    int64_t row;
    int64_t position;  // In the tensor's indices and values.
  };

  // `indices` is a row-major matrix of `entries` by `rank`. Fails on an entry outside `rows`.
  Status Reset(const int64_t* indices, int64_t entries, int64_t rank, int64_t rows);

  // Ordered by row, then by position.
  std::vector<Entry> In(RowRange range) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace dataops

#endif  // CC_CORE_TRANSFORM_ROW_SPLIT_H_
