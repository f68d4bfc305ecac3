// Puts a step that `optimize` does not know on other inputs. Any dataset can write itself as a
// graph, so its node is run again with the new inputs fed in. TensorFlow's own rewrites copy
// datasets in the same way.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cc/kernels/common/dataset_support.h"
#include "tensorflow/core/common_runtime/graph_constructor.h"
#include "tensorflow/core/common_runtime/graph_runner.h"
#include "tensorflow/core/common_runtime/process_function_library_runtime.h"
#include "tensorflow/core/data/dataset_utils.h"
#include "tensorflow/core/graph/graph_def_builder.h"

namespace dataops {
namespace {

class ReplaceInputsKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    std::vector<Tensor> made;
    OP_REQUIRES_OK(ctx, Replace(ctx, &made));
    ctx->set_output(0, made.front());
  }

 private:
  using Feeds = tf::GraphRunner::NamedTensorList;

  static absl::Status Replace(tf::OpKernelContext* ctx, std::vector<Tensor>* made) {
    DatasetBase* dataset = nullptr;
    TF_RETURN_IF_ERROR(tf::data::GetDatasetFromVariantTensor(ctx->input(0), &dataset));
    Feeds feeds;  // Large tensors go here, and not into the graph.
    SerializationContext::Params params(ctx);
    params.input_list = &feeds;
    params.external_state_policy = tf::data::ExternalStatePolicy::POLICY_IGNORE;
    params.is_graph_rewrite = true;
    SerializationContext serialization(params);
    tf::GraphDefBuilder builder;
    tf::Node* last = nullptr;
    TF_RETURN_IF_ERROR(DatasetBase::DatasetGraphDefBuilder(&builder).AddInputDataset(
        &serialization, dataset, &last));
    TF_RETURN_IF_ERROR(FeedNewInputs(ctx, *dataset, last, &feeds));
    tf::GraphDef definition;
    TF_RETURN_IF_ERROR(builder.ToGraphDef(&definition));

    std::unique_ptr<tf::FunctionLibraryDefinition> functions;
    std::unique_ptr<tf::ProcessFunctionLibraryRuntime> process;
    tf::FunctionLibraryRuntime* runtime = nullptr;
    if (ctx->function_library() == nullptr) return InvalidArgument("there is no function library");
    TF_RETURN_IF_ERROR(ctx->function_library()->Clone(&functions, &process, &runtime, true));
    TF_RETURN_IF_ERROR(tf::data::AddToFunctionLibrary(functions.get(), definition.library()));
    tf::Graph graph(tf::OpRegistry::Global());
    TF_RETURN_IF_ERROR(tf::ImportGraphDef({}, definition, &graph, nullptr));
    return tf::GraphRunner(runtime->device()).Run(&graph, runtime, feeds, {last->name()}, made);
  }

  // A node's first variant inputs are its input datasets. Those that its functions capture follow.
  static absl::Status FeedNewInputs(tf::OpKernelContext* ctx, const DatasetBase& dataset,
                                    const tf::Node* node, Feeds* feeds) {
    // A dataset may put further nodes behind its own.
    while (node->type_string() != dataset.type_string()) {
      if (node->num_inputs() == 0) return InvalidArgument("the dataset has no graph");
      TF_RETURN_IF_ERROR(node->input_node(0, &node));
    }
    std::vector<const tf::Node*> sources;
    for (int edge = 0; edge < node->num_inputs(); ++edge) {
      if (node->input_type(edge) != tf::DT_VARIANT) continue;
      TF_RETURN_IF_ERROR(node->input_node(edge, &sources.emplace_back()));
    }
    std::vector<const DatasetBase*> inputs;
    const bool lists_inputs = dataset.InputDatasets(&inputs).ok();
    for (int i = 0, count = ctx->num_inputs() / 2; i < count; ++i) {
      DatasetBase* old_input = nullptr;
      TF_RETURN_IF_ERROR(tf::data::GetDatasetFromVariantTensor(ctx->input(1 + i), &old_input));
      if (!lists_inputs && sources.size() == 1) inputs = {old_input};
      const size_t place = std::find(inputs.begin(), inputs.end(), old_input) - inputs.begin();
      if (place >= std::min(inputs.size(), sources.size())) {
        return InvalidArgument("the dataset has other inputs");
      }
      inputs[place] = nullptr;  // It may be given twice.
      const std::string& name = sources[place]->name();
      // An input that cannot write itself as a graph is fed already.
      feeds->erase(std::remove_if(feeds->begin(), feeds->end(),
                                  [&](const auto& feed) { return feed.first == name; }),
                   feeds->end());
      feeds->emplace_back(name, ctx->input(1 + count + i));
    }
    return absl::OkStatus();
  }
};

REGISTER_KERNEL_BUILDER(Name("DataOps>ReplaceDatasetInputs").Device(tf::DEVICE_CPU),
                        ReplaceInputsKernel);

}  // namespace
}  // namespace dataops
