#include "cc/kernels/common/dataset_support.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace dataops {
namespace {

constexpr char kStateKey[] = "dataops_state";
constexpr uint64_t kStateVersion = 1;

// Only the iterator downstream knows how it shards, and the pointer to it is private. An explicit
// instantiation may name a private member.
const IteratorBase* ParentOf(const IteratorBase& iterator);
template <const IteratorBase* IteratorBase::* kParent>
struct ParentAccess {
  friend const IteratorBase* ParentOf(const IteratorBase& iterator) { return iterator.*kParent; }
};
template struct ParentAccess<&IteratorBase::parent_>;

}  // namespace

PluginDataset::PluginDataset(tf::OpKernelContext* ctx, tf::DataTypeVector dtypes,
                             std::vector<tf::PartialTensorShape> shapes, const char* op_name)
    : DatasetBase(tf::data::DatasetContext(
          {op_name ? op_name : ctx->op_kernel().type_string(), ctx->op_kernel().name()})),
      dtypes_(std::move(dtypes)),
      shapes_(std::move(shapes)) {
  const tf::OpKernel& kernel = ctx->op_kernel();
  const tf::OpDef* op = nullptr;
  OP_REQUIRES_OK(ctx, tf::OpRegistry::Global()->LookUpOpDef(type_string(), &op));
  for (const auto& input : op->input_arg()) {
    int begin = 0, end = 0;
    OP_REQUIRES_OK(ctx, kernel.InputRange(input.name(), &begin, &end));
    Argument& argument = arguments_.emplace_back();
    argument.name = input.name();
    argument.is_list = !input.number_attr().empty() || !input.type_list_attr().empty();
    for (int i = begin; i < end; ++i) {
      argument.tensors.push_back(ctx->input(i));
      if (ctx->input(i).dtype() != tf::DT_VARIANT) continue;
      DatasetBase* dataset = nullptr;
      OP_REQUIRES_OK(ctx, tf::data::GetDatasetFromVariantTensor(ctx->input(i), &dataset));
      input_datasets_.push_back(dataset);
    }
  }
  for (const auto& attribute : op->attr()) {
    // The graph builder adds these three by itself.
    const std::string& name = attribute.name();
    if (name == "output_types" || name == "output_shapes" || name == "metadata") continue;
    const auto value = kernel.def().attr().find(name);
    if (value != kernel.def().attr().end()) attributes_.emplace_back(name, value->second);
  }
}

void PluginDataset::ReplaceInStoredGraphs(const std::string& name, Tensor placeholder) {
  for (Argument& argument : arguments_) {
    if (argument.name == name) argument.placeholders = {placeholder};
  }
}

absl::Status PluginDataset::InputDatasets(std::vector<const DatasetBase*>* inputs) const {
  inputs->insert(inputs->end(), input_datasets_.begin(), input_datasets_.end());
  return absl::OkStatus();
}

absl::Status PluginDataset::CheckExternalState() const {
  for (const DatasetBase* input : input_datasets_) TF_RETURN_IF_ERROR(input->CheckExternalState());
  return absl::OkStatus();
}

absl::Status PluginDataset::MakeSplitProviders(
    std::vector<std::unique_ptr<tf::data::SplitProvider>>* providers) const {
  if (input_datasets_.empty()) return DatasetBase::MakeSplitProviders(providers);
  for (const DatasetBase* input : input_datasets_) {
    std::vector<std::unique_ptr<tf::data::SplitProvider>> of_input;
    TF_RETURN_IF_ERROR(input->MakeSplitProviders(&of_input));
    for (auto& provider : of_input) providers->push_back(std::move(provider));
  }
  return absl::OkStatus();
}

absl::Status PluginDataset::AsGraphDefInternal(SerializationContext* ctx,
                                               DatasetGraphDefBuilder* builder,
                                               tf::Node** node) const {
  std::vector<std::vector<tf::Node*>> nodes(arguments_.size());
  std::vector<std::pair<size_t, tf::Node*>> single_inputs;
  std::vector<std::pair<size_t, absl::Span<tf::Node* const>>> list_inputs;
  auto dataset = input_datasets_.begin();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const bool replaced = !arguments_[i].placeholders.empty() && !ctx->is_graph_rewrite();
    for (const Tensor& tensor : replaced ? arguments_[i].placeholders : arguments_[i].tensors) {
      tf::Node** input = &nodes[i].emplace_back();
      TF_RETURN_IF_ERROR(tensor.dtype() == tf::DT_VARIANT
                             ? builder->AddInputDataset(ctx, *dataset++, input)
                             : builder->AddTensor(tensor, input));
    }
    if (arguments_[i].is_list) {
      list_inputs.emplace_back(i, nodes[i]);
    } else {
      single_inputs.emplace_back(i, nodes[i].front());
    }
  }
  return builder->AddDataset(this, single_inputs, list_inputs,
                             {attributes_.begin(), attributes_.end()}, node);
}

absl::Status WriteState(IteratorStateWriter* writer, const std::string& prefix,
                        const FieldWriter& fields) {
  std::string state;
  Append(&state, kStateVersion);
  state += fields.bytes();
  return writer->WriteScalar(prefix, kStateKey, tstring(state));
}

absl::Status ReadState(IteratorStateReader* reader, const std::string& prefix,
                       std::string* fields) {
  // ReadScalar would abort on a tensor of another type or shape.
  Tensor state;
  if (!reader->Contains(prefix, kStateKey)) return MalformedCheckpoint(prefix);
  TF_RETURN_IF_ERROR(reader->ReadTensor(prefix, kStateKey, &state));
  if (state.dtype() != tf::DT_STRING || state.dims() != 0) return MalformedCheckpoint(prefix);
  const std::string_view bytes = state.scalar<tstring>()();
  FieldReader header(bytes);
  const uint64_t version = header.Number();
  if (!header.ok()) return MalformedCheckpoint(prefix);
  if (version != kStateVersion) {
    return ToTf(Error(Code::kFailedPrecondition, "the checkpoint has format version ", version,
                      ", and this release of tensorflow_dataops reads version ", kStateVersion));
  }
  *fields = bytes.substr(sizeof version);
  return absl::OkStatus();
}

absl::Status MalformedCheckpoint(const std::string& prefix) {
  return ToTf(Error(Code::kFailedPrecondition, "the checkpoint holds no valid state for ", prefix,
                    ": it is damaged, or was saved from another pipeline"));
}

bool IsShardedDownstream(const IteratorBase& iterator) {
  const std::vector<absl::string_view> steps = absl::StrSplit(iterator.prefix(), "::");
  int64_t shards = std::count(steps.begin(), steps.end(), "Shard");
  for (const IteratorBase* step = &iterator; shards > 0 && step != nullptr;
       step = ParentOf(*step)) {
    const auto* known = dynamic_cast<const tf::data::DatasetBaseIterator*>(step);
    shards -= known && absl::StartsWith(known->dataset()->DebugString(), "ShardDatasetOp(1, 0)");
  }
  return shards > 0;
}

}  // namespace dataops
