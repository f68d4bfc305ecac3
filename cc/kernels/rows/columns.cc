#include "cc/kernels/rows/columns.h"

#include <algorithm>

#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

bool DividesInto(const Tensor& splits, int64_t rows, int64_t total) {
  if (splits.dtype() != tf::DT_INT64 || splits.dims() != 1 || splits.NumElements() - 1 != rows) {
    return false;
  }
  const int64_t* const first = splits.flat<int64_t>().data();
  return first[0] == 0 && first[rows] == total && std::is_sorted(first, first + rows + 1);
}

}  // namespace

absl::Status Column::Split(absl::Span<const Tensor> tensors, const std::vector<bool>& ragged,
                           int64_t rows, std::vector<Column>* columns) {
  const size_t expected = ragged.size() + std::count(ragged.begin(), ragged.end(), true);
  if (rows < 0 || tensors.size() != expected) {
    return InvalidArgument("expected ", expected, " tensors of ", rows, " rows, got ",
                           tensors.size(), " tensors");
  }
  std::vector<Column> checked(ragged.size());
  const Tensor* next = tensors.data();
  for (size_t i = 0; i < ragged.size(); ++i) {
    const Tensor& values = checked[i].values_ = *next++;
    if (ragged[i]) checked[i].splits_ = *next++;
    if (values.dims() == 0 ||
        !(ragged[i] ? DividesInto(*checked[i].splits_, rows, values.dim_size(0))
                    : values.dim_size(0) == rows)) {
      return InvalidArgument("column ", i, " of shape ", values.shape().DebugString(),
                             " does not hold ", rows, " rows");
    }
  }
  *columns = std::move(checked);
  return absl::OkStatus();
}

absl::Status Column::ViewRow(int64_t row, Tensor* tensor) const {
  *tensor = splits_ ? values_.Slice(start(row), start(row + 1)) : values_.SubSlice(row);
  return tensor->IsAligned() ? absl::OkStatus() : CopyRow(row, tensor);
}

absl::Status Column::CopyRow(int64_t row, Tensor* tensor) const {
  const int64_t length = start(row + 1) - start(row);
  auto sizes = values_.shape().dim_sizes();
  sizes[0] = length;
  TF_RETURN_IF_ERROR(
      AllocateTensor(values_.dtype(), absl::MakeConstSpan(sizes).subspan(splits_ ? 0 : 1), tensor));
  if (tensor->NumElements() == 0) return absl::OkStatus();
  return splits_ ? tf::batch_util::CopyContiguousSlices(values_, start(row), 0, length, tensor)
                 : tf::batch_util::CopySliceToElement(values_, tensor, row);
}

absl::Status AllocateRows(tf::DataType dtype, std::vector<int64_t> outer,
                          const tf::TensorShape& shape, Tensor* tensor) {
  for (const int64_t size : shape.dim_sizes()) outer.push_back(size);
  return AllocateTensor(dtype, outer, tensor);
}

tf::TensorShape InnerShape(tf::TensorShape shape) {
  shape.RemoveDim(0);
  return shape;
}

std::string EncodeRowError(const absl::Status& status) {
  if (status.ok()) return "";
  // As in a map: this code would end the iteration.
  const absl::StatusCode code =
      absl::IsOutOfRange(status) ? absl::StatusCode::kInvalidArgument : status.code();
  return static_cast<char>(code) + std::string(status.message());
}

absl::Status DecodeRowError(std::string_view encoded) {
  if (encoded.empty()) return absl::OkStatus();
  return absl::Status(static_cast<absl::StatusCode>(encoded.front()), encoded.substr(1));
}

}  // namespace dataops
