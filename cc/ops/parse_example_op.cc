#include <string>
#include <vector>

#include "cc/ops/example_attributes.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace dataops {
namespace {

using ::tensorflow::DataTypeVector;
using ::tensorflow::PartialTensorShape;
using ::tensorflow::shape_inference::DimensionHandle;
using ::tensorflow::shape_inference::InferenceContext;
using ::tensorflow::shape_inference::ShapeHandle;

absl::Status SetFeatureShapes(InferenceContext* c, bool lists) {
  const std::string prefix = lists ? "list_" : "";
  ShapeHandle batch;
  TF_RETURN_IF_ERROR(c->WithRankAtMost(c->input(0), 1, &batch));
  std::vector<PartialTensorShape> dense_shapes;
  TF_RETURN_IF_ERROR(c->GetAttr(prefix + "dense_shapes", &dense_shapes));
  std::vector<ShapeHandle> dense(dense_shapes.size());
  for (size_t i = 0; i < dense.size(); ++i) {
    TF_RETURN_IF_ERROR(c->MakeShapeFromPartialTensorShape(dense_shapes[i], &dense[i]));
    if (lists) TF_RETURN_IF_ERROR(c->Concatenate(c->Vector(c->UnknownDim()), dense[i], &dense[i]));
    TF_RETURN_IF_ERROR(c->Concatenate(batch, dense[i], &dense[i]));
  }
  DataTypeVector sparse, ragged;
  TF_RETURN_IF_ERROR(c->GetAttr(prefix + "sparse_types", &sparse));
  TF_RETURN_IF_ERROR(c->GetAttr(prefix + "ragged_value_types", &ragged));

  const DimensionHandle rank =
      c->RankKnown(batch) ? c->MakeDim(c->Rank(batch) + (lists ? 2 : 1)) : c->UnknownDim();
  DimensionHandle splits = c->UnknownDim();
  if (c->Rank(batch) == 1) TF_RETURN_IF_ERROR(c->Add(c->Dim(batch, 0), 1, &splits));

  // Each output gets unknown dimensions of its own: a shared one would claim that they are equal.
  std::vector<ShapeHandle> indices, values, shapes, ragged_values, row_splits, step_splits;
  for (size_t i = 0; i < sparse.size(); ++i) {
    indices.push_back(c->Matrix(c->UnknownDim(), rank));
    values.push_back(c->Vector(c->UnknownDim()));
    shapes.push_back(c->Vector(rank));
  }
  for (size_t i = 0; i < ragged.size(); ++i) {
    ragged_values.push_back(c->Vector(c->UnknownDim()));
    row_splits.push_back(c->Vector(splits));
    step_splits.push_back(c->Vector(c->UnknownDim()));
  }
  // These fail if the lengths of the attributes disagree.
  TF_RETURN_IF_ERROR(c->set_output(prefix + "dense_values", dense));
  TF_RETURN_IF_ERROR(c->set_output(prefix + "sparse_indices", indices));
  TF_RETURN_IF_ERROR(c->set_output(prefix + "sparse_values", values));
  TF_RETURN_IF_ERROR(c->set_output(prefix + "sparse_shapes", shapes));
  TF_RETURN_IF_ERROR(c->set_output(prefix + "ragged_values", ragged_values));
  TF_RETURN_IF_ERROR(c->set_output(prefix + "ragged_row_splits", row_splits));
  if (!lists) return absl::OkStatus();
  TF_RETURN_IF_ERROR(c->set_output(prefix + "dense_lengths", std::vector(dense.size(), batch)));
  return c->set_output(prefix + "ragged_step_splits", step_splits);
}

#define DATAOPS_PARSE_SIGNATURE()                      \
  Input("serialized: string")                          \
      .Input("names: string")                          \
      .Input("dense_defaults: dense_types")            \
      .Output("dense_values: dense_types")             \
      .Output("sparse_indices: num_sparse * int64")    \
      .Output("sparse_values: sparse_types")           \
      .Output("sparse_shapes: num_sparse * int64")     \
      .Output("ragged_values: ragged_value_types")     \
      .Output("ragged_row_splits: ragged_split_types") \
      .Attr("num_sparse: int >= 0")                    \
      .DATAOPS_EXAMPLE_ATTRIBUTES()

REGISTER_OP("DataOps>ParseExample").DATAOPS_PARSE_SIGNATURE().SetShapeFn([](InferenceContext* c) {
  return SetFeatureShapes(c, /*lists=*/false);
});

REGISTER_OP("DataOps>ParseSequenceExample")
    .DATAOPS_PARSE_SIGNATURE()
    .Output("list_dense_values: list_dense_types")
    .Output("list_dense_lengths: num_list_dense * int64")
    .Output("list_sparse_indices: num_list_sparse * int64")
    .Output("list_sparse_values: list_sparse_types")
    .Output("list_sparse_shapes: num_list_sparse * int64")
    .Output("list_ragged_values: list_ragged_value_types")
    .Output("list_ragged_row_splits: list_ragged_split_types")
    .Output("list_ragged_step_splits: list_ragged_split_types")
    .Attr("num_list_dense: int >= 0")
    .Attr("num_list_sparse: int >= 0")
    .DATAOPS_SEQUENCE_ATTRIBUTES()
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(SetFeatureShapes(c, /*lists=*/false));
      return SetFeatureShapes(c, /*lists=*/true);
    });

// Decodes the images and arrays of a vector of records. cc/core/decode/specs.h reads `decoded`, and
// example_attributes.h explains `keys_digest`.
REGISTER_OP("DataOps>DecodeFeatures")
    .Input("serialized: string")
    .Input("names: string")
    .Output("values: output_types")
    .Attr("decoded: string")
    .Attr("keys_digest: string = ''")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .SetShapeFn([](InferenceContext* c) {
      std::vector<PartialTensorShape> declared;
      TF_RETURN_IF_ERROR(c->GetAttr("output_shapes", &declared));
      std::vector<ShapeHandle> shapes(declared.size());
      for (size_t i = 0; i < shapes.size(); ++i)
        TF_RETURN_IF_ERROR(c->MakeShapeFromPartialTensorShape(declared[i], &shapes[i]));
      return c->set_output("values", shapes);
    });

}  // namespace
}  // namespace dataops
