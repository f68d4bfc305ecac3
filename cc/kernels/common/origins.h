// Tells MapRows which file and record each row of a batch of `load` came from, for its errors.
//
// The origins travel in the buffers of the batch's tensors. A tensor of their own would change the
// elements between `load` and its map, and iterator checkpoints hold such elements. A batch that is
// restored from one has no origins.
#ifndef CC_KERNELS_COMMON_ORIGINS_H_
#define CC_KERNELS_COMMON_ORIGINS_H_

#include <functional>
#include <string>
#include <vector>

#include "cc/kernels/common/support.h"

namespace dataops {

// One string with what `describe_row` gives for each row. Throws std::bad_alloc.
Tensor PackOrigins(size_t rows, const std::function<std::string(size_t)>& describe_row);

// If `is_padded`, the last tensor of `batch` says which rows are valid, and only those are counted.
void AttachOrigins(Tensor packed, bool is_padded, std::vector<Tensor>* batch);

// `error` with the origin of `row`, if one of `tensors` has origins.
absl::Status WithOrigin(const absl::Status& error, absl::Span<const Tensor> tensors, int64_t row);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_ORIGINS_H_
