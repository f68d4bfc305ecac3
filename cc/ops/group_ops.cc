// The ops with which `optimize` carries many rows at a time through steps that would take one.
// Saved graphs hold these names, inputs and attributes, so none may change.
//
// A *packed row* is one string with a row of each column, so that whatever is fast for records is
// fast for it. A *group* is an element with a vector of records. Ahead of them it may have the
// `errors` of MapRows, and a bool for each record that says whether to keep it.
#include "cc/ops/dataset_type.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace dataops {
namespace {

REGISTER_OP("DataOps>PackRows")
    .Input("rows: int64")
    .Input("columns: column_types")
    .Output("records: string")
    .Attr("column_types: list(type) >= 1")
    .Attr("ragged_columns: list(bool)")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// A column is ragged if the first of its `row_shapes` is unknown, and then has `splits`. One record
// that is a scalar gives one row of each column.
REGISTER_OP("DataOps>UnpackRows")
    .Input("records: string")
    .Output("values: types")
    .Output("splits: ragged_count * int64")
    .Attr("types: list(type) >= 1")
    .Attr("row_shapes: list(shape)")
    .Attr("ragged_count: int >= 0")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// Pads each ragged column to its entry of `lengths`, or to its longest row if that is -1.
REGISTER_OP("DataOps>UnpackPaddedRows")
    .Input("records: string")
    .Input("lengths: int64")
    .Input("paddings: types")
    .Output("values: types")
    .Attr("types: list(type) >= 1")
    .Attr("row_shapes: list(shape)")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// Yields the records of groups. With `packs`, it takes columns instead, and yields their rows
// packed. `are_cached` says that the groups stay in memory in any case. The cardinality is `factor`
// times that of what is `counted`: the groups, or the elements that the nearest BatchDatasetV902
// gathered. A factor of -1 is infinite, and one of 0 is unknown.
#define DATAOPS_UNGROUP_SIGNATURE()                       \
  Input("groups: variant")                                \
      .Attr("packs: bool")                                \
      .Attr("are_cached: bool")                           \
      .Attr("counted: {'nothing', 'groups', 'elements'}") \
      .Attr("factor: int >= -1")                          \
      .DATAOPS_DATASET_OUTPUT()

// Auto-sharding looks through the first because of its name. The second stands for an unbatch.
REGISTER_OP("WindowDatasetV901").DATAOPS_UNGROUP_SIGNATURE();
REGISTER_OP("DataOps>UngroupDataset").DATAOPS_UNGROUP_SIGNATURE();

// GroupByWindowDataset with a batch for its reduction. Behind its records, a group has four numbers
// for each: the key, the window size, the batch size, and whether to drop the remainder. Yields a
// key and the records of a batch.
REGISTER_OP("DataOps>BucketDataset").Input("groups: variant").DATAOPS_DATASET_OUTPUT();

// The choices of TensorFlow's `sample_from_datasets`: for each pair of `seeds`, the one sample that
// StatelessMultinomial draws from `logits`.
REGISTER_OP("DataOps>DrawCategories")
    .Input("logits: double")
    .Input("seeds: int64")
    .Output("categories: int64")
    .SetShapeFn(::tensorflow::shape_inference::UnknownShape);

// Makes `dataset` again, whatever its op, on `new_inputs` in place of `old_inputs`. The two share
// resources, such as a cache. It only runs eagerly, so no graph holds it.
REGISTER_OP("DataOps>ReplaceDatasetInputs")
    .Input("dataset: variant")
    .Input("old_inputs: N * variant")
    .Input("new_inputs: N * variant")
    .Output("handle: variant")
    .Attr("N: int >= 1")
    .SetShapeFn(::tensorflow::shape_inference::ScalarShape);

}  // namespace
}  // namespace dataops
