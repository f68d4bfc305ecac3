// The base class of the kernels' datasets, and the format in which their iterators are
// checkpointed.
#ifndef CC_KERNELS_COMMON_DATASET_SUPPORT_H_
#define CC_KERNELS_COMMON_DATASET_SUPPORT_H_

#include <string>
#include <utility>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/framework/dataset.h"

namespace dataops {

using tf::data::DatasetBase;
using tf::data::IteratorBase;
using tf::data::IteratorContext;
using tf::data::IteratorStateReader;
using tf::data::IteratorStateWriter;
using tf::data::kInfiniteCardinality;
using tf::data::kUnknownCardinality;
using tf::data::SerializationContext;

// A dataset that remembers the inputs and attributes of the node that made it, and serialises by
// replaying them, so that no argument can be lost on the way. Every variant input is a dataset.
class PluginDataset : public DatasetBase {
 public:
  // `op`, if given, replaces the node's op. It has the same inputs.
  PluginDataset(tf::OpKernelContext* ctx, tf::DataTypeVector dtypes,
                std::vector<tf::PartialTensorShape> shapes, const char* op = nullptr);

  const tf::DataTypeVector& output_dtypes() const final { return dtypes_; }
  const std::vector<tf::PartialTensorShape>& output_shapes() const final { return shapes_; }
  std::string DebugString() const final { return type_string(); }
  absl::Status InputDatasets(std::vector<const DatasetBase*>* inputs) const final;
  absl::Status CheckExternalState() const final;
  // The providers of all input datasets, in order.
  absl::Status MakeSplitProviders(
      std::vector<std::unique_ptr<tf::data::SplitProvider>>* providers) const final;

  // In the op's order. They live as long as this dataset.
  const std::vector<const DatasetBase*>& input_datasets() const { return input_datasets_; }
  const DatasetBase& input() const { return *input_datasets_.front(); }

 protected:
  absl::Status AsGraphDefInternal(SerializationContext* ctx, DatasetGraphDefBuilder* builder,
                                  tf::Node** node) const override;

  // Graphs that are stored or compared get `placeholder` for the input `name`. TensorFlow's
  // rewrites keep its real value.
  void ReplaceInStoredGraphs(const std::string& name, Tensor placeholder);

 private:
  struct Argument {
    std::string name;
    bool is_list;
    std::vector<Tensor> tensors;
    std::vector<Tensor> placeholders;  // If any.
  };

  const tf::DataTypeVector dtypes_;
  const std::vector<tf::PartialTensorShape> shapes_;
  std::vector<Argument> arguments_;
  std::vector<std::pair<std::string, tf::AttrValue>> attributes_;
  std::vector<const DatasetBase*> input_datasets_;
};

// An iterator keeps its own state in one string that starts with a format version. A single key
// also leaves nothing stale behind in a symbolic checkpoint, which is updated in place.
absl::Status WriteState(IteratorStateWriter* writer, const std::string& prefix,
                        const FieldWriter& fields);
absl::Status ReadState(IteratorStateReader* reader, const std::string& prefix, std::string* fields);
absl::Status MalformedCheckpoint(const std::string& prefix);

// Whether a `shard` further down the pipeline, the user's or auto-sharding's, keeps only a part of
// what `iterator` yields.
bool IsShardedDownstream(const IteratorBase& iterator);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_DATASET_SUPPORT_H_
