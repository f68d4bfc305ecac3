// Packs the rows of columns into one string each, for the op PackRows and for GroupCursor. The ops
// that unpack them are in packed_rows.cc too. Checkpoints hold such strings.
//
// The columns follow one another. A row of a ragged column starts with its length, and so does each
// string, in 8 bytes. The int32 7 and the list ["ab"] are packed as 7, 1, 2, "ab", in 22 bytes.
#ifndef CC_KERNELS_GROUPS_PACKED_ROWS_H_
#define CC_KERNELS_GROUPS_PACKED_ROWS_H_

#include <vector>

#include "cc/kernels/common/support.h"

namespace dataops {

// `tensors` are the columns, with two for each that is `ragged`.
absl::Status PackRows(absl::Span<const Tensor> tensors, const std::vector<bool>& ragged,
                      int64_t rows, Tensor* records);

}  // namespace dataops

#endif  // CC_KERNELS_GROUPS_PACKED_ROWS_H_
