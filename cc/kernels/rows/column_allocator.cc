#include "cc/kernels/rows/column_allocator.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/kernels/parse/decoded_tensors.h"

namespace dataops {
namespace {

constexpr uint64_t kSpareBatches = 6;
constexpr uint64_t kSmallestBequeathed = 4 << 20;

// Each epoch has a new iterator, and so new kernels. The last to end leaves its memory to the next.
struct Bequest {
  std::mutex mutex;
  std::shared_ptr<BlockRecycler> recycler;
  uint64_t batch_bytes = 0;
};

}  // namespace

ColumnAllocator::~ColumnAllocator() {
  if (largest_ < kSmallestBequeathed) return;
  Bequest& bequest = PerProcess<Bequest>();
  const std::lock_guard lock(bequest.mutex);
  bequest.recycler = std::move(recycler_);
  bequest.batch_bytes = largest_;
}

std::shared_ptr<BlockRecycler> ColumnAllocator::RecyclerFor(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (largest_ < kSmallestBequeathed && bytes >= kSmallestBequeathed) {
    Bequest& bequest = PerProcess<Bequest>();
    const std::lock_guard bequest_lock(bequest.mutex);
    const bool suits = bytes <= 2 * bequest.batch_bytes && bequest.batch_bytes <= 2 * bytes;
    if (auto left = std::move(bequest.recycler); suits) recycler_ = std::move(left);
  }
  if (!recycler_) recycler_ = std::make_shared<BlockRecycler>();
  largest_ = std::max(largest_, bytes);
  recycler_->SetLimit(std::min(kSpareBatches * largest_, MemoryLimit() / 2));
  return recycler_;
}

absl::Status ColumnAllocator::Allocate(tf::DataType dtype, std::vector<int64_t> outer,
                                       const tf::TensorShape& shape, Tensor* tensor) {
  constexpr int64_t kFewestElements = 64 << 10, kMostElements = int64_t{1} << 40;
  for (const int64_t size : shape.dim_sizes()) outer.push_back(size);
  tf::TensorShape whole;
  TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(outer, &whole));
  const auto type = decode::DTypeNumbered(dtype);
  if (!type || whole.num_elements() < kFewestElements || whole.num_elements() > kMostElements)
    return AllocateTensor(dtype, outer, tensor);
  const uint64_t bytes = whole.num_elements() * InfoOf(*type).size;
  return WithoutBadAlloc([&] {
    *tensor = ToTensor(decode::Array::Allocate(*type, std::move(outer), RecyclerFor(bytes).get()));
  });
}

}  // namespace dataops
