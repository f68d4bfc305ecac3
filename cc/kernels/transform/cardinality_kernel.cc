// The kernel of `cardinality`: the number of elements that a dataset declares, or that iterating it
// finds.
#include "cc/core/transform/cardinality.h"
#include "cc/kernels/common/dataset_support.h"
#include "cc/kernels/transform/declared_count.h"
#include "tensorflow/core/framework/function_handle_cache.h"
#include "tensorflow/core/framework/resource_mgr.h"

namespace dataops {
namespace {

// Counts up to `most` elements.
absl::Status CountByIterating(tf::OpKernelContext* ctx, const DatasetBase* dataset, int64_t most,
                              int64_t* count) {
  tf::FunctionHandleCache functions(ctx->function_library());
  tf::ResourceMgr resources;
  tf::CancellationManager never_cancelled;
  tf::CancellationManager cancellation(ctx->cancellation_manager() ? ctx->cancellation_manager()
                                                                   : &never_cancelled);
  IteratorContext::Params params(ctx);
  params.function_handle_cache = &functions;
  params.resource_mgr = &resources;
  params.cancellation_manager = &cancellation;
  IteratorContext context(std::move(params));
  std::unique_ptr<IteratorBase> iterator;
  TF_RETURN_IF_ERROR(dataset->MakeIterator(&context, nullptr, "Iterator", &iterator));
  std::vector<Tensor> element;
  const Cancelled cancelled = CancelledBy(&context);
  for (*count = 0; !cancelled(); ++*count) {
    if (*count == most) return absl::OkStatus();
    bool end = false;
    element.clear();
    TF_RETURN_IF_ERROR(iterator->GetNext(&context, &element, &end));
    if (end) return absl::OkStatus();
  }
  return absl::CancelledError(absl::StrCat("counting was cancelled after ", *count, " elements"));
}

absl::Status CountExactly(tf::OpKernelContext* ctx, const DatasetBase* dataset, int64_t* count) {
  const auto has_elements = [ctx](const DatasetBase* input) {
    int64_t found = 0;
    return CountByIterating(ctx, input, 1, &found).ok() && found == 1;
  };
  if (*count != cardinality::kUnknown && IsCountCertain(ctx, dataset, has_elements)) {
    return absl::OkStatus();
  }
  return CountByIterating(ctx, dataset, INT64_MAX, count);
}

class CardinalityKernel : public tf::AsyncOpKernel {
 public:
  explicit CardinalityKernel(tf::OpKernelConstruction* ctx) : AsyncOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("exact", &exact_));
  }

  void ComputeAsync(tf::OpKernelContext* ctx, DoneCallback done) override {
    DatasetBase* dataset = nullptr;
    OP_REQUIRES_OK_ASYNC(ctx, tf::data::GetDatasetFromVariantTensor(ctx->input(0), &dataset), done);
    Tensor* output = nullptr;
    OP_REQUIRES_OK_ASYNC(ctx, ctx->allocate_output(0, {}, &output), done);
    int64_t* count = output->scalar<int64_t>().data();
    *count = DeclaredCount(ctx, dataset);
    if (!exact_) return done();
    // The dataset's functions need the executor's threads, so counting must not hold one.
    ctx->env()->SchedClosure([ctx, dataset, count, done = std::move(done)] {
      const absl::Status status = CountExactly(ctx, dataset, count);
      if (!status.ok()) ctx->SetStatus(status);
      done();
    });
  }

 private:
  bool exact_ = false;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>DatasetCardinality").Device(tf::DEVICE_CPU),
                        CardinalityKernel);

}  // namespace
}  // namespace dataops
