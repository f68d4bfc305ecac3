// Puts records into string tensors, as views of their blocks where memory allows. The reader's and
// `load`'s iterators call it for each element.
#ifndef CC_KERNELS_STRINGS_RECORD_TENSORS_H_
#define CC_KERNELS_STRINGS_RECORD_TENSORS_H_

#include <string_view>

#include "cc/core/format/record_batch.h"
#include "cc/kernels/strings/block_pin.h"

namespace dataops {

// Stores parts of a batch as strings with no copy. A view keeps all blocks of its batch alive, so
// once the process has pinned what its limit allows, as happens behind a large shuffle buffer or a
// cache, records are copied instead. For one thread at a time.
class RecordPinner {
 public:
  explicit RecordPinner(const RecordBatch& batch) : batch_(batch) {}

  // `bytes` must lie in a record of the batch, and need a NUL behind them as BlockPin::StoreView
  // says. Otherwise like StoreCopy.
  void Assign(std::string_view bytes, tstring* out);

 private:
  const RecordBatch& batch_;
  bool decided_ = false;
  BlockPin::Handle pin_;
};

// A lone record below this size is quicker to copy than to pin.
inline constexpr size_t kSmallestPinnedAlone = 16 << 10;

absl::Status ToVector(const RecordBatch& batch, Tensor* tensor);
absl::Status ToScalar(const RecordBatch& batch, Tensor* tensor);  // Of its only record.

}  // namespace dataops

#endif  // CC_KERNELS_STRINGS_RECORD_TENSORS_H_
