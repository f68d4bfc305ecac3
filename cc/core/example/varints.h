// Packed varints. No function reads outside `bytes` or writes outside `values[0, count)`.
#ifndef CC_CORE_EXAMPLE_VARINTS_H_
#define CC_CORE_EXAMPLE_VARINTS_H_

#include <cstddef>
#include <cstdint>

#include "cc/core/example/wire.h"

namespace dataops::example {

// The number of varints that end in `bytes`.
size_t CountVarints(Cursor bytes);

// Returns whether `bytes` holds exactly `count` varints of at most ten bytes each.
bool DecodeVarints(Cursor bytes, int64_t* values, size_t count);

// The same without vector instructions.
bool DecodeVarintsPortably(Cursor bytes, int64_t* values, size_t count);

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_VARINTS_H_
