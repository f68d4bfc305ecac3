// Reads and checks the inputs that several ops have in common. Kernels call these in MakeDataset.
#ifndef CC_KERNELS_COMMON_OP_INPUTS_H_
#define CC_KERNELS_COMMON_OP_INPUTS_H_

#include <memory>
#include <string>
#include <vector>

#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"
#include "cc/kernels/common/support.h"

namespace dataops {

// These read the op's inputs of the same names. A tensor of any other rank is an error.
template <typename T>
absl::Status ReadScalar(tf::OpKernelContext* ctx, const char* name, T* value) {
  const Tensor* tensor = nullptr;
  TF_RETURN_IF_ERROR(ctx->input(name, &tensor));
  if (tensor->dims() != 0) return InvalidArgument(name, " must be a scalar");
  *value = tensor->scalar<T>()();
  return absl::OkStatus();
}
absl::Status ReadPositive(tf::OpKernelContext* ctx, const char* name, int64_t* value);
absl::Status ReadFilenames(tf::OpKernelContext* ctx, std::vector<std::string>* paths);
absl::Status ReadManifest(tf::OpKernelContext* ctx, std::vector<std::string> paths,
                          std::shared_ptr<const Manifest>* manifest);
// From index_dir and max_record_bytes.
absl::Status ReadIndexOptions(tf::OpKernelContext* ctx, IndexOptions* options);
// From max_corruptions, which is -1 to raise.
absl::Status ReadDamagePolicy(tf::OpKernelContext* ctx, DamagePolicy* policy);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_OP_INPUTS_H_
