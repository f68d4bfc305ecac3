// Divides the rows of a batch among TensorFlow's threads, for MapRows and ComputeRows.
#ifndef CC_KERNELS_ROWS_PARALLEL_ROWS_H_
#define CC_KERNELS_ROWS_PARALLEL_ROWS_H_

#include <functional>

#include "cc/kernels/common/support.h"

namespace dataops {

using Runner = std::function<void(std::function<void()>)>;

// Calls `work` for each row, on up to `threads` threads, of which the caller's is one.
void ForEachRow(tf::OpKernelContext* ctx, int64_t rows, int64_t threads,
                std::function<void(int64_t)> work);

// A kernel in a function that runs inline has no threads. While this lives, those that are called
// on this thread have the threads of `ctx`.
class LentThreads {
 public:
  explicit LentThreads(tf::OpKernelContext* ctx);
  ~LentThreads();
  LentThreads(const LentThreads&) = delete;
  LentThreads& operator=(const LentThreads&) = delete;

 private:
  const Runner* const earlier_;
};

}  // namespace dataops

#endif  // CC_KERNELS_ROWS_PARALLEL_ROWS_H_
