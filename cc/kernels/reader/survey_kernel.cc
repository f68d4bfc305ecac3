// Looks up and builds indexes for any path that TensorFlow can open.
#include <algorithm>

#include "cc/kernels/common/file_system.h"
#include "cc/kernels/common/op_inputs.h"

namespace dataops {
namespace {

class SurveyKernel : public tf::OpKernel {
 public:
  explicit SurveyKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("depth", &depth_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("strict", &strict_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("may_build", &may_build_));
    OP_REQUIRES(ctx, depth_ <= static_cast<int>(SurveyDepth::kCheck),
                InvalidArgument("unknown depth ", depth_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    std::vector<std::string> paths;
    IndexOptions options;
    options.may_build = may_build_;
    OP_REQUIRES_OK(ctx, ReadFilenames(ctx, &paths));
    OP_REQUIRES_OK(ctx, ReadIndexOptions(ctx, &options));
    std::vector<FileSummary::Row> rows;
    const Status status = CatchOutOfMemory([&] {
      return IndexStore(KernelFileSystem(), options)
          .Survey(paths, static_cast<SurveyDepth>(depth_), strict_, CancelledBy(ctx), &rows);
    });
    OP_REQUIRES_OK(ctx, ToTf(status));
    Tensor* manifest = nullptr;
    const int64_t files = rows.size(), width = std::tuple_size_v<FileSummary::Row>;
    OP_REQUIRES_OK(ctx, ctx->allocate_output(0, {files, width}, &manifest));
    int64_t* out = manifest->flat<int64_t>().data();
    for (const FileSummary::Row& row : rows) out = std::copy(row.begin(), row.end(), out);
  }

 private:
  int depth_ = 0;
  bool strict_ = false;
  bool may_build_ = true;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>SurveyFiles").Device(tf::DEVICE_CPU), SurveyKernel);

}  // namespace

}  // namespace dataops
