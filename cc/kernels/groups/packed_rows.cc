#include "cc/kernels/groups/packed_rows.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/rows/columns.h"
#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);

absl::Status CheckPackable(tf::DataType dtype) {
  if (dtype == tf::DT_STRING || (tf::DataTypeCanUseMemcpy(dtype) && tf::DataTypeSize(dtype) > 0)) {
    return absl::OkStatus();
  }
  return InvalidArgument("rows of type ", tf::DataTypeString(dtype), " cannot be packed");
}

struct PackedColumn {
  const char* data;
  size_t value_bytes;  // 0 for strings.
  int64_t width;       // The values in one step along the first dimension.
  const int64_t* splits;
};

template <typename Visit>
void ForEachPiece(const std::vector<PackedColumn>& columns, int64_t row, Visit visit) {
  for (const PackedColumn& column : columns) {
    const int64_t start = column.splits ? column.splits[row] : row;
    const int64_t length = column.splits ? column.splits[row + 1] - start : 1;
    if (column.splits) visit(&length, kLengthBytes);
    const int64_t first = start * column.width, count = length * column.width;
    if (column.value_bytes > 0) {
      visit(column.data + first * column.value_bytes, count * column.value_bytes);
      continue;
    }
    for (int64_t i = first; i < first + count; ++i) {
      const tstring& text = reinterpret_cast<const tstring*>(column.data)[i];
      const uint64_t size = text.size();
      visit(&size, kLengthBytes);
      visit(text.data(), size);
    }
  }
}

class PackRowsKernel : public tf::OpKernel {
 public:
  explicit PackRowsKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ragged_columns", &ragged_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    int64_t rows = 0;
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "rows", &rows));
    std::vector<Tensor> columns;
    for (int i = 1; i < ctx->num_inputs(); ++i) columns.push_back(ctx->input(i));
    Tensor records;
    OP_REQUIRES_OK(ctx, PackRows(columns, ragged_, rows, &records));
    ctx->set_output(0, std::move(records));
  }

 private:
  std::vector<bool> ragged_;
};

// Takes one column after another off the front of packed rows, which may be damaged.
class Unpacker {
 public:
  explicit Unpacker(const Tensor& records) {
    const tstring* const first = records.flat<tstring>().data();
    rests_.assign(first, first + records.NumElements());
  }

  // Begins a column, in which one step along the first dimension holds `width` values.
  absl::Status ReadLengths(tf::DataType dtype, int64_t width, bool ragged) {
    width_ = width;
    value_bytes_ = tf::DataTypeSize(dtype);
    lengths_.assign(rests_.size(), 1);
    for (size_t row = 0; row < rests_.size(); ++row) {
      uint64_t length = 1, least = 0;
      if ((ragged && !TakeLength(&rests_[row], &length)) || length > kLongest ||
          __builtin_mul_overflow(length, width, &least) ||
          least > rests_[row].size() / (value_bytes_ > 0 ? value_bytes_ : kLengthBytes)) {
        return Damaged();
      }
      lengths_[row] = length;
    }
    return absl::OkStatus();
  }

  const std::vector<int64_t>& lengths() const { return lengths_; }

  // Each row starts `stride` steps behind the one before, or where that ends if `stride` is -1.
  absl::Status ReadValues(int64_t stride, Tensor* values) {
    char* const data = static_cast<char*>(values->data());
    int64_t start = 0;
    for (size_t row = 0; row < rests_.size(); ++row) {
      std::string_view& rest = rests_[row];
      const int64_t first = start * width_, count = lengths_[row] * width_;
      start += stride < 0 ? lengths_[row] : stride;
      if (value_bytes_ > 0) {
        std::copy_n(rest.data(), count * value_bytes_, data + first * value_bytes_);
        rest.remove_prefix(count * value_bytes_);
        continue;
      }
      for (int64_t i = first; i < first + count; ++i) {
        uint64_t size = 0;
        if (!TakeLength(&rest, &size) || size > rest.size()) return Damaged();
        reinterpret_cast<tstring*>(data)[i].assign(rest.data(), size);
        rest.remove_prefix(size);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Finish() const {
    const auto is_empty = [](std::string_view rest) { return rest.empty(); };
    return std::all_of(rests_.begin(), rests_.end(), is_empty) ? absl::OkStatus() : Damaged();
  }

 private:
  // A row of empty steps takes no bytes, and the sum of such lengths must not overflow.
  static constexpr uint64_t kLongest = uint64_t{1} << 32;

  static bool TakeLength(std::string_view* rest, uint64_t* length) {
    if (rest->size() < kLengthBytes) return false;
    *length = Load<uint64_t>(rest->data());
    rest->remove_prefix(kLengthBytes);
    return true;
  }

  static absl::Status Damaged() {
    return InvalidArgument("a packed row does not hold the columns that are asked for");
  }

  std::vector<std::string_view> rests_;
  std::vector<int64_t> lengths_;
  int64_t width_ = 0;
  size_t value_bytes_ = 0;  // 0 for strings.
};

class UnpackRowsKernel : public tf::OpKernel {
 public:
  explicit UnpackRowsKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    std::vector<tf::PartialTensorShape> shapes;
    tf::DataTypeVector types;
    OP_REQUIRES_OK(ctx, ctx->GetAttr("row_shapes", &shapes));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("types", &types));
    OP_REQUIRES(ctx, shapes.size() == types.size(), InvalidArgument("each type needs a shape"));
    int outputs = types.size();
    for (size_t i = 0; i < types.size(); ++i) {
      OP_REQUIRES_OK(ctx, CheckPackable(types[i]));
      Layout& layout = layouts_.emplace_back();
      layout.ragged = shapes[i].dims() > 0 && shapes[i].dim_size(0) < 0;
      if (layout.ragged) shapes[i].RemoveDim(0);
      OP_REQUIRES(ctx, shapes[i].AsTensorShape(&layout.step),
                  InvalidArgument("only the first dimension of a row may be unknown"));
      outputs += layout.ragged && !pads();
    }
    OP_REQUIRES(ctx, outputs == num_outputs(), InvalidArgument("ragged_count is wrong"));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, WithoutBadAlloc([&] { return Unpack(ctx); }));
  }

 private:
  struct Layout {
    bool ragged = false;
    tf::TensorShape step;  // Of a row, without the first dimension if that is ragged.
  };

  bool pads() const { return num_inputs() > 1; }

  absl::Status Unpack(tf::OpKernelContext* ctx) const {
    const Tensor& records = ctx->input(0);
    const int count = layouts_.size();
    if (records.dims() > 1) return InvalidArgument("records must be a scalar or a vector");
    if (pads() && ctx->input(1).NumElements() != count) {
      return InvalidArgument("each column needs a length");
    }
    Unpacker unpacker(records);
    for (int i = 0, splits_output = count; i < count; ++i) {
      const Layout& layout = layouts_[i];
      TF_RETURN_IF_ERROR(
          unpacker.ReadLengths(output_type(i), layout.step.num_elements(), layout.ragged));
      std::vector<int64_t> outer(records.dims(), records.NumElements());
      int64_t stride = -1;
      if (layout.ragged && pads()) {
        stride = ctx->input(1).flat<int64_t>()(i);
        TF_RETURN_IF_ERROR(FitLength(unpacker.lengths(), &stride));
        outer.push_back(stride);
      } else if (layout.ragged) {
        Tensor splits;
        TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_INT64, {records.NumElements() + 1}, &splits));
        int64_t* end = splits.flat<int64_t>().data();
        *end = 0;
        end = std::partial_sum(unpacker.lengths().begin(), unpacker.lengths().end(), end + 1) - 1;
        outer = {*end};
        ctx->set_output(splits_output++, std::move(splits));
      }
      Tensor values;
      TF_RETURN_IF_ERROR(AllocateRows(output_type(i), outer, layout.step, &values));
      if (stride >= 0 && values.NumElements() > 0) {
        const Tensor& padding = ctx->input(2 + i);
        if (padding.dims() != 0) return InvalidArgument("a padding must be a scalar");
        TF_RETURN_IF_ERROR(tf::batch_util::SetElementZero(&values, padding));
      }
      TF_RETURN_IF_ERROR(unpacker.ReadValues(stride, &values));
      ctx->set_output(i, std::move(values));
    }
    return unpacker.Finish();
  }

  static absl::Status FitLength(const std::vector<int64_t>& lengths, int64_t* length) {
    const int64_t longest = lengths.empty() ? 0 : *std::max_element(lengths.begin(), lengths.end());
    if (*length == -1) *length = longest;
    if (*length < 0) return InvalidArgument("cannot pad to the length ", *length);
    if (*length >= longest) return absl::OkStatus();
    return ToTf(Error(Code::kDataLoss, "cannot pad an element of length ", longest,
                      " to the smaller length ", *length));
  }

  std::vector<Layout> layouts_;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>PackRows").Device(tf::DEVICE_CPU), PackRowsKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>UnpackRows").Device(tf::DEVICE_CPU), UnpackRowsKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>UnpackPaddedRows").Device(tf::DEVICE_CPU), UnpackRowsKernel);

}  // namespace

absl::Status PackRows(absl::Span<const Tensor> tensors, const std::vector<bool>& ragged,
                      int64_t rows, Tensor* records) {
  std::vector<Column> checked;
  TF_RETURN_IF_ERROR(Column::Split(tensors, ragged, rows, &checked));
  std::vector<PackedColumn> columns;
  const Tensor* next = tensors.data();
  for (const bool is_ragged : ragged) {
    const Tensor& values = *next++;
    TF_RETURN_IF_ERROR(CheckPackable(values.dtype()));
    columns.push_back({static_cast<const char*>(values.data()),
                       static_cast<size_t>(tf::DataTypeSize(values.dtype())),
                       values.NumElements() / std::max<int64_t>(values.dim_size(0), 1),
                       is_ragged ? next++->flat<int64_t>().data() : nullptr});
  }
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_STRING, {rows}, records));
  tstring* const packed = records->flat<tstring>().data();
  return WithoutBadAlloc([&] {
    for (int64_t row = 0; row < rows; ++row) {
      size_t size = 0;
      ForEachPiece(columns, row, [&](const void*, size_t bytes) { size += bytes; });
      packed[row].resize_uninitialized(size);
      char* out = packed[row].mdata();
      ForEachPiece(columns, row, [&](const void* piece, size_t bytes) {
        out = std::copy_n(static_cast<const char*>(piece), bytes, out);
      });
    }
  });
}

}  // namespace dataops
