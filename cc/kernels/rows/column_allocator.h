// Allocates the batches that MapRows, ComputeRows and PadRows write. TensorFlow's allocator maps
// fresh pages for each large one, which costs more than filling them does.
#ifndef CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_
#define CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_

#include <memory>
#include <mutex>
#include <vector>

#include "cc/core/base/block_recycler.h"
#include "cc/kernels/common/support.h"

namespace dataops {

// Thread-safe.
class ColumnAllocator {
 public:
  ~ColumnAllocator();

  // As AllocateRows does.
  absl::Status Allocate(tf::DataType dtype, std::vector<int64_t> outer,
                        const tf::TensorShape& shape, Tensor* tensor);

 private:
  std::shared_ptr<BlockRecycler> RecyclerFor(uint64_t bytes);

  std::mutex mutex_;
  std::shared_ptr<BlockRecycler> recycler_;
  uint64_t largest_ = 0;
};

}  // namespace dataops

#endif  // CC_KERNELS_ROWS_COLUMN_ALLOCATOR_H_
