#include "cc/kernels/transform/mix_dataset.h"

#include <algorithm>

#include "cc/core/transform/cardinality.h"

namespace dataops {
namespace {

constexpr uint64_t kMaxFailedPicks = 1'000'000;

tf::PartialTensorShape CommonShape(const tf::PartialTensorShape& first,
                                   const tf::PartialTensorShape& second) {
  if (first.unknown_rank() || first.dims() != second.dims()) return tf::PartialTensorShape();
  std::vector<int64_t> sizes;
  for (int i = 0; i < first.dims(); ++i) {
    sizes.push_back(first.dim_size(i) == second.dim_size(i) ? first.dim_size(i) : -1);
  }
  tf::PartialTensorShape common;
  const bool valid = tf::PartialTensorShape::BuildPartialTensorShape(sizes, &common).ok();
  return valid ? common : tf::PartialTensorShape();
}

bool AllSet(const std::vector<bool>& flags) {
  return std::find(flags.begin(), flags.end(), false) == flags.end();
}

}  // namespace

absl::Status ParseMixArguments(tf::OpKernelContext* ctx, MixArguments* arguments) {
  const tf::NodeDef& node = ctx->op_kernel().def();
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(node, "stop_on_empty_dataset", &arguments->stop_on_empty));
  TF_RETURN_IF_ERROR(tf::GetNodeAttr(node, "unseeded_inputs", &arguments->unseeded_inputs));
  tf::OpInputList handles;
  TF_RETURN_IF_ERROR(ctx->input_list("data_input_datasets", &handles));
  for (int i = 0; i < handles.size(); ++i) {
    DatasetBase* input = nullptr;
    TF_RETURN_IF_ERROR(tf::data::GetDatasetFromVariantTensor(handles[i], &input));
    arguments->data.push_back(input);
    if (i == 0) arguments->shapes = input->output_shapes();
    const tf::DataTypeVector& dtypes = arguments->data.front()->output_dtypes();
    if (input->output_dtypes() != dtypes ||
        input->output_shapes().size() != arguments->shapes.size()) {
      return InvalidArgument("the datasets of a mix must have the same types, but dataset 0 has (",
                             tf::DataTypeVectorString(dtypes), ") and dataset ", i, " has (",
                             tf::DataTypeVectorString(input->output_dtypes()), ")");
    }
    for (size_t j = 0; j < arguments->shapes.size(); ++j) {
      arguments->shapes[j] = CommonShape(arguments->shapes[j], input->output_shapes()[j]);
    }
  }
  return absl::OkStatus();
}

int64_t MixDataset::DirectedCardinality(const tf::data::CardinalityOptions& options) const {
  std::vector<int64_t> counts;
  for (const DatasetBase* input : arguments_.data) counts.push_back(input->Cardinality(options));
  const int64_t picks = input_datasets()[num_controls() - 1]->Cardinality(options);
  return cardinality::OfDirectedMix(picks, counts);
}

// A source takes the split provider that it finds in its context, so each input needs its own.
template <typename Work>
absl::Status MixIterator::InContextOf(const Input& input, IteratorContext* ctx, Work work) {
  if (!split_) return work(ctx);
  IteratorContext::Params params(ctx);
  params.split_providers = input.split_providers;
  IteratorContext own(std::move(params));
  const absl::Status status = work(&own);
  ctx->MergeCheckpoint(own.checkpoint());
  return status;
}

absl::Status MixIterator::AssignSplitProviders(IteratorContext* ctx) {
  const auto providers = ctx->split_providers();
  split_ = !providers.empty();
  if (!split_) return absl::OkStatus();
  auto next = providers.begin();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const DatasetBase* input = dataset()->input_datasets()[i];
    if (input->num_sources() < 0 || input->num_sources() > providers.end() - next) {
      return ToTf(Error(Code::kFailedPrecondition, "cannot tell which of the ", providers.size(),
                        " split providers belong to the mix's input ", input->type_string()));
    }
    inputs_[i].split_providers.assign(next, next + input->num_sources());
    next += input->num_sources();
  }
  return absl::OkStatus();
}

absl::Status MixIterator::Initialize(IteratorContext* ctx) {
  if (dataset()->arguments().unseeded_inputs && IsShardedDownstream(*this) &&
      dataset()->Cardinality({}) != kInfiniteCardinality) {
    return ToTf(Error(
        Code::kFailedPrecondition,
        "this mix is sharded by element, but an input is shuffled or drawn without a seed, so the "
        "workers would see different orders, and lose and repeat records. Give each shuffle, "
        "list_files and random a seed, or call tf.random.set_seed before making them, or shard "
        "the inputs yourself and set the auto-shard policy to OFF"));
  }
  inputs_.resize(dataset()->input_datasets().size());
  exhausted_.assign(dataset()->arguments().data.size(), false);
  TF_RETURN_IF_ERROR(AssignSplitProviders(ctx));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    TF_RETURN_IF_ERROR(InContextOf(inputs_[i], ctx, [&](IteratorContext* own) {
      return dataset()->input_datasets()[i]->MakeIterator(
          own, this, absl::StrCat(prefix(), "[", i, "]"), &inputs_[i].iterator);
    }));
  }
  return Start(ctx);
}

std::shared_ptr<tf::data::model::Node> MixIterator::NewNode(
    tf::data::model::Node::Args args) const {
  namespace model = tf::data::model;
  return model::MakeInterleaveManyNode(std::move(args),
                                       {model::MakeNonTunableParameter(model::kCycleLength, 1)});
}

absl::Status MixIterator::Read(IteratorContext* ctx, size_t index, std::vector<Tensor>* element,
                               bool* end) {
  return InContextOf(inputs_[index], ctx, [&](IteratorContext* own) {
    return inputs_[index].iterator->GetNext(own, element, end);
  });
}

absl::Status MixIterator::ReadControl(IteratorContext* ctx, size_t control, const Tensor** value) {
  bool end = false;
  control_element_.clear();
  TF_RETURN_IF_ERROR(Read(ctx, control, &control_element_, &end));
  if (!end && control_element_.size() != 1) {
    return InvalidArgument("the selector, seeds and weights of a mix must have one component, not ",
                           control_element_.size());
  }
  *value = end ? nullptr : &control_element_.front();
  return absl::OkStatus();
}

absl::Status MixIterator::CheckProgress(IteratorContext* ctx) {
  if (IsCancelled(ctx)) return absl::CancelledError("the mix was cancelled");
  if (failed_picks_ < kMaxFailedPicks) return absl::OkStatus();
  failed_picks_ = 0;
  const DatasetBase* control = dataset()->input_datasets()[dataset()->num_controls() - 1];
  if (control->Cardinality({}) >= 0) return absl::OkStatus();
  ended_ = true;  // Or else ignore_errors() would ask for ever.
  return InvalidArgument(
      "the mix is stuck: its selector or weights picked an exhausted or invalid input ",
      kMaxFailedPicks,
      " times in a row, which is the limit. Make them finite with take(), let them reach every "
      "input, or set stop_on_empty_dataset");
}

absl::Status MixIterator::GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                                          bool* end) {
  const std::lock_guard lock(mutex_);
  *end = false;
  bool just_exhausted = false;
  while (!ended_) {
    if (failed_picks_ > 0) TF_RETURN_IF_ERROR(CheckProgress(ctx));
    ++failed_picks_;
    int64_t choice = kNothing;
    TF_RETURN_IF_ERROR(Pick(ctx, std::exchange(just_exhausted, false), &choice));
    ended_ = choice == kEnd;
    if (choice < 0 || exhausted_[choice]) continue;

    const absl::Status status = Read(ctx, dataset()->num_controls() + choice, element, end);
    if (!status.ok() || !*end) {
      failed_picks_ = 0;
      return status;
    }
    *end = false;
    element->clear();
    exhausted_[choice] = just_exhausted = true;
    ended_ = dataset()->arguments().stop_on_empty || AllSet(exhausted_);
  }
  *end = true;
  return absl::OkStatus();
}

absl::Status MixIterator::SaveState(SerializationContext* ctx, IteratorStateWriter* writer,
                                    FieldWriter* fields) {
  fields->Number(ended_);
  fields->Number(failed_picks_);
  fields->Text(std::string(exhausted_.begin(), exhausted_.end()));
  SaveFields(fields);
  for (const Input& input : inputs_) TF_RETURN_IF_ERROR(SaveInput(ctx, writer, input.iterator));
  return absl::OkStatus();
}

absl::Status MixIterator::RestoreState(IteratorContext* ctx, IteratorStateReader* reader,
                                       FieldReader* fields) {
  const uint64_t ended = fields->Number();
  const uint64_t failed_picks = fields->Number();
  const std::string_view exhausted = fields->Text();
  const auto is_flag = [](uint64_t value) { return value <= 1; };
  if (!fields->ok() || !is_flag(ended) || failed_picks > kMaxFailedPicks ||
      !std::all_of(exhausted.begin(), exhausted.end(), is_flag)) {
    return Malformed();
  }
  if (exhausted.size() != exhausted_.size()) {
    return ToTf(Error(Code::kFailedPrecondition, "the checkpoint is of a mix of ", exhausted.size(),
                      " datasets, and this one has ", exhausted_.size()));
  }
  exhausted_.assign(exhausted.begin(), exhausted.end());
  failed_picks_ = failed_picks;
  ended_ = ended || AllSet(exhausted_);
  RestoreFields(fields);
  if (!fields->ok()) return Malformed();
  for (const Input& input : inputs_) {
    TF_RETURN_IF_ERROR(InContextOf(input, ctx, [&](IteratorContext* own) {
      return RestoreInput(own, reader, input.iterator);
    }));
  }
  return absl::OkStatus();
}

}  // namespace dataops
