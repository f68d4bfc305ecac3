// Keeps blocks alive for the tensors that view them, within a limit for the whole process.
#ifndef CC_KERNELS_STRINGS_LOAN_H_
#define CC_KERNELS_STRINGS_LOAN_H_

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/ctstring.h"

namespace dataops {

// tstring::owner would take an atomic increment for each view. Here the lender holds a huge count,
// and gives back in one step what it has not handed out.
class Loan : TStringOwnerCApi {
 public:
  struct Close {
    void operator()(Loan* loan) const { loan->Release(kHeldByLender - loan->handed_out_); }
  };
  using Lender = std::unique_ptr<Loan, Close>;

  // Whether `bytes` more would keep all loans within `limit`.
  static bool Fits(size_t bytes, size_t limit) { return lent_bytes_ + bytes <= limit; }

  // `bytes` is what `blocks` hold.
  static Lender Open(std::vector<BlockRef> blocks, size_t bytes) {
    return Lender(new Loan(std::move(blocks), bytes));
  }

  // These two are for the lender's thread. `out` must be new, and `bytes` lie in the blocks. A NUL
  // must follow them by the time that TensorFlow sees `out`.
  void Lend(std::string_view bytes, tstring* out) {
    reinterpret_cast<TF_TString*>(out)->u.view = {
        TF_TString_ToInternalSizeT(bytes.size(), TF_TSTR_VIEW), bytes.data(), HandOut()};
  }
  Loan* HandOut() {
    ++handed_out_;
    return this;
  }

  // The loan that `text` is a view of, or null.
  static TStringOwnerCApi* Of(const tstring& text) {
    if (text.type() != tstring::VIEW) return nullptr;
    TStringOwnerCApi* const owner = reinterpret_cast<const TF_TString&>(text).u.view.owner_ref;
    return owner != nullptr && owner->ref == &Ref ? owner : nullptr;
  }

  // Gives back what was handed out, on any thread. Returns whether that ended the loan.
  bool Release(int64_t count = 1) {
    if (references_.fetch_sub(count, std::memory_order_acq_rel) != count) return false;
    lent_bytes_ -= bytes_;
    delete this;
    return true;
  }

 private:
  static constexpr int64_t kHeldByLender = int64_t{1} << 62;

  Loan(std::vector<BlockRef> blocks, size_t bytes)
      : TStringOwnerCApi{&Ref, &Unref, this}, blocks_(std::move(blocks)), bytes_(bytes) {
    lent_bytes_ += bytes_;
  }

  static void Ref(TStringOwnerCApi* self) {
    static_cast<Loan*>(self)->references_.fetch_add(1, std::memory_order_relaxed);
  }
  static bool Unref(TStringOwnerCApi* self) { return static_cast<Loan*>(self)->Release(); }

  static inline std::atomic<size_t> lent_bytes_ = 0;

  const std::vector<BlockRef> blocks_;
  const size_t bytes_;
  int64_t handed_out_ = 0;
  std::atomic<int64_t> references_ = kHeldByLender;
};

}  // namespace dataops

#endif  // CC_KERNELS_STRINGS_LOAN_H_
