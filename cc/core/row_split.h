// Divides the rows of a batch among replicas.
#ifndef CC_CORE_ROW_SPLIT_H_
#define CC_CORE_ROW_SPLIT_H_

#include <cstdint>
#include <vector>

#include "cc/core/status.h"

namespace dataops {

struct RowRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// Replicas take ceil(rows / replicas) rows each, in order, until none is left.
// Needs rows >= 0 and 0 <= replica < replicas.
RowRange RowsOfReplica(int64_t rows, int64_t replicas, int64_t replica);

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

#endif  // CC_CORE_ROW_SPLIT_H_
