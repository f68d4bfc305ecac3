// Makes the scalar tensors that the reader's iterator yields when it is not batched.
#ifndef CC_KERNELS_STRINGS_SCALAR_PACKER_H_
#define CC_KERNELS_STRINGS_SCALAR_PACKER_H_

#include <vector>

#include "cc/core/format/record_batch.h"
#include "cc/kernels/strings/block_pin.h"

namespace dataops {

// Two allocations for each record, freed on other threads, would take longer than all the rest. So
// small records are copied into a slab, each beside its tensor's buffer. For one thread at a time.
class ScalarPacker {
 public:
  // Appends the only record of `batch` to `element`.
  absl::Status Append(const RecordBatch& batch, std::vector<Tensor>* element);

 private:
  bool TakeSlab();

  BlockPin::Handle slab_;
  char* free_ = nullptr;
  size_t room_ = 0;
};

}  // namespace dataops

#endif  // CC_KERNELS_STRINGS_SCALAR_PACKER_H_
