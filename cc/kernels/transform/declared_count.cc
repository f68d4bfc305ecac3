#include "cc/kernels/transform/declared_count.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/match.h"
#include "cc/core/transform/cardinality.h"
#include "tensorflow/core/graph/graph_def_builder.h"

namespace dataops {

namespace {

using Datasets = std::vector<const DatasetBase*>;

// Some arguments of a stock dataset show only in its graph node. False if there is none.
bool NodeSatisfies(tf::OpKernelContext* ctx, const DatasetBase* dataset,
                   const std::function<bool(const tf::Node&)>& condition) {
  std::vector<std::pair<std::string, Tensor>> left_out;  // Spares a copy of the data upstream.
  SerializationContext::Params params(ctx);
  params.input_list = &left_out;
  params.is_graph_rewrite = true;
  params.external_state_policy = tf::data::ExternalStatePolicy::POLICY_IGNORE;
  SerializationContext serialization(params);
  tf::GraphDefBuilder graph;
  DatasetBase::DatasetGraphDefBuilder builder(&graph);
  tf::Node* node = nullptr;
  return builder.AddInputDataset(&serialization, dataset, &node).ok() && node != nullptr &&
         condition(*node);
}

Datasets InputsOf(const DatasetBase* dataset) {
  Datasets inputs;
  return dataset->InputDatasets(&inputs).ok() ? inputs : Datasets();
}

bool IsEndless(const DatasetBase* dataset) {
  return dataset->Cardinality({}) == cardinality::kInfinite;
}

// Stock `repeat` multiplies without a check, and the product can wrap to a plausible count.
bool RepeatOverflows(tf::OpKernelContext* ctx, const DatasetBase* repeat, int64_t once) {
  return once > 1 && NodeSatisfies(ctx, repeat, [once](const tf::Node& node) {
           const tf::Node* argument = nullptr;
           Tensor count;
           return node.input_node(1, &argument).ok() &&
                  tf::GetNodeAttr(argument->attrs(), "value", &count).ok() &&
                  count.dtype() == tf::DT_INT64 && count.dims() == 0 &&
                  count.scalar<int64_t>()() > 0 &&
                  cardinality::Times(once, count.scalar<int64_t>()()) == cardinality::kUnknown;
         });
}

bool RepeatOverflowsUpstream(tf::OpKernelContext* ctx, const DatasetBase* dataset) {
  Datasets pending = {dataset};
  std::unordered_set<const DatasetBase*> seen;
  while (!pending.empty()) {
    const DatasetBase* current = pending.back();
    pending.pop_back();
    if (!seen.insert(current).second) continue;
    const Datasets inputs = InputsOf(current);
    pending.insert(pending.end(), inputs.begin(), inputs.end());
    if (current->type_string() == "RepeatDataset" && inputs.size() == 1 &&
        RepeatOverflows(ctx, current, inputs.front()->Cardinality({}))) {
      return true;
    }
  }
  return false;
}

// The stock steps whose finite counts are right if those of their inputs are. The others take the
// user's word, a static shape or a file's, or have not been checked.
bool HasReliableCount(const std::string& op) {
  constexpr absl::string_view kSteps[] = {"Batch",       "Concatenate",
                                          "Finalize",    "Map",
                                          "MapAndBatch", "MaxIntraOpParallelism",
                                          "Model",       "Options",
                                          "PaddedBatch", "ParallelBatch",
                                          "ParallelMap", "ParseExample",
                                          "Prefetch",    "PrivateThreadPool",
                                          "Range",       "Repeat",
                                          "Shard",       "Shuffle",
                                          "Skip",        "SparseTensorSlice",
                                          "Take",        "Tensor",
                                          "TensorSlice", "Zip"};
  const absl::string_view step = absl::string_view(op).substr(0, op.find("Dataset"));
  return std::find(std::begin(kSteps), std::end(kSteps), step) != std::end(kSteps);
}

class CountChecker {
 public:
  CountChecker(tf::OpKernelContext* ctx,
               const std::function<bool(const DatasetBase*)>& has_elements)
      : ctx_(ctx), has_elements_(has_elements) {}

  // An unknown count cannot be wrong.
  bool IsReliable(const DatasetBase* dataset) {
    if (dataset->Cardinality({}) == cardinality::kUnknown) return true;
    const auto known = results_.find(dataset);
    if (known != results_.end()) return known->second;
    const bool result = Check(dataset);
    return results_[dataset] = result;
  }

 private:
  bool Check(const DatasetBase* dataset) {
    const std::string& op = dataset->type_string();
    const Datasets inputs = InputsOf(dataset);
    const bool endless = IsEndless(dataset);
    // An endless repeat of nothing ends.
    if (endless && inputs.size() == 1 && absl::StrContains(op, "RepeatDataset")) {
      const int64_t once = inputs[0]->Cardinality({});
      return (once != cardinality::kUnknown && IsReliable(inputs[0])) || has_elements_(inputs[0]);
    }
    if (!std::all_of(inputs.begin(), inputs.end(),
                     [this](auto input) { return IsReliable(input); })) {
      return false;
    }
    if (dynamic_cast<const PluginDataset*>(dataset) != nullptr) return true;
    if (!endless) return HasReliableCount(op);
    // Iterating could not confirm an endless count, so only the known fault is looked for.
    return !absl::EndsWith(op, "DirectedInterleaveDataset") || MixIsEndless(dataset, inputs);
  }

  // Stock calls a mix endless if any input is. The first of `inputs` is the selector.
  bool MixIsEndless(const DatasetBase* mix, const Datasets& inputs) {
    if (inputs.empty() || !IsEndless(inputs.front())) return false;
    return std::all_of(inputs.begin(), inputs.end(), IsEndless) ||
           NodeSatisfies(ctx_, mix, [](const tf::Node& node) {
             bool stops = false;
             return !tf::TryGetNodeAttr(node.attrs(), "stop_on_empty_dataset", &stops) || !stops;
           });
  }

  tf::OpKernelContext* const ctx_;
  const std::function<bool(const DatasetBase*)>& has_elements_;
  std::unordered_map<const DatasetBase*, bool> results_;
};

}  // namespace

int64_t DeclaredCount(tf::OpKernelContext* ctx, const DatasetBase* dataset) {
  const int64_t count = cardinality::Checked(dataset->Cardinality({}));
  const bool trusted = count != cardinality::kUnknown && !RepeatOverflowsUpstream(ctx, dataset);
  return trusted ? count : cardinality::kUnknown;
}

bool IsCountCertain(tf::OpKernelContext* ctx, const DatasetBase* dataset,
                    const std::function<bool(const DatasetBase*)>& has_elements) {
  return CountChecker(ctx, has_elements).IsReliable(dataset);
}

}  // namespace dataops
