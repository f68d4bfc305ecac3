// The output and attributes that every dataset op declares, for the op definitions in this folder.
#ifndef CC_OPS_DATASET_TYPE_H_
#define CC_OPS_DATASET_TYPE_H_

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/full_type_util.h"

namespace dataops {

inline ::tensorflow::OpTypeConstructor DatasetOfOutputTypes() {
  return ::tensorflow::full_type::VariadicTensorContainer(::tensorflow::TFT_DATASET,
                                                          "output_types");
}

#define DATAOPS_DATASET_OUTPUT()                  \
  Output("handle: variant")                       \
      .Attr("output_types: list(type) >= 1")      \
      .Attr("output_shapes: list(shape) >= 1")    \
      .Attr("metadata: string = ''")              \
      .SetTypeConstructor(DatasetOfOutputTypes()) \
      .SetShapeFn(::tensorflow::shape_inference::ScalarShape)

}  // namespace dataops

#endif  // CC_OPS_DATASET_TYPE_H_
