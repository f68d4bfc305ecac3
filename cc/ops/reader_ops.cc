// The ops that read files. Saved graphs hold these names, inputs and attributes, so none may
// change.
//
// Auto-sharding knows an op only by a stock name with any version number. It shards input 0 of a
// TFRecordDataset, and looks through a BatchDataset and a PrefetchDataset.
#include "cc/ops/dataset_type.h"
#include "cc/ops/example_attributes.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/dataset_stateful_op_allowlist.h"
#include "tensorflow/core/framework/op.h"

namespace dataops {
namespace {

using ::tensorflow::shape_inference::InferenceContext;
using ::tensorflow::shape_inference::ScalarShape;

// `files` yields names, or numbers in `filenames`. `max_corruptions` is -1 to raise on damage.
// With `infinite_with_files` the cardinality is infinite if that of `files` is, as in TensorFlow's
// parallel interleave.
REGISTER_OP("TFRecordDatasetV900")
    .Input("files: variant")
    .Input("filenames: string")
    .Input("byte_offsets: int64")
    .Input("manifest: int64")
    .Input("compression_type: string")
    .Input("buffer_size: int64")
    .Input("num_parallel_reads: int64")
    .Input("index_dir: string")
    .Input("max_corruptions: int64")
    .Input("max_record_bytes: int64")
    .Attr("detect_compression: bool")
    .Attr("indexed: bool")
    .Attr("block_length: int >= 1 = 1")
    .Attr("infinite_with_files: bool = false")
    .DATAOPS_DATASET_OUTPUT();

// TFRecordDatasetV2. Its inputs are constants, but a dataset must not be folded into one.
REGISTER_OP("TFRecordDatasetV901")
    .Input("filenames: string")
    .Input("compression_type: string")
    .Input("buffer_size: int64")
    .Input("byte_offsets: int64")
    .Output("handle: variant")
    .Attr("metadata: string = ''")
    .SetDoNotOptimize()
    .SetTypeConstructor(::tensorflow::full_type::UnaryTensorContainer(::tensorflow::TFT_DATASET,
                                                                      ::tensorflow::TFT_STRING))
    .SetShapeFn(ScalarShape);
ALLOW_STATEFUL_OP_FOR_DATASET_FUNCTIONS("TFRecordDatasetV901");

// `epochs` is -1 for ever, and `num_threads` 0 to follow the machine.
#define DATAOPS_LOAD_SIGNATURE()            \
  Input("units: variant")                   \
      .Input("filenames: string")           \
      .Input("manifest: int64")             \
      .Input("batch_size: int64")           \
      .Input("epochs: int64")               \
      .Input("start: int64")                \
      .Input("pipeline: int64")             \
      .Input("pipelines: int64")            \
      .Input("replicas_each: int64")        \
      .Input("drop_remainder: bool")        \
      .Input("shuffle: int64")              \
      .Input("seed: int64")                 \
      .Input("window_bytes: int64")         \
      .Input("build_index: bool")           \
      .Input("index_dir: string")           \
      .Input("max_corruptions: int64")      \
      .Input("max_record_bytes: int64")     \
      .Input("num_threads: int64")          \
      .Input("call: int64")                 \
      .Input("dense_defaults: dense_types") \
      .Attr("parse: bool")                  \
      .DATAOPS_EXAMPLE_ATTRIBUTES()         \
      .DATAOPS_DATASET_OUTPUT()

// `max_mismatches` is -1 to raise. OrderOptions describes the other two inputs, and
// cc/core/decode/specs.h reads `decoded`. For `keep_origins`, see cc/kernels/common/origins.h.
#define DATAOPS_LATER_LOAD_SIGNATURE()      \
  DATAOPS_LOAD_SIGNATURE()                  \
      .Input("selection: string")           \
      .Input("history: string")             \
      .Input("max_mismatches: int64")       \
      .Attr("decoded: string = ''")         \
      .Attr("pad_remainder: bool = false")  \
      .Attr("keep_origins: bool = false")   \
      .Attr("record_numbers: bool = false") \
      .Attr("file_hints: string = ''")      \
      .DATAOPS_SEQUENCE_ATTRIBUTES()

REGISTER_OP("TFRecordDatasetV903").DATAOPS_LATER_LOAD_SIGNATURE();
// With `shard=`. Auto-sharding must not know this one, so that it cannot divide it unseen.
REGISTER_OP("DataOps>ShardedLoadDatasetV2").DATAOPS_LATER_LOAD_SIGNATURE();

// The same two, in SavedModels of the first release.
REGISTER_OP("TFRecordDatasetV902").DATAOPS_LOAD_SIGNATURE();
REGISTER_OP("DataOps>ShardedLoadDataset").DATAOPS_LOAD_SIGNATURE();

#define DATAOPS_BATCH_SIGNATURE()    \
  Input("input_dataset: variant")    \
      .Input("batch_size: int64")    \
      .Input("drop_remainder: bool") \
      .DATAOPS_DATASET_OUTPUT()

// Batches records.
REGISTER_OP("BatchDatasetV901").DATAOPS_BATCH_SIGNATURE();
// Declares the size of batches that exist already.
REGISTER_OP("BatchDatasetV900").DATAOPS_BATCH_SIGNATURE();

// The same two, in SavedModels of the first release. With op determinism, a rewrite reads `f` of
// any op that is named so, and aborts if there is none.
REGISTER_OP("MapAndBatchDatasetV900").DATAOPS_BATCH_SIGNATURE().Attr("f: int = 0");
REGISTER_OP("MapAndBatchDatasetV901").DATAOPS_BATCH_SIGNATURE().Attr("f: int = 0");

// Passes its input on, and keeps TensorFlow from adding a prefetch of its own.
REGISTER_OP("PrefetchDatasetV900")
    .Input("input_dataset: variant")
    .Input("buffer_size: int64")
    .DATAOPS_DATASET_OUTPUT();

REGISTER_OP("DataOps>RecordInput")
    .Output("records: string")
    .Attr("file_pattern: string")
    .Attr("file_random_seed: int = 301")
    .Attr("file_shuffle_shift_ratio: float = 0")
    .Attr("file_buffer_size: int = 10000")
    .Attr("file_parallelism: int = 16")
    .Attr("batch_size: int = 32")
    .Attr("compression_type: string = ''")
    .SetIsStateful()
    .SetShapeFn([](InferenceContext* context) {
      int64_t batch_size = 0;
      TF_RETURN_IF_ERROR(context->GetAttr("batch_size", &batch_size));
      context->set_output(0, context->Vector(batch_size < 0 ? context->kUnknownDim : batch_size));
      return absl::OkStatus();
    });

}  // namespace

}  // namespace dataops
