// The ops that the rules of `optimize` use on columns, which optimize_ops.cc explains. Saved graphs
// hold these names, inputs and attributes, so none may change.
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace dataops {
namespace {

// Evaluates the lines of cc/core/fusion/formula.h for each row. Their inputs are the columns and
// then the constants. `done` is for depending on a formula that has no results. With
// `shapes_only`, it computes no more numbers than the results need, and so misses some errors.
REGISTER_OP("DataOps>ComputeRows")
    .Input("rows: int64")
    .Input("columns: column_types")
    .Input("constants: constant_types")
    .Output("results: result_types")
    .Output("done: bool")
    .Attr("column_types: list(type) >= 0")
    .Attr("constant_types: list(type) >= 0")
    .Attr("result_types: list(type) >= 0")
    .Attr("ragged_columns: list(bool) >= 0")
    .Attr("ragged_results: list(bool) >= 0")
    .Attr("formula: list(string) >= 0")
    .Attr("result_values: list(int) >= 0")
    .Attr("row_shapes: list(shape) >= 0")
    .Attr("shapes_only: bool")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// The ragged column whose rows are `values[starts[i]:ends[i]]`.
REGISTER_OP("DataOps>TakeRanges")
    .Input("values: T")
    .Input("starts: int64")
    .Input("ends: int64")
    .Output("taken: T")
    .Output("splits: int64")
    .Attr("T: type")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// A quicker ComplexAbs, for what runs record by record.
REGISTER_OP("DataOps>ComplexAbs")
    .Input("x: complex64")
    .Output("y: float")
    .SetShapeFn(::tensorflow::shape_inference::UnchangedShape);

// The row of each value of a ragged column.
REGISTER_OP("DataOps>RowIds")
    .Input("splits: int64")
    .Output("row_ids: int64")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

}  // namespace
}  // namespace dataops
