#include "cc/kernels/rows/column_builder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensorflow/core/util/batch_util.h"

namespace dataops {

ColumnBuilder::ColumnBuilder(tf::DataType dtype, const tf::PartialTensorShape& row_shape,
                             bool ragged, int64_t rows, ColumnAllocator* allocator)
    : dtype_(dtype), row_shape_(row_shape), ragged_(ragged), allocator_(*allocator), rows_(rows) {}

absl::Status ColumnBuilder::Put(int64_t row, Tensor value) {
  if (value.dtype() != dtype_ || (ragged_ && value.dims() == 0)) {
    return InvalidArgument("a function returned ", tf::DataTypeString(value.dtype()), " of shape ",
                           value.shape().DebugString(), " instead of ", tf::DataTypeString(dtype_),
                           " of shape ", row_shape_.DebugString());
  }
  TF_RETURN_IF_ERROR(CheckShape(ragged_ ? InnerShape(value.shape()) : value.shape()));
  if (ragged_) {
    rows_[row] = std::move(value);
    return absl::OkStatus();
  }
  rows_[row].emplace();
  if (value.NumElements() == 0) return absl::OkStatus();
  // Copied now, while it is in this core's cache.
  return tf::batch_util::CopyElementToSlice(std::move(value), &stacked_, row);
}

absl::Status ColumnBuilder::CheckShape(const tf::TensorShape& shape) {
  const std::lock_guard lock(mutex_);
  if (!shape_) {
    const int64_t rows = rows_.size();
    if (!ragged_) TF_RETURN_IF_ERROR(allocator_.Allocate(dtype_, {rows}, shape, &stacked_));
    shape_ = shape;
  }
  if (shape == *shape_) return absl::OkStatus();
  return InvalidArgument("cannot batch tensors with different shapes: ", shape_->DebugString(),
                         " and ", shape.DebugString());
}

absl::Status ColumnBuilder::Finish(std::vector<Tensor>* tensors) {
  const int64_t rows = rows_.size();
  if (!shape_) {
    tf::TensorShape shape;
    for (int axis = ragged_; axis < row_shape_.dims(); ++axis) {
      TF_RETURN_IF_ERROR(shape.AddDimWithStatus(std::max<int64_t>(row_shape_.dim_size(axis), 0)));
    }
    TF_RETURN_IF_ERROR(CheckShape(shape));
  }
  if (!ragged_) {
    const size_t bytes = shape_->num_elements() * tf::DataTypeSize(dtype_);
    for (int64_t row = 0; row < rows && bytes > 0; ++row) {
      if (!rows_[row]) std::memset(static_cast<char*>(stacked_.data()) + row * bytes, 0, bytes);
    }
    tensors->push_back(stacked_);
    return absl::OkStatus();
  }
  Tensor values, splits;
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_INT64, {rows + 1}, &splits));
  int64_t* const starts = splits.flat<int64_t>().data();
  starts[0] = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (__builtin_add_overflow(starts[row], rows_[row] ? rows_[row]->dim_size(0) : 0,
                               &starts[row + 1])) {
      return InvalidArgument("the rows are too long to batch");
    }
  }
  TF_RETURN_IF_ERROR(allocator_.Allocate(dtype_, {starts[rows]}, *shape_, &values));
  for (int64_t row = 0; row < rows; ++row) {
    if (!rows_[row] || rows_[row]->NumElements() == 0) continue;
    TF_RETURN_IF_ERROR(tf::batch_util::CopyContiguousSlices(*rows_[row], 0, starts[row],
                                                            rows_[row]->dim_size(0), &values));
  }
  tensors->insert(tensors->end(), {values, splits});
  return absl::OkStatus();
}

}  // namespace dataops
