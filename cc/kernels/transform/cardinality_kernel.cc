// The number of elements in a dataset: what it declares, or what a walk over it finds.
#include <unordered_set>

#include "cc/core/transform/cardinality.h"
#include "cc/kernels/common/dataset_support.h"
#include "tensorflow/core/framework/function_handle_cache.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/graph/graph_def_builder.h"

namespace dataops {
namespace {

// The argument of a stock `repeat`, which only its graph node reveals. Zero if that fails.
int64_t RepeatCount(tf::OpKernelContext* ctx, const DatasetBase* repeat) {
  std::vector<std::pair<std::string, Tensor>> left_out;  // Spares a copy of the data upstream.
  SerializationContext::Params params(ctx);
  params.input_list = &left_out;
  params.is_graph_rewrite = true;
  params.external_state_policy = tf::data::ExternalStatePolicy::POLICY_IGNORE;
  SerializationContext serialization(params);
  tf::GraphDefBuilder graph;
  DatasetBase::DatasetGraphDefBuilder builder(&graph);
  tf::Node* node = nullptr;
  const tf::Node* argument = nullptr;
  Tensor count;
  const bool found = builder.AddInputDataset(&serialization, repeat, &node).ok() &&
                     node != nullptr && node->input_node(1, &argument).ok() &&
                     tf::GetNodeAttr(argument->attrs(), "value", &count).ok() &&
                     count.dtype() == tf::DT_INT64 && count.dims() == 0;
  return found ? count.scalar<int64_t>()() : 0;
}

// Stock `repeat` multiplies without a check, and the product can wrap to a plausible count.
bool RepeatOverflowsUpstream(tf::OpKernelContext* ctx, const DatasetBase* dataset) {
  std::vector<const DatasetBase*> pending = {dataset};
  std::unordered_set<const DatasetBase*> seen;
  while (!pending.empty()) {
    const DatasetBase* current = pending.back();
    pending.pop_back();
    std::vector<const DatasetBase*> inputs;
    if (!seen.insert(current).second || !current->InputDatasets(&inputs).ok()) continue;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
    if (current->type_string() != "RepeatDataset" || inputs.size() != 1) continue;
    const int64_t once = inputs.front()->Cardinality({});
    const int64_t count = once > 1 ? RepeatCount(ctx, current) : 0;
    if (count > 0 && cardinality::Times(once, count) == cardinality::kUnknown) return true;
  }
  return false;
}

int64_t DeclaredCount(tf::OpKernelContext* ctx, const DatasetBase* dataset) {
  const int64_t count = cardinality::Checked(dataset->Cardinality({}));
  const bool trusted = count != cardinality::kUnknown && !RepeatOverflowsUpstream(ctx, dataset);
  return trusted ? count : cardinality::kUnknown;
}

absl::Status Walk(tf::OpKernelContext* ctx, const DatasetBase* dataset, int64_t* count) {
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
  for (*count = 0; !IsCancelled(&context); ++*count) {
    bool end = false;
    element.clear();
    TF_RETURN_IF_ERROR(iterator->GetNext(&context, &element, &end));
    if (end) return absl::OkStatus();
  }
  return absl::CancelledError(absl::StrCat("counting was cancelled after ", *count, " elements"));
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
    if (!exact_ || *count != cardinality::kUnknown) return done();
    // The dataset's functions need the executor's threads, so the walk must not hold one.
    ctx->env()->SchedClosure([ctx, dataset, count, done = std::move(done)] {
      const absl::Status status = Walk(ctx, dataset, count);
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
