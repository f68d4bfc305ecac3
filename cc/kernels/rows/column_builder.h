// Stacks the results of a row-by-row map into one column, for the MapRows kernel.
#ifndef CC_KERNELS_ROWS_COLUMN_BUILDER_H_
#define CC_KERNELS_ROWS_COLUMN_BUILDER_H_

#include <mutex>
#include <optional>
#include <vector>

#include "cc/kernels/rows/column_allocator.h"
#include "cc/kernels/rows/columns.h"

namespace dataops {

class ColumnBuilder {
 public:
  // `row_shape` counts only if no row is put.
  ColumnBuilder(tf::DataType dtype, const tf::PartialTensorShape& row_shape, bool ragged,
                int64_t rows, ColumnAllocator* allocator);

  // For any thread, at most once for each row.
  absl::Status Put(int64_t row, Tensor value);
  // Appends the column's tensors. Rows that were not put are empty, or hold zeros.
  absl::Status Finish(std::vector<Tensor>* tensors);

 private:
  // The first call fixes the shape and allocates the column.
  absl::Status CheckShape(const tf::TensorShape& shape);

  const tf::DataType dtype_;
  const tf::PartialTensorShape row_shape_;
  const bool ragged_;
  ColumnAllocator& allocator_;
  std::mutex mutex_;
  std::optional<tf::TensorShape> shape_;  // What all rows must share.
  Tensor stacked_;
  std::vector<std::optional<Tensor>> rows_;  // Set once put. Only ragged ones keep their value.
};

}  // namespace dataops

#endif  // CC_KERNELS_ROWS_COLUMN_BUILDER_H_
