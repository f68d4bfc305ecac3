// The op behind `parse_example` for ImageFeature and ArrayFeature.
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/decode/batch_decoder.h"
#include "cc/kernels/parse/decoded_tensors.h"

namespace dataops {
namespace {

class DecodeFeaturesKernel : public tf::OpKernel {
 public:
  explicit DecodeFeaturesKernel(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, ReadDecodePlan(context->def(), &plan_));
    OP_REQUIRES(context, plan_ != nullptr && !plan_->is_random(),
                InvalidArgument("`decoded` must describe features, and none that is random"));
    tf::DataTypeVector dtypes;
    for (const auto& output : plan_->Outputs(-1)) dtypes.push_back(TensorTypeOf(output.dtype));
    OP_REQUIRES(context, dtypes == output_types(),
                InvalidArgument("output_types must be ", tf::DataTypeVectorString(dtypes)));
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, WithoutBadAlloc([&] { return Decode(context); }));
  }

 private:
  absl::Status Decode(tf::OpKernelContext* context) const {
    const Tensor &serialized = context->input(0), &names = context->input(1);
    const int64_t rows = serialized.NumElements();
    if (serialized.dims() != 1 || (names.NumElements() > 0 && names.NumElements() != rows)) {
      return InvalidArgument(
          "expected a vector of records, with a name for each or for none, found the shapes ",
          serialized.shape().DebugString(), " and ", names.shape().DebugString());
    }
    const auto describe = [&](size_t row) {
      if (names.NumElements() == 0) return Concat("row ", row);
      return Concat("row ", row, " (", static_cast<const tstring*>(names.data())[row], ")");
    };
    const tstring* const records = static_cast<const tstring*>(serialized.data());
    std::vector<decode::Array> arrays;
    std::vector<Mismatch> mismatches;
    TF_RETURN_IF_ERROR(ToTf(decode::DecodeBatch(*plan_, {records, records + rows}, describe,
                                                CancelledBy(context), &arrays, &mismatches)));
    if (!mismatches.empty()) {
      Count(Stat::kMismatchedRecords);
      return InvalidArgument(describe(mismatches[0].row), ": ", mismatches[0].problem);
    }
    for (int i = 0; i < num_outputs(); ++i) context->set_output(i, ToTensor(std::move(arrays[i])));
    return absl::OkStatus();
  }

  std::shared_ptr<const decode::DecodePlan> plan_;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>DecodeFeatures").Device(tf::DEVICE_CPU),
                        DecodeFeaturesKernel);

}  // namespace
}  // namespace dataops
