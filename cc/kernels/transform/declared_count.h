// Tells the cardinality kernel whether the number of elements that a dataset declares is reliable,
// or whether it must iterate to count them.
#ifndef CC_KERNELS_TRANSFORM_DECLARED_COUNT_H_
#define CC_KERNELS_TRANSFORM_DECLARED_COUNT_H_

#include <functional>

#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// What `dataset` declares, or unknown if that has overflowed.
int64_t DeclaredCount(tf::OpKernelContext* ctx, const DatasetBase* dataset);

// Whether every step that the declared count rests on is known to count correctly. `has_elements`
// runs a dataset up to its first element.
bool IsCountCertain(tf::OpKernelContext* ctx, const DatasetBase* dataset,
                    const std::function<bool(const DatasetBase*)>& has_elements);

}  // namespace dataops

#endif  // CC_KERNELS_TRANSFORM_DECLARED_COUNT_H_
