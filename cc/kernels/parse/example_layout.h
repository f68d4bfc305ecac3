// The tensors that a set of features parses into, as the attributes in
// cc/ops/example_attributes.h describe them.
#ifndef CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_
#define CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/core/example/schema.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/node_def_util.h"

namespace dataops {

// The schema's columns are the dense features, then the sparse, then the ragged. The outputs are
// every dense tensor, then every sparse feature's indices, their values, their shapes, and then
// every ragged feature's values and their row splits. Immutable.
class ExampleLayout {
 public:
  static absl::StatusOr<std::shared_ptr<const ExampleLayout>> Create(tf::AttrSlice attrs);

  const example::Schema& schema(bool batched = true) const {
    return batched ? *batch_schema_ : *single_schema_;
  }
  size_t num_dense() const { return dense_shapes_.size(); }
  size_t num_sparse() const { return num_sparse_; }
  size_t num_ragged() const { return num_ragged_; }
  // The shape of one row. Its first dimension is unknown if the column is padded.
  const tf::PartialTensorShape& dense_shape(size_t column) const { return dense_shapes_[column]; }

  const tf::DataTypeVector& output_dtypes() const { return output_dtypes_; }
  // For a batch of `rows`, which is -1 if unknown.
  std::vector<tf::PartialTensorShape> output_shapes(int64_t rows) const;
  absl::Status CheckDefaults(absl::Span<const Tensor> dense_defaults) const;

 private:
  ExampleLayout() = default;

  absl::Status Init(tf::AttrSlice attrs);

  std::optional<example::Schema> batch_schema_;
  std::optional<example::Schema> single_schema_;
  std::vector<tf::PartialTensorShape> dense_shapes_;
  size_t num_sparse_ = 0;
  size_t num_ragged_ = 0;
  tf::DataTypeVector output_dtypes_;
};

}  // namespace dataops

#endif  // CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_
