// Packed varints. No function reads outside `bytes` or writes outside `values[0, count)`.
#ifndef CC_CORE_EXAMPLE_VARINTS_H_
#define CC_CORE_EXAMPLE_VARINTS_H_

#include <cstddef>
#include <cstdint>

#include "cc/core/example/wire.h"

namespace dataops::example {

inline constexpr uint64_t kVarintMarks = 0x8080808080808080;  // Set where another byte follows.

// The value of the varint that `word` begins with, or of its first eight bytes. `ends` is
// `~word & kVarintMarks`.
inline uint64_t JoinVarint(uint64_t word, uint64_t ends) {
  uint64_t bits = word & (ends ^ (ends - 1)) & ~kVarintMarks;
  bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
  bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
  return (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
}

// The number of varints that end in `bytes`.
size_t CountVarints(Cursor bytes);

// Returns whether `bytes` holds exactly `count` varints of at most ten bytes each.
bool DecodeVarints(Cursor bytes, int64_t* values, size_t count);

// The same without vector instructions.
bool DecodeVarintsPortably(Cursor bytes, int64_t* values, size_t count);

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_VARINTS_H_
