// Two steps of many rules for ragged columns, which TensorFlow's ops would do value by value.
#include <algorithm>
#include <cstring>

#include "cc/kernels/rows/columns.h"
#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

class TakeRangesKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override { OP_REQUIRES_OK(ctx, Take(ctx)); }

 private:
  static absl::Status Take(tf::OpKernelContext* ctx) {
    const Tensor& values = ctx->input(0);
    if (values.dims() == 0 || ctx->input(1).dims() != 1 ||
        ctx->input(1).shape() != ctx->input(2).shape())
      return InvalidArgument("values must have a dimension, and starts and ends be like vectors");
    const auto starts = ctx->input(1).flat<int64_t>(), ends = ctx->input(2).flat<int64_t>();
    const int64_t rows = starts.size();
    Tensor splits, taken;
    TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_INT64, {rows + 1}, &splits));
    int64_t* const offsets = splits.flat<int64_t>().data();
    offsets[0] = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const bool is_empty = ends(row) <= starts(row);
      if (!is_empty && (starts(row) < 0 || ends(row) > values.dim_size(0))) {
        return InvalidArgument("the range from ", starts(row), " to ", ends(row), " is not within ",
                               values.dim_size(0), " values");
      }
      if (__builtin_add_overflow(offsets[row], is_empty ? 0 : ends(row) - starts(row),
                                 &offsets[row + 1]))
        return InvalidArgument("the ranges are too long");
    }
    TF_RETURN_IF_ERROR(
        AllocateRows(values.dtype(), {offsets[rows]}, InnerShape(values.shape()), &taken));
    ctx->set_output(0, taken);
    ctx->set_output(1, splits);
    if (taken.NumElements() == 0) return absl::OkStatus();
    const bool is_plain = tf::DataTypeCanUseMemcpy(values.dtype());
    const size_t bytes = is_plain ? taken.TotalBytes() / offsets[rows] : 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t count = offsets[row + 1] - offsets[row];
      if (count == 0) continue;
      if (is_plain) {
        std::memcpy(static_cast<char*>(taken.data()) + offsets[row] * bytes,
                    static_cast<const char*>(values.data()) + starts(row) * bytes, count * bytes);
      } else {
        TF_RETURN_IF_ERROR(
            tf::batch_util::CopyContiguousSlices(values, starts(row), offsets[row], count, &taken));
      }
    }
    return absl::OkStatus();
  }
};

class RowIdsKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    const int64_t* const splits = ctx->input(0).flat<int64_t>().data();
    const int64_t rows = ctx->input(0).NumElements() - 1;
    OP_REQUIRES(ctx,
                ctx->input(0).dims() == 1 && rows >= 0 && splits[0] == 0 &&
                    std::is_sorted(splits, splits + rows + 1),
                InvalidArgument("splits must be a vector that rises from 0"));
    Tensor ids;
    OP_REQUIRES_OK(ctx, AllocateTensor(tf::DT_INT64, {splits[rows]}, &ids));
    int64_t* const out = ids.flat<int64_t>().data();
    for (int64_t row = 0; row < rows; ++row)
      std::fill(out + splits[row], out + splits[row + 1], row);
    ctx->set_output(0, ids);
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>TakeRanges").Device(tf::DEVICE_CPU), TakeRangesKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>RowIds").Device(tf::DEVICE_CPU), RowIdsKernel);

}  // namespace
}  // namespace dataops
