#include "cc/kernels/strings/record_tensors.h"

#include "cc/core/base/limits.h"
#include "cc/kernels/strings/tstring_store.h"

namespace dataops {
namespace {

// So that a few batches of any size can be on their way.
constexpr size_t kLendableBatches = 4;

}  // namespace

void RecordLender::Assign(std::string_view bytes, tstring* out) {
  if (FitsInline(bytes)) return StoreCopy(bytes, out);
  if (!decided_) {
    decided_ = true;
    size_t held = 0, used = 0;
    for (const BlockRef& block : batch_.blocks) held += block->capacity();
    for (const std::string_view record : batch_.records) used += record.size();
    if (Loan::Fits(held, LimitOf(Memory::kPinned) + kLendableBatches * used)) {
      loan_ = Loan::Open(batch_.blocks, held);
    }
  }
  loan_ ? loan_->Lend(bytes, out) : StoreCopy(bytes, out);
}

absl::Status ToVector(const RecordBatch& batch, Tensor* tensor) {
  TF_RETURN_IF_ERROR(
      AllocateTensor(tf::DT_STRING, {static_cast<int64_t>(batch.records.size())}, tensor));
  return ToTf(CatchOutOfMemory([&] {
    RecordLender lender(batch);
    tstring* out = tensor->flat<tstring>().data();
    for (const std::string_view record : batch.records) lender.Assign(record, out++);
    return Status();
  }));
}

absl::Status ToScalar(const RecordBatch& batch, Tensor* tensor) {
  const std::string_view record = batch.records.front();
  return ToTf(CatchOutOfMemory([&] {
    // This constructor takes one allocation where the usual one takes two.
    *tensor = Tensor(tstring());
    tstring* const out = static_cast<tstring*>(tensor->data());
    record.size() < kSmallestLentAlone ? StoreCopy(record, out)
                                       : RecordLender(batch).Assign(record, out);
    return Status();
  }));
}

}  // namespace dataops
