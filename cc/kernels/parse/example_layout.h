// The tensors that a set of features parses into, as the attributes in
// cc/ops/example_attributes.h describe them.
#ifndef CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_
#define CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/core/example/parse_plan.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/node_def_util.h"

namespace dataops {

// Only a batch too large to exist has no shape, and it fails when it is parsed.
tf::PartialTensorShape ShapeOrUnknown(const std::vector<int64_t>& sizes);

// The outputs are in the order of example::ParsePlan. Immutable.
class ExampleLayout {
 public:
  static absl::StatusOr<std::shared_ptr<const ExampleLayout>> Create(tf::AttrSlice attrs);

  const example::ParsePlan& plan() const { return *plan_; }
  const tf::DataTypeVector& output_dtypes() const { return output_dtypes_; }
  // For a batch of `rows`, which is -1 if unknown.
  std::vector<tf::PartialTensorShape> output_shapes(int64_t rows) const;
  absl::Status CheckDefaults(absl::Span<const Tensor> dense_defaults) const;

 private:
  ExampleLayout() = default;

  absl::Status Init(tf::AttrSlice attrs);

  std::shared_ptr<const example::ParsePlan> plan_;
  tf::DataTypeVector output_dtypes_;
};

}  // namespace dataops

#endif  // CC_KERNELS_PARSE_EXAMPLE_LAYOUT_H_
