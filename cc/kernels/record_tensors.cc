#include "cc/kernels/record_tensors.h"

#include <atomic>
#include <vector>

#include "cc/kernels/tstring_sink.h"

namespace dataops {
namespace {

constexpr size_t kLendableBytes = 128 << 20;
// So that a few batches of any size can be on their way.
constexpr size_t kLendableBatches = 4;
// A lone record below this size is quicker to copy than to lend.
constexpr size_t kSmallestLentAlone = 16 << 10;
constexpr int64_t kHeldByLender = int64_t{1} << 62;

std::atomic<size_t> lent_bytes = 0;

}  // namespace

void CopyRecord(std::string_view record, tstring* out) {
  static const ParseHooks* const kNoHooks = new ParseHooks;
  TstringSink(*kNoHooks).Assign(0, record, out);
}

// tstring::owner would take an atomic increment for each view. Here the lender holds a huge count,
// and gives back in one step what it has not handed out.
class RecordLender::Loan : public TStringOwnerCApi {
 public:
  Loan(std::vector<BlockRef> blocks, size_t bytes)
      : TStringOwnerCApi{&Ref, &Unref, this}, blocks_(std::move(blocks)), bytes_(bytes) {
    lent_bytes += bytes_;
  }

  bool Release(int64_t count) {
    if (references_.fetch_sub(count, std::memory_order_acq_rel) != count) return false;
    lent_bytes -= bytes_;
    delete this;
    return true;
  }

 private:
  static void Ref(TStringOwnerCApi* self) {
    static_cast<Loan*>(self)->references_.fetch_add(1, std::memory_order_relaxed);
  }
  static bool Unref(TStringOwnerCApi* self) { return static_cast<Loan*>(self)->Release(1); }

  const std::vector<BlockRef> blocks_;
  const size_t bytes_;
  std::atomic<int64_t> references_ = kHeldByLender;
};

RecordLender::~RecordLender() {
  if (loan_ != nullptr) loan_->Release(kHeldByLender - views_);
}

void RecordLender::Assign(std::string_view bytes, tstring* out) {
  if (bytes.size() <= TF_TString_SmallCapacity) return CopyRecord(bytes, out);
  if (!decided_) {
    decided_ = true;
    size_t held = 0, used = 0;
    for (const BlockRef& block : batch_.blocks) held += block->capacity();
    for (const std::string_view record : batch_.records) used += record.size();
    if (lent_bytes + held <= kLendableBytes + kLendableBatches * used) {
      loan_ = new Loan(batch_.blocks, held);
    }
  }
  if (loan_ == nullptr) return CopyRecord(bytes, out);
  reinterpret_cast<TF_TString*>(out)->u.view = {
      TF_TString_ToInternalSizeT(bytes.size(), TF_TSTR_VIEW), bytes.data(), loan_};
  ++views_;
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
    record.size() < kSmallestLentAlone ? CopyRecord(record, out)
                                       : RecordLender(batch).Assign(record, out);
    return Status();
  }));
}

}  // namespace dataops
