#include "cc/kernels/parse/decoded_tensors.h"

#include <string>
#include <utility>

#include "tensorflow/core/framework/allocation_description.pb.h"

namespace dataops {
namespace {

class BlockBuffer final : public tf::TensorBuffer {
 public:
  BlockBuffer(BlockRef block, size_t size)
      : TensorBuffer(block->data()), block_(std::move(block)), size_(size) {}

  size_t size() const override { return size_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription* description) const override {
    description->set_requested_bytes(size_);
  }

 private:
  const BlockRef block_;
  const size_t size_;
};

}  // namespace

absl::Status ReadDecodePlan(tf::AttrSlice attrs, std::shared_ptr<const decode::DecodePlan>* plan) {
  return WithoutBadAlloc([&] {
    std::string description;
    static_cast<void>(tf::TryGetNodeAttr(attrs, "decoded", &description));
    return ToTf(decode::DecodePlan::Create(description, plan));
  });
}

Tensor ToTensor(decode::Array array) {
  const size_t bytes = array.shape[0] * array.row_bytes();
  return Tensor(
      TensorTypeOf(array.dtype), tf::TensorShape(array.shape),
      tf::core::RefCountPtr<tf::TensorBuffer>(new BlockBuffer(std::move(array.block), bytes)));
}

}  // namespace dataops
