// The ops that `optimize` builds pipelines from. Saved graphs hold these names, inputs and
// attributes, so none may change.
//
// A *column* holds one tensor for each row of a batch. It is one tensor whose first dimension
// counts the rows or, if it is *ragged*, two: the rows joined along their first dimension, and the
// int64 offsets at which they start and end.
#include "cc/ops/dataset_type.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace dataops {
namespace {

using ::tensorflow::shape_inference::UnknownShape;

// Calls `row_function` for each row. A `batch_function`, if there is one, is tried first: it takes
// `rows` and the columns, and gives the same results at once. With `keep_errors`, a row's failure
// goes into `errors`, which is otherwise empty. `row_shapes` shape the results of no rows.
// The last `origin_tensors` of `columns` are no columns but the batch as `load` gave it, from which
// an error gets its file and record.
#define DATAOPS_MAP_ROWS_SIGNATURE()                \
  Input("rows: int64")                              \
      .Input("columns: column_types")               \
      .Input("row_captures: row_capture_types")     \
      .Input("batch_captures: batch_capture_types") \
      .Output("results: result_types")              \
      .Output("errors: string")                     \
      .Attr("column_types: list(type) >= 0")        \
      .Attr("row_capture_types: list(type) >= 0")   \
      .Attr("batch_capture_types: list(type) >= 0") \
      .Attr("result_types: list(type) >= 0")        \
      .Attr("row_function: func")                   \
      .Attr("batch_function: list(func) >= 0")      \
      .Attr("ragged_columns: list(bool) >= 0")      \
      .Attr("ragged_results: list(bool) >= 0")      \
      .Attr("row_shapes: list(shape) >= 0")         \
      .Attr("keep_errors: bool")                    \
      .Attr("in_order: bool")                       \
      .Attr("origin_tensors: int >= 0 = 0")         \
      .SetShapeFn(UnknownShape)

REGISTER_OP("DataOps>MapRows").DATAOPS_MAP_ROWS_SIGNATURE();
REGISTER_OP("DataOps>StatefulMapRows").DATAOPS_MAP_ROWS_SIGNATURE().SetIsStateful();

// Pads the rows of a ragged column to `length`, or to the longest if that is -1.
REGISTER_OP("DataOps>PadRows")
    .Input("values: T")
    .Input("splits: int64")
    .Input("padding: T")
    .Output("padded: T")
    .Attr("length: int >= -1")
    .Attr("T: type")
    .SetShapeFn(UnknownShape);

// Auto-sharding looks through the three ops below because of their names.

// ShuffleDatasetV3 and then RepeatDataset, for records. Datasets of one process that have the same
// `seed_generator` count their epochs together.
REGISTER_OP("ShuffleDatasetV900")
    .Input("input_dataset: variant")
    .Input("buffer_size: int64")
    .Input("seed: int64")
    .Input("seed2: int64")
    .Input("seed_generator: int64")
    .Input("count: int64")
    .Attr("reshuffle_each_iteration: bool")
    .DATAOPS_DATASET_OUTPUT();

// Gathers up to `batch_size` records: fewer if they are large, or if an error follows.
REGISTER_OP("BatchDatasetV902")
    .Input("input_dataset: variant")
    .Input("batch_size: int64")
    .DATAOPS_DATASET_OUTPUT();

// Yields rows. An input element is the `errors` of MapRows, a bool for each row that says whether
// to keep it, and columns. An output that is `sparse` is made of three columns.
REGISTER_OP("WindowDatasetV900")
    .Input("input_dataset: variant")
    .Attr("ragged_columns: list(bool)")
    .Attr("sparse: list(bool)")
    .Attr("keeps_all: bool")
    .DATAOPS_DATASET_OUTPUT();

}  // namespace
}  // namespace dataops
