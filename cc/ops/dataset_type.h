// The full type of a dataset op's handle.
#ifndef CC_OPS_DATASET_TYPE_H_
#define CC_OPS_DATASET_TYPE_H_

#include "tensorflow/core/framework/full_type_util.h"

namespace dataops {

inline ::tensorflow::OpTypeConstructor DatasetOfOutputTypes() {
  return ::tensorflow::full_type::VariadicTensorContainer(::tensorflow::TFT_DATASET,
                                                          "output_types");
}

}  // namespace dataops

#endif  // CC_OPS_DATASET_TYPE_H_
