#include "cc/kernels/reader/upstream_records.h"

#include <algorithm>

namespace dataops {

void RecordCopier::Append(std::string_view record, RecordBatch* batch) {
  constexpr size_t kBlockBytes = 256 << 10;
  if (!block_ || block_->capacity() - used_ <= record.size()) {
    block_ = std::make_shared<Block>(std::max(kBlockBytes, record.size() + 1));
    used_ = 0;
  }
  if (batch->blocks.empty() || batch->blocks.back() != block_) batch->blocks.push_back(block_);
  char* const copy = block_->data() + used_;
  TerminateInPlace(batch->records.emplace_back(copy, record.copy(copy, record.size())));
  used_ += record.size() + 1;
}

absl::Status ReadRecords(IteratorContext* ctx, IteratorBase& input, size_t size,
                         RecordCopier* copier, RecordBatch* batch) {
  if (auto* const reader = dynamic_cast<RecordBatchReader*>(&input)) {
    const absl::Status read = reader->ReadBatch(ctx, size, batch);
    ctx->SaveCheckpoint(&input);  // Its GetNext, which would do this, was bypassed.
    return read;
  }
  std::vector<Tensor> element;
  while (batch->records.size() < size) {
    if (IsCancelled(ctx)) return ToTf(CancelledError());
    element.clear();
    bool ended = false;
    TF_RETURN_IF_ERROR(input.GetNext(ctx, &element, &ended));
    if (ended) break;
    if (element.size() != 1 || element[0].dtype() != tf::DT_STRING || element[0].dims() != 0) {
      return InvalidArgument("this op takes only scalar strings");
    }
    TF_RETURN_IF_ERROR(
        WithoutBadAlloc([&] { copier->Append(element[0].scalar<tstring>()(), batch); }));
  }
  return absl::OkStatus();
}

}  // namespace dataops
