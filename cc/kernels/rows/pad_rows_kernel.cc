// What `padded_batch` does, for rows that are already in one tensor.
#include <algorithm>

#include "cc/kernels/rows/column_allocator.h"
#include "cc/kernels/rows/columns.h"
#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

class PadRowsKernel : public tf::OpKernel {
 public:
  explicit PadRowsKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("length", &length_));
  }

  void Compute(tf::OpKernelContext* ctx) override { OP_REQUIRES_OK(ctx, Pad(ctx)); }

 private:
  absl::Status Pad(tf::OpKernelContext* ctx) {
    const Tensor &values = ctx->input(0), &splits = ctx->input(1), &padding = ctx->input(2);
    if (padding.dims() != 0) return InvalidArgument("padding must be a scalar");
    const int64_t rows = splits.NumElements() - 1;
    std::vector<Column> columns;
    TF_RETURN_IF_ERROR(Column::Split({values, splits}, {true}, rows, &columns));
    const Column& column = columns.front();
    int64_t longest = 0;
    for (int64_t row = 0; row < rows; ++row) {
      longest = std::max(longest, column.start(row + 1) - column.start(row));
    }
    const int64_t length = length_ < 0 ? longest : length_;
    if (longest > length) {
      return ToTf(Error(Code::kDataLoss, "cannot pad an element of length ", longest,
                        " to the smaller length ", length));
    }
    Tensor padded;
    TF_RETURN_IF_ERROR(
        allocator_.Allocate(values.dtype(), {rows, length}, InnerShape(values.shape()), &padded));
    ctx->set_output(0, padded);
    if (padded.NumElements() == 0) return absl::OkStatus();
    TF_RETURN_IF_ERROR(tf::batch_util::SetElementZero(&padded, padding));
    tf::TensorShape joined_shape = values.shape();
    joined_shape.set_dim(0, rows * length);
    Tensor joined;
    if (!joined.CopyFrom(padded, joined_shape)) return absl::InternalError("cannot join the rows");
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t start = column.start(row), count = column.start(row + 1) - start;
      if (count == 0) continue;
      TF_RETURN_IF_ERROR(
          tf::batch_util::CopyContiguousSlices(values, start, row * length, count, &joined));
    }
    return absl::OkStatus();
  }

  ColumnAllocator allocator_;
  int64_t length_ = -1;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>PadRows").Device(tf::DEVICE_CPU), PadRowsKernel);

}  // namespace
}  // namespace dataops
