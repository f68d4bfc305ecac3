#include "cc/kernels/parse/example_layout.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "cc/core/example/errors.h"

namespace dataops {
namespace {

using example::DescribeFeature;
using example::Feature;
using example::FeatureSet;
using example::Kind;
using example::ValueType;

// The op's definition admits no other type.
Kind KindOf(tf::DataType dtype) {
  return dtype == tf::DT_FLOAT ? Kind::kFloat : dtype == tf::DT_INT64 ? Kind::kInt64 : Kind::kBytes;
}

tf::DataType DtypeOf(ValueType type) {
  return type == ValueType::kFloat   ? tf::DT_FLOAT
         : type == ValueType::kInt64 ? tf::DT_INT64
         : type == ValueType::kInt32 ? tf::DT_INT32
                                     : tf::DT_STRING;
}

// Reads a list with an entry for each of `features`.
template <typename T>
absl::Status ReadEach(tf::AttrSlice attrs, const std::string& name,
                      const std::vector<Feature>& features, std::vector<T>* entries) {
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, name, entries));
  if (entries->size() == features.size()) return absl::OkStatus();
  return InvalidArgument("expected one entry a key in each list of types and shapes, but ", name,
                         " has ", entries->size(), " for ", features.size(), " keys");
}

absl::Status ReadGroup(tf::AttrSlice attrs, const std::string& keys_name,
                       const std::string& types_name, std::vector<Feature>* features) {
  std::vector<std::string> keys;
  std::vector<tf::DataType> types;
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(attrs, keys_name, &keys));
  features->resize(keys.size());
  TF_RETURN_IF_ERROR(ReadEach(attrs, types_name, *features, &types));
  for (size_t i = 0; i < keys.size(); ++i) (*features)[i] = {keys[i], KindOf(types[i])};
  return absl::OkStatus();
}

absl::Status ReadFeatures(tf::AttrSlice attrs, const std::string& prefix, FeatureSet* set) {
  TF_RETURN_IF_ERROR(ReadGroup(attrs, prefix + "dense_keys", prefix + "dense_types", &set->dense));
  TF_RETURN_IF_ERROR(
      ReadGroup(attrs, prefix + "sparse_keys", prefix + "sparse_types", &set->sparse));
  TF_RETURN_IF_ERROR(
      ReadGroup(attrs, prefix + "ragged_keys", prefix + "ragged_value_types", &set->ragged));
  std::vector<tf::PartialTensorShape> shapes;
  TF_RETURN_IF_ERROR(ReadEach(attrs, prefix + "dense_shapes", set->dense, &shapes));
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i].unknown_rank()) {
      return InvalidArgument(DescribeFeature(set->dense[i].key),
                             " has an unknown shape: expected a rank up to 250");
    }
    const auto sizes = shapes[i].dim_sizes();
    set->dense[i].shape.assign(sizes.begin(), sizes.end());
  }
  std::vector<tf::DataType> splits;
  TF_RETURN_IF_ERROR(ReadEach(attrs, prefix + "ragged_split_types", set->ragged, &splits));
  for (size_t i = 0; i < splits.size(); ++i)
    set->ragged[i].int32_splits = splits[i] == tf::DT_INT32;
  return absl::OkStatus();
}

absl::Status ReadLists(tf::AttrSlice attrs, FeatureSet* lists) {
  TF_RETURN_IF_ERROR(ReadFeatures(attrs, "list_", lists));
  std::vector<bool> allowed;
  TF_RETURN_IF_ERROR(ReadEach(attrs, "list_dense_allow_missing", lists->dense, &allowed));
  for (size_t i = 0; i < allowed.size(); ++i) lists->dense[i].may_be_missing = allowed[i];
  return absl::OkStatus();
}

bool HasShape(const Tensor& value, const std::vector<int64_t>& shape) {
  const auto sizes = value.shape().dim_sizes();
  return std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end());
}

}  // namespace

tf::PartialTensorShape ShapeOrUnknown(const std::vector<int64_t>& sizes) {
  tf::PartialTensorShape shape;
  return tf::PartialTensorShape::BuildPartialTensorShape(sizes, &shape).ok()
             ? shape
             : tf::PartialTensorShape();
}

absl::StatusOr<std::shared_ptr<const ExampleLayout>> ExampleLayout::Create(tf::AttrSlice attrs) {
  std::shared_ptr<ExampleLayout> layout(new ExampleLayout);
  TF_RETURN_IF_ERROR(ToTf(CatchOutOfMemory([&] { return FromTf(layout->Init(attrs)); })));
  return layout;
}

absl::Status ExampleLayout::Init(tf::AttrSlice attrs) {
  FeatureSet features;
  std::optional<FeatureSet> lists;
  TF_RETURN_IF_ERROR(ReadFeatures(attrs, "", &features));
  if (bool sequence = false; tf::TryGetNodeAttr(attrs, "sequence_example", &sequence) && sequence) {
    TF_RETURN_IF_ERROR(ReadLists(attrs, &lists.emplace()));
  }
  TF_RETURN_IF_ERROR(
      ToTf(example::ParsePlan::Create(std::move(features), std::move(lists), &plan_)));
  for (const auto& output : plan_->Outputs(-1)) output_dtypes_.push_back(DtypeOf(output.type));
  return absl::OkStatus();
}

std::vector<tf::PartialTensorShape> ExampleLayout::output_shapes(int64_t rows) const {
  std::vector<tf::PartialTensorShape> shapes;
  for (const auto& output : plan_->Outputs(rows)) shapes.push_back(ShapeOrUnknown(output.shape));
  return shapes;
}

absl::Status ExampleLayout::CheckDefaults(absl::Span<const Tensor> dense_defaults) const {
  const std::vector<Feature>& dense = plan_->features().dense;
  if (dense_defaults.size() != dense.size()) {
    return InvalidArgument("expected ", dense.size(), " defaults, found ", dense_defaults.size());
  }
  for (size_t c = 0; c < dense.size(); ++c) {
    const Tensor& value = dense_defaults[c];
    const bool padded = !dense[c].shape.empty() && dense[c].shape[0] < 0;
    const bool fits = padded ? value.NumElements() == 1
                             : value.NumElements() == 0 || HasShape(value, dense[c].shape);
    const tf::DataType dtype = output_dtypes_[plan_->OutputOf(c, example::Part::kValues)];
    if (!fits || value.dtype() != dtype) {
      return InvalidArgument(DescribeFeature(dense[c].key), " has the wrong default: expected ",
                             tf::DataTypeString(dtype), " of shape ",
                             padded ? "[]" : tf::PartialTensorShape(dense[c].shape).DebugString(),
                             ", found ", tf::DataTypeString(value.dtype()), " of shape ",
                             value.shape().DebugString());
    }
  }
  return absl::OkStatus();
}

}  // namespace dataops
