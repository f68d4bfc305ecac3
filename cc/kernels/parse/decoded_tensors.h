// Gives the core's decoded images and arrays to TensorFlow, for `load` and for DecodeFeatures.
#ifndef CC_KERNELS_PARSE_DECODED_TENSORS_H_
#define CC_KERNELS_PARSE_DECODED_TENSORS_H_

#include <vector>

#include "cc/core/decode/decode_plan.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/framework/node_def_util.h"

namespace dataops {

// From the attribute `decoded`. The plan is null if that is empty or missing.
absl::Status ReadDecodePlan(tf::AttrSlice attrs, std::shared_ptr<const decode::DecodePlan>* plan);

inline tf::DataType TensorTypeOf(decode::DType dtype) {
  return static_cast<tf::DataType>(InfoOf(dtype).tensorflow_number);
}

// Shares the array's block. Throws std::bad_alloc.
Tensor ToTensor(decode::Array array);

}  // namespace dataops

#endif  // CC_KERNELS_PARSE_DECODED_TENSORS_H_
