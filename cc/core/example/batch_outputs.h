// One batch to parse, and the arrays that the caller provides for it.
#ifndef CC_CORE_EXAMPLE_BATCH_OUTPUTS_H_
#define CC_CORE_EXAMPLE_BATCH_OUTPUTS_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/shared_rows.h"
#include "cc/core/base/status.h"
#include "cc/core/example/errors.h"
#include "cc/core/example/parse_plan.h"

namespace dataops::example {

struct BatchInput {
  const std::string_view* records = nullptr;
  size_t rows = 0;
  bool batched = true;  // If not, there is one row, and the outputs have no batch dimension.
  // Optional: what an error message starts with. The default is "row 3".
  std::function<std::string(size_t row)> describe_row = nullptr;
  // Optional: calls `work`, on any threads, for ranges that cover every row once, and waits for it.
  std::function<void(const RowWork& work)> for_rows = nullptr;
};

// `Buffers` is a Sink, as Decoder describes it, that also has:
//   Status Allocate(size_t output, const int64_t* shape, size_t rank);
//   void* Data(size_t output) const;
//   const void* Default(size_t dense_column) const;  // Null if there is none.
template <typename Buffers>
class BatchOutputs {
 public:
  BatchOutputs(const BatchInput& input, Buffers& buffers) : input_(input), buffers_(buffers) {}

  const Buffers& buffers() const { return buffers_; }

  template <typename T>
  T* Data(size_t output) const {
    return static_cast<T*>(buffers_.Data(output));
  }

  Status Allocate(size_t output, std::initializer_list<size_t> shape) {
    shape_.assign(shape.begin(), shape.end());
    return buffers_.Allocate(output, shape_.data(), shape_.size());
  }

  // Each row has `row_shape`, behind a size of `steps` unless that is negative. `steps` also
  // stands for a first size of -1.
  Status AllocateRows(size_t output, int64_t steps, const std::vector<int64_t>& row_shape) {
    shape_.assign(input_.batched, input_.rows);
    if (steps >= 0) shape_.push_back(steps);
    for (const int64_t size : row_shape) {
      if (size >= 0) shape_.push_back(size);
    }
    return buffers_.Allocate(output, shape_.data(), shape_.size());
  }

  // `output_of` gives the index of each Part.
  template <typename OutputOf>
  Status AllocateSparse(OutputOf output_of, size_t count, std::initializer_list<size_t> row_shape) {
    const size_t rank = input_.batched + row_shape.size();
    DATAOPS_RETURN_IF_ERROR(Allocate(output_of(Part::kIndices), {count, rank}));
    DATAOPS_RETURN_IF_ERROR(Allocate(output_of(Part::kValues), {count}));
    DATAOPS_RETURN_IF_ERROR(Allocate(output_of(Part::kDenseShape), {rank}));
    int64_t* shape = Data<int64_t>(output_of(Part::kDenseShape));
    if (input_.batched) *shape++ = input_.rows;
    std::copy(row_shape.begin(), row_shape.end(), shape);
    return {};
  }

  // Row splits that divide `total` things into `parts`.
  Status AllocateSplits(size_t output, const Feature& feature, size_t parts, size_t total) {
    if (feature.int32_splits && total > size_t{std::numeric_limits<int32_t>::max()}) {
      return Error(Code::kInvalidArgument, DescribeFeature(feature.key), " has ", total,
                   " values in this batch, too many for int32 row splits");
    }
    return Allocate(output, {parts + 1});
  }

  Status WriteSplits(size_t output, const Feature& feature, const std::vector<size_t>& offsets) {
    DATAOPS_RETURN_IF_ERROR(AllocateSplits(output, feature, input_.rows, offsets.back()));
    if (feature.int32_splits) {
      std::copy(offsets.begin(), offsets.end(), Data<int32_t>(output));
    } else {
      std::copy(offsets.begin(), offsets.end(), Data<int64_t>(output));
    }
    return {};
  }

 private:
  const BatchInput& input_;
  Buffers& buffers_;
  std::vector<int64_t> shape_;  // A member, to keep its allocation.
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_BATCH_OUTPUTS_H_
