#include "cc/kernels/parse/example_layout.h"

#include <string>
#include <unordered_set>

#include "cc/core/example/errors.h"

namespace dataops {
namespace {

using example::Column;
using example::DescribeFeature;
using example::Kind;
using example::Layout;

constexpr int64_t kMaxWidth = int64_t{1} << 31;
constexpr int kMaxRank = 250;  // With the batch dimension, within what TensorShape can hold.

// The op's definition admits no other type.
Kind KindOf(tf::DataType dtype) {
  return dtype == tf::DT_FLOAT ? Kind::kFloat : dtype == tf::DT_INT64 ? Kind::kInt64 : Kind::kBytes;
}

absl::Status SetDenseLayout(const tf::PartialTensorShape& shape, Column* column) {
  const auto refuse = [&](const char* reason) {
    return InvalidArgument(DescribeFeature(column->key), " has shape ", shape.DebugString(), ": ",
                           reason);
  };
  if (shape.unknown_rank() || shape.dims() > kMaxRank) return refuse("expected a rank up to 250");
  const bool padded = shape.dims() > 0 && shape.dim_size(0) < 0;
  int64_t width = 1;
  for (int d = padded ? 1 : 0; d < shape.dims(); ++d) {
    if (shape.dim_size(d) < 0) return refuse("only the first dimension may be unknown");
    if (shape.dim_size(d) == 0) return refuse("no dimension may be zero");
    if (__builtin_mul_overflow(width, shape.dim_size(d), &width) || width > kMaxWidth) {
      return refuse("expected at most 2^31 values");
    }
  }
  column->layout = padded ? Layout::kPadded : Layout::kFixed;
  column->width = static_cast<size_t>(width);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ExampleLayout>> ExampleLayout::Create(tf::AttrSlice attrs) {
  std::shared_ptr<ExampleLayout> layout(new ExampleLayout);
  TF_RETURN_IF_ERROR(ToTf(CatchOutOfMemory([&] { return FromTf(layout->Init(attrs)); })));
  return layout;
}

absl::Status ExampleLayout::Init(tf::AttrSlice attrs) {
  std::vector<std::string> dense_keys, sparse_keys, ragged_keys;
  tf::DataTypeVector dense_types, sparse_types, ragged_types, split_types;
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "dense_keys", &dense_keys));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "dense_types", &dense_types));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "dense_shapes", &dense_shapes_));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "sparse_keys", &sparse_keys));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "sparse_types", &sparse_types));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "ragged_keys", &ragged_keys));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "ragged_value_types", &ragged_types));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, "ragged_split_types", &split_types));
  outputs_.sparse = sparse_keys.size();
  for (const tf::DataType type : split_types)
    outputs_.has_int32_splits.push_back(type == tf::DT_INT32);
  if (dense_types.size() != dense_keys.size() || dense_shapes_.size() != dense_keys.size() ||
      sparse_types.size() != outputs_.sparse || ragged_types.size() != ragged_keys.size() ||
      split_types.size() != ragged_keys.size()) {
    return InvalidArgument("expected one entry a key in each list of types and shapes, for ",
                           dense_keys.size(), " dense, ", outputs_.sparse, " sparse and ",
                           ragged_keys.size(), " ragged keys");
  }

  std::vector<Column> columns;
  const auto add = [&](const std::vector<std::string>& keys, const tf::DataTypeVector& types) {
    for (size_t i = 0; i < keys.size(); ++i) {
      columns.push_back({keys[i], KindOf(types[i]), Layout::kJoined});
    }
    output_dtypes_.insert(output_dtypes_.end(), types.begin(), types.end());
  };
  add(dense_keys, dense_types);
  output_dtypes_.insert(output_dtypes_.end(), outputs_.sparse, tf::DT_INT64);
  add(sparse_keys, sparse_types);
  output_dtypes_.insert(output_dtypes_.end(), outputs_.sparse, tf::DT_INT64);
  add(ragged_keys, ragged_types);
  output_dtypes_.insert(output_dtypes_.end(), split_types.begin(), split_types.end());

  for (size_t c = 0; c < num_dense(); ++c) {
    TF_RETURN_IF_ERROR(SetDenseLayout(dense_shapes_[c], &columns[c]));
    const auto sizes = dense_shapes_[c].dim_sizes();
    outputs_.dense_shapes.emplace_back(sizes.begin(), sizes.end());
  }
  std::unordered_set<std::string_view> seen;
  for (const Column& column : columns) {
    if (!seen.insert(column.key).second) {
      return InvalidArgument(DescribeFeature(column.key), " is asked for twice");
    }
  }
  batch_schema_.emplace(columns, /*batched=*/true);
  single_schema_.emplace(columns, /*batched=*/false);
  return absl::OkStatus();
}

std::vector<tf::PartialTensorShape> ExampleLayout::output_shapes(int64_t rows) const {
  std::vector<tf::PartialTensorShape> shapes;
  const auto add = [&](size_t copies, const std::vector<int64_t>& dims) {
    // Only a batch too large to exist has no shape, and it fails when it is parsed.
    tf::PartialTensorShape shape;
    if (!tf::PartialTensorShape::BuildPartialTensorShape(dims, &shape).ok()) shape = {};
    shapes.insert(shapes.end(), copies, shape);
  };
  for (const tf::PartialTensorShape& row : dense_shapes_) {
    std::vector<int64_t> dims = {rows};
    for (int d = 0; d < row.dims(); ++d) dims.push_back(row.dim_size(d));
    add(1, dims);
  }
  add(outputs_.sparse, {-1, 2});
  add(outputs_.sparse, {-1});
  add(outputs_.sparse, {2});
  add(outputs_.ragged(), {-1});
  add(outputs_.ragged(), {rows < 0 || rows == INT64_MAX ? -1 : rows + 1});
  return shapes;
}

absl::Status ExampleLayout::CheckDefaults(absl::Span<const Tensor> dense_defaults) const {
  if (dense_defaults.size() != num_dense()) {
    return InvalidArgument("expected ", num_dense(), " defaults, found ", dense_defaults.size());
  }
  for (size_t c = 0; c < num_dense(); ++c) {
    const Column& column = schema().columns()[c];
    const Tensor& value = dense_defaults[c];
    const bool padded = column.layout == Layout::kPadded;
    const bool fits =
        padded ? value.NumElements() == 1
               : value.NumElements() == 0 || dense_shapes_[c].IsCompatibleWith(value.shape());
    if (!fits || value.dtype() != output_dtypes_[c]) {
      return InvalidArgument(DescribeFeature(column.key), " has the wrong default: expected ",
                             tf::DataTypeString(output_dtypes_[c]), " of shape ",
                             padded ? "[]" : dense_shapes_[c].DebugString(), ", found ",
                             tf::DataTypeString(value.dtype()), " of shape ",
                             value.shape().DebugString());
    }
  }
  return absl::OkStatus();
}

}  // namespace dataops
