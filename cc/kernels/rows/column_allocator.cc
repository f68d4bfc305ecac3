#include "cc/kernels/rows/column_allocator.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/kernels/parse/decoded_tensors.h"

namespace dataops {

absl::Status ColumnAllocator::Allocate(tf::DataType dtype, std::vector<int64_t> outer,
                                       const tf::TensorShape& shape, Tensor* tensor) {
  constexpr int64_t kFewestElements = 64 << 10, kMostElements = int64_t{1} << 40;
  constexpr uint64_t kSpareBatches = 6;
  for (const int64_t size : shape.dim_sizes()) outer.push_back(size);
  tf::TensorShape whole;
  TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(outer, &whole));
  const auto type = decode::DTypeNumbered(dtype);
  if (!type || whole.num_elements() < kFewestElements || whole.num_elements() > kMostElements)
    return AllocateTensor(dtype, outer, tensor);
  const uint64_t bytes = whole.num_elements() * InfoOf(*type).size;
  if (bytes > largest_) largest_ = bytes;
  recycler_.SetLimit(std::min<uint64_t>(kSpareBatches * largest_, MemoryLimit() / 2));
  return WithoutBadAlloc(
      [&] { *tensor = ToTensor(decode::Array::Allocate(*type, std::move(outer), &recycler_)); });
}

}  // namespace dataops
