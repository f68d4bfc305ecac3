// The ops that take datasets: the two mixers, rebatch and cardinality. Saved graphs hold these
// names, inputs and attributes, so none may change.
#include "cc/ops/dataset_type.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace dataops {
namespace {

using ::tensorflow::shape_inference::ScalarShape;

// `unseeded_inputs` says that two processes would read the inputs in different orders.
REGISTER_OP("DataOps>DirectedInterleaveDataset")
    .Input("selector_input_dataset: variant")
    .Input("data_input_datasets: N * variant")
    .Output("handle: variant")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Attr("N: int >= 1")
    .Attr("stop_on_empty_dataset: bool = false")
    .Attr("unseeded_inputs: bool = false")
    .SetTypeConstructor(DatasetOfOutputTypes())
    .SetShapeFn(ScalarShape);

// The first element of `seed_dataset` seeds an iterator, and `seeded` says whether every process
// gets the same one. `weights` is a vector, or a dataset with a vector for each draw.
REGISTER_OP("DataOps>SampleDataset")
    .Input("seed_dataset: variant")
    .Input("weights: Tweights")
    .Input("data_input_datasets: N * variant")
    .Output("handle: variant")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Attr("Tweights: {float, double, variant}")
    .Attr("N: int >= 1")
    .Attr("stop_on_empty_dataset: bool = false")
    .Attr("unseeded_inputs: bool = false")
    .Attr("seeded: bool = true")
    .SetTypeConstructor(DatasetOfOutputTypes())
    .SetShapeFn(ScalarShape);

// Auto-sharding looks for files behind an op only if it has a stock name, with any version.
REGISTER_OP("RebatchDatasetV900")
    .Input("input_dataset: variant")
    .Input("num_replicas: int64")
    .Output("handle: variant")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Attr("use_fallback: bool = true")
    .SetTypeConstructor(DatasetOfOutputTypes())
    .SetShapeFn(ScalarShape);

REGISTER_OP("DataOps>DatasetCardinality")
    .Input("input_dataset: variant")
    .Output("cardinality: int64")
    .Attr("exact: bool = false")
    .SetShapeFn(ScalarShape);

}  // namespace
}  // namespace dataops
