// The base class of the datasets that TensorFlow must recognise as a batch: the reader's fused
// batch, and the marker behind `load`.
#ifndef CC_KERNELS_COMMON_BATCHING_DATASET_H_
#define CC_KERNELS_COMMON_BATCHING_DATASET_H_

#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// Behind a batch, TensorFlow adds a prefetch thread. These datasets read ahead by themselves, so
// that would cost up to half the speed. In a graph they are therefore followed by a node that is
// named like a prefetch and does nothing.
class BatchingDataset : public PluginDataset {
 public:
  // It is serialised as `op`, even if an op of an earlier release made it.
  BatchingDataset(tf::OpKernelContext* ctx, const char* op, tf::DataTypeVector dtypes,
                  std::vector<tf::PartialTensorShape> shapes)
      : PluginDataset(ctx, std::move(dtypes), std::move(shapes), op) {}

 private:
  absl::Status AsGraphDefInternal(SerializationContext* ctx, DatasetGraphDefBuilder* builder,
                                  tf::Node** node) const final;
};

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_BATCHING_DATASET_H_
