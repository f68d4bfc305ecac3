#include "cc/kernels/strings/record_tensors.h"

#include "cc/core/base/limits.h"
#include "cc/kernels/strings/tstring_store.h"

namespace dataops {
namespace {

// This many batches may be pinned beyond the limit, so that batches of any size need no copy.
constexpr size_t kPinnedBatches = 4;

}  // namespace

void RecordPinner::Assign(std::string_view bytes, tstring* out) {
  if (FitsInline(bytes)) return StoreCopy(bytes, out);
  if (!decided_) {
    decided_ = true;
    size_t held = 0, used = 0;
    for (const BlockRef& block : batch_.blocks) held += block->capacity();
    for (const std::string_view record : batch_.records) used += record.size();
    if (BlockPin::Fits(held, LimitOf(Memory::kPinned) + kPinnedBatches * used)) {
      pin_ = BlockPin::Create(batch_.blocks, held);
    }
  }
  pin_ ? pin_->StoreView(bytes, out) : StoreCopy(bytes, out);
}

absl::Status ToVector(const RecordBatch& batch, Tensor* tensor) {
  TF_RETURN_IF_ERROR(
      AllocateTensor(tf::DT_STRING, {static_cast<int64_t>(batch.records.size())}, tensor));
  return WithoutBadAlloc([&] {
    RecordPinner pinner(batch);
    tstring* out = tensor->flat<tstring>().data();
    for (const std::string_view record : batch.records) pinner.Assign(record, out++);
  });
}

absl::Status ToScalar(const RecordBatch& batch, Tensor* tensor) {
  const std::string_view record = batch.records.front();
  return WithoutBadAlloc([&] {
    // This constructor takes one allocation where the usual one takes two.
    *tensor = Tensor(tstring());
    tstring* const out = static_cast<tstring*>(tensor->data());
    record.size() < kSmallestPinnedAlone ? StoreCopy(record, out)
                                         : RecordPinner(batch).Assign(record, out);
  });
}

}  // namespace dataops
