// Keeps blocks in memory for as long as string tensors view their bytes. RecordPinner and
// ScalarPacker create pins; TensorFlow counts the references as it copies and frees the strings.
#ifndef CC_KERNELS_STRINGS_BLOCK_PIN_H_
#define CC_KERNELS_STRINGS_BLOCK_PIN_H_

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/ctstring.h"

namespace dataops {

// tstring::owner would take an atomic increment for each view. Here the creator starts with a huge
// number of references, gives one to each view, and releases the rest in one step. If it started
// with 1,000 and made 3 views, it would release 997, and the last of the views would free the pin.
class BlockPin : TStringOwnerCApi {
 public:
  struct ReleaseUnused {
    void operator()(BlockPin* pin) const { pin->Release(kInitialReferences - pin->given_); }
  };
  using Handle = std::unique_ptr<BlockPin, ReleaseUnused>;  // The creator's.

  // Whether `bytes` more would keep all pins of the process within `limit`.
  static bool Fits(size_t bytes, size_t limit) { return pinned_bytes_ + bytes <= limit; }

  // `bytes` is what `blocks` hold.
  static Handle Create(std::vector<BlockRef> blocks, size_t bytes) {
    return Handle(new BlockPin(std::move(blocks), bytes));
  }

  // These two are for the creator's thread. `out` must be new, and `bytes` lie in the blocks. A NUL
  // must follow them by the time that TensorFlow sees `out`.
  void StoreView(std::string_view bytes, tstring* out) {
    reinterpret_cast<TF_TString*>(out)->u.view = {
        TF_TString_ToInternalSizeT(bytes.size(), TF_TSTR_VIEW), bytes.data(), NewReference()};
  }
  BlockPin* NewReference() {
    ++given_;
    return this;
  }

  // The pin that `text` holds, or null.
  static TStringOwnerCApi* Of(const tstring& text) {
    if (text.type() != tstring::VIEW) return nullptr;
    TStringOwnerCApi* const owner = reinterpret_cast<const TF_TString&>(text).u.view.owner_ref;
    return owner != nullptr && owner->ref == &Ref ? owner : nullptr;
  }

  // Drops references, on any thread. Returns whether that freed the pin.
  bool Release(int64_t count = 1) {
    if (references_.fetch_sub(count, std::memory_order_acq_rel) != count) return false;
    pinned_bytes_ -= bytes_;
    delete this;
    return true;
  }

 private:
  static constexpr int64_t kInitialReferences = int64_t{1} << 62;

  BlockPin(std::vector<BlockRef> blocks, size_t bytes)
      : TStringOwnerCApi{&Ref, &Unref, this}, blocks_(std::move(blocks)), bytes_(bytes) {
    pinned_bytes_ += bytes_;
  }

  static void Ref(TStringOwnerCApi* self) {
    static_cast<BlockPin*>(self)->references_.fetch_add(1, std::memory_order_relaxed);
  }
  static bool Unref(TStringOwnerCApi* self) { return static_cast<BlockPin*>(self)->Release(); }

  static inline std::atomic<size_t> pinned_bytes_ = 0;

  const std::vector<BlockRef> blocks_;
  const size_t bytes_;
  int64_t given_ = 0;  // References that the creator has given out.
  std::atomic<int64_t> references_ = kInitialReferences;
};

}  // namespace dataops

#endif  // CC_KERNELS_STRINGS_BLOCK_PIN_H_
