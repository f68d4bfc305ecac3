// Puts records into string tensors, as views of their blocks where memory allows.
#ifndef CC_KERNELS_RECORD_TENSORS_H_
#define CC_KERNELS_RECORD_TENSORS_H_

#include <string_view>

#include "cc/core/record_batch.h"
#include "cc/kernels/support.h"

namespace dataops {

// `out` must be new and therefore empty. Throws std::bad_alloc, which tstring's own methods do not.
void CopyRecord(std::string_view record, tstring* out);

// A view keeps all blocks of its batch alive. Once the process has lent a fixed amount, as happens
// behind a large shuffle buffer or a cache, records are copied instead. For one thread at a time.
class RecordLender {
 public:
  explicit RecordLender(const RecordBatch& batch) : batch_(batch) {}
  ~RecordLender();
  RecordLender(const RecordLender&) = delete;
  RecordLender& operator=(const RecordLender&) = delete;

  // `bytes` must lie in a record of the batch. Otherwise like CopyRecord.
  void Assign(std::string_view bytes, tstring* out);

 private:
  class Loan;

  const RecordBatch& batch_;
  bool decided_ = false;
  Loan* loan_ = nullptr;
  int64_t views_ = 0;
};

absl::Status ToVector(const RecordBatch& batch, Tensor* tensor);
absl::Status ToScalar(const RecordBatch& batch, Tensor* tensor);  // Of its only record.

}  // namespace dataops

#endif  // CC_KERNELS_RECORD_TENSORS_H_
