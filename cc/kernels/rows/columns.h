// Takes single rows out of the batches that `optimize` works on, for the kernels in this folder. A
// column holds one tensor for each row. The rows [1, 2], [] and [3] make the ragged column with the
// values [1, 2, 3] and the splits [0, 2, 2, 3].
#ifndef CC_KERNELS_ROWS_COLUMNS_H_
#define CC_KERNELS_ROWS_COLUMNS_H_

#include <optional>
#include <vector>

#include "cc/kernels/common/support.h"

namespace dataops {

class Column {
 public:
  // Checks that `tensors` are columns of `rows` rows each.
  static absl::Status Split(absl::Span<const Tensor> tensors, const std::vector<bool>& ragged,
                            int64_t rows, std::vector<Column>* columns);

  // A view where alignment allows, which keeps the whole column alive.
  absl::Status ViewRow(int64_t row, Tensor* tensor) const;
  absl::Status CopyRow(int64_t row, Tensor* tensor) const;

  const Tensor& values() const { return values_; }
  bool is_ragged() const { return splits_.has_value(); }
  // Where `row` starts along the first dimension. It may be one past the last.
  int64_t start(int64_t row) const { return splits_ ? splits_->flat<int64_t>()(row) : row; }

 private:
  Tensor values_;
  std::optional<Tensor> splits_;
};

// Allocates `shape` behind the dimensions `outer`.
absl::Status AllocateRows(tf::DataType dtype, std::vector<int64_t> outer,
                          const tf::TensorShape& shape, Tensor* tensor);

// `shape` without its first dimension, which it must have.
tf::TensorShape InnerShape(tf::TensorShape shape);

// A row's error as one string, which is empty if there is none, and back.
std::string EncodeRowError(const absl::Status& status);
absl::Status DecodeRowError(std::string_view encoded);

}  // namespace dataops

#endif  // CC_KERNELS_ROWS_COLUMNS_H_
