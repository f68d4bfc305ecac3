// One tensor of a batch, in the form that dataset ops pass on. The rebatch kernel slices its rows
// with this.
#ifndef CC_KERNELS_TRANSFORM_BATCH_COMPONENT_H_
#define CC_KERNELS_TRANSFORM_BATCH_COMPONENT_H_

#include <vector>

#include "cc/core/transform/row_split.h"
#include "cc/kernels/common/support.h"

namespace dataops {

// A ragged tensor is passed as a variant, and a sparse one as three: indices, values and shape. The
// variants hold either the whole tensor, which is then decoded to be sliced, or one row each. Any
// other tensor is sliced along its first dimension.
class BatchComponent {
 public:
  // Fails if `tensor` has no rows to slice. It may come from a checkpoint.
  absl::Status Reset(Tensor tensor);

  const Tensor& tensor() const { return tensor_; }
  int64_t rows() const { return rows_; }

  // `range` lies within rows(). The slice shares the batch's memory if that is aligned.
  absl::Status Slice(RowRange range, Tensor* slice) const;

 private:
  absl::Status ResetWholeRagged();
  absl::Status SliceWholeRagged(RowRange range, Tensor* slice) const;
  absl::Status SliceWholeSparse(RowRange range, Tensor* slice) const;

  Tensor tensor_;
  int64_t rows_ = 0;
  bool is_whole_sparse_ = false;
  EntriesByRow entries_;              // Of a whole sparse tensor.
  std::vector<Tensor> ragged_parts_;  // Of a whole ragged tensor: the row splits, then the values.
};

}  // namespace dataops

#endif  // CC_KERNELS_TRANSFORM_BATCH_COMPONENT_H_
