// The absolute values of a spectrum, which TensorFlow finds by a call of the C library for each.
#include "cc/core/fusion/loops.h"
#include "cc/kernels/common/support.h"

namespace dataops {
namespace {

class ComplexAbsKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    const Tensor& numbers = ctx->input(0);
    Tensor* magnitudes = nullptr;
    OP_REQUIRES_OK(ctx, ctx->allocate_output(0, numbers.shape(), &magnitudes));
    fusion::Magnitudes(static_cast<const float*>(numbers.data()), numbers.NumElements(),
                       static_cast<float*>(magnitudes->data()));
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>ComplexAbs").Device(tf::DEVICE_CPU), ComplexAbsKernel);

}  // namespace
}  // namespace dataops
