// Fills the strings of new tensors for the parser and the readers. It writes the C representation
// of a tstring, which must be new and therefore all zeros. The methods of tstring would examine the
// old value, call memcpy for a few bytes, and ignore a failed malloc.
#ifndef CC_KERNELS_STRINGS_TSTRING_STORE_H_
#define CC_KERNELS_STRINGS_TSTRING_STORE_H_

#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "cc/kernels/common/support.h"
#include "cc/kernels/strings/block_pin.h"
#include "tensorflow/core/platform/ctstring.h"

namespace dataops {

static_assert(sizeof(tstring) == sizeof(TF_TString));

inline bool FitsInline(std::string_view value) { return value.size() <= TF_TString_SmallCapacity; }

inline void StoreInline(std::string_view value, tstring* out) {
  TF_TString_Small& small = reinterpret_cast<TF_TString*>(out)->u.smll;
  const char* const from = value.data();
  const size_t size = value.size();
  small.size = static_cast<uint8_t>(TF_TString_ToInternalSizeT(size, TF_TSTR_SMALL));
  // Overlapping copies of a fixed size, since no byte beyond the value may be read.
  if (size >= 8) {
    std::memcpy(small.str, from, 8);
    if (size > 16) std::memcpy(small.str + 8, from + 8, 8);
    std::memcpy(small.str + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(small.str, from, 4);
    std::memcpy(small.str + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    small.str[0] = from[0];
    small.str[size / 2] = from[size / 2];
    small.str[size - 1] = from[size - 1];
  }
}

__attribute__((noinline)) inline void StoreOnHeap(std::string_view value, tstring* out) {
  const size_t capacity = TF_align16(value.size() + 1) - 1;
  char* const bytes = static_cast<char*>(std::malloc(capacity + 1));
  if (bytes == nullptr) throw std::bad_alloc();
  std::memcpy(bytes, value.data(), value.size());
  bytes[value.size()] = '\0';
  reinterpret_cast<TF_TString*>(out)->u.large = {
      TF_TString_ToInternalSizeT(value.size(), TF_TSTR_LARGE), capacity, bytes};
}

// Throws std::bad_alloc.
inline void StoreCopy(std::string_view value, tstring* out) {
  FitsInline(value) ? StoreInline(value, out) : StoreOnHeap(value, out);
}

// Stores `value`, a part of `record`, with no copy if the record is pinned and a NUL follows the
// value, as it does the record's last. A value of less than half the record is copied anyway, or it
// would keep the rest alive.
inline void ShareOrCopy(const tstring& record, std::string_view value, tstring* out) {
  TStringOwnerCApi* const owner = BlockPin::Of(record);
  if (owner == nullptr || value.size() < record.size() / 2 || value.data()[value.size()] != '\0') {
    return StoreOnHeap(value, out);
  }
  TF_TString_AssignViewWithOwner(reinterpret_cast<TF_TString*>(out), value.data(), value.size(),
                                 owner);
}

}  // namespace dataops

#endif  // CC_KERNELS_STRINGS_TSTRING_STORE_H_
