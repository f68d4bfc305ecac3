// Allocates the batches that MapRows, ComputeRows and PadRows write. TensorFlow's allocator maps
// fresh pages for each large one, which costs more than filling them does.
#ifndef CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_
#define CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_

#include <atomic>
#include <vector>

#include "cc/core/base/block_recycler.h"
#include "cc/kernels/common/support.h"

namespace dataops {

// Thread-safe.
class ColumnAllocator {
 public:
  // As AllocateRows does.
  absl::Status Allocate(tf::DataType dtype, std::vector<int64_t> outer,
                        const tf::TensorShape& shape, Tensor* tensor);

 private:
  BlockRecycler recycler_;
  std::atomic<uint64_t> largest_ = 0;
};

}  // namespace dataops

#endif  // CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_
