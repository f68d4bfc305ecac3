// The kernel of `load`: checks its arguments and creates a LoadDataset.
#include <algorithm>
#include <utility>

#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/load/load_dataset.h"
#include "cc/kernels/parse/decoded_tensors.h"

namespace dataops {
namespace {

absl::Status ReadSchedule(tf::OpKernelContext* ctx, ScheduleOptions* schedule) {
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "batch_size", &schedule->batch_size));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "epochs", &*schedule->epochs));
  if (schedule->epochs == -1) schedule->epochs.reset();
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "start", &schedule->start));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "pipeline", &schedule->pipeline));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "pipelines", &schedule->pipelines));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "replicas_each", &schedule->replicas_each));
  return ReadScalar(ctx, "drop_remainder", &schedule->drop_remainder);
}

absl::Status ReadOrder(tf::OpKernelContext* ctx, OrderOptions* order) {
  int64_t shuffle = 0, seed = 0, window_bytes = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "shuffle", &shuffle));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "seed", &seed));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "window_bytes", &window_bytes));
  if (shuffle < 0 || shuffle > static_cast<int64_t>(Shuffle::kStriped)) {
    return InvalidArgument("unknown shuffle ", shuffle);
  }
  *order = {static_cast<Shuffle>(shuffle), static_cast<uint64_t>(seed),
            static_cast<uint64_t>(std::max<int64_t>(window_bytes, 0))};
  return absl::OkStatus();
}

absl::Status ReadLoaderOptions(tf::OpKernelContext* ctx, LoaderOptions* options) {
  int64_t threads = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "num_threads", &threads));
  options->threads = LoaderOptions::ThreadsFor(threads);
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "build_index", &options->index.may_build));
  TF_RETURN_IF_ERROR(ReadIndexOptions(ctx, &options->index));
  return ReadDamagePolicy(ctx, &options->policy);
}

// The inputs that the first release's ops lack.
absl::Status ReadLaterInputs(tf::OpKernelContext* ctx, OrderOptions* order,
                             LoadSettings* settings) {
  tstring selection, history;
  int64_t max_mismatches = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "selection", &selection));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "history", &history));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "max_mismatches", &max_mismatches));
  order->selection = selection;
  order->history = history;
  settings->skips_mismatches = max_mismatches >= 0;
  settings->loader.max_mismatches = max_mismatches;
  return absl::OkStatus();
}

class LoadKernel : public tf::data::DatasetOpKernel {
 public:
  explicit LoadKernel(tf::OpKernelConstruction* ctx) : DatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("parse", &parse_));
    has_later_inputs_ = ctx->HasAttr("sequence_example");
    OP_REQUIRES_OK(ctx, ReadDecodePlan(ctx->def(), &decoded_));
    if (has_later_inputs_) OP_REQUIRES_OK(ctx, ctx->GetAttr("pad_remainder", &pads_));
    if (has_later_inputs_) OP_REQUIRES_OK(ctx, ctx->GetAttr("keep_origins", &keeps_origins_));
    if (has_later_inputs_) OP_REQUIRES_OK(ctx, ctx->GetAttr("record_numbers", &numbers_records_));
    if (has_later_inputs_) OP_REQUIRES_OK(ctx, ctx->GetAttr("file_hints", &file_hints_));
  }

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    std::vector<std::string> paths;
    std::shared_ptr<const Manifest> manifest;
    ScheduleOptions schedule;
    OrderOptions order;
    LoadSettings settings;
    OP_REQUIRES_OK(ctx, ReadFilenames(ctx, &paths));
    OP_REQUIRES_OK(ctx, ReadManifest(ctx, std::move(paths), &manifest));
    OP_REQUIRES_OK(ctx, ReadSchedule(ctx, &schedule));
    OP_REQUIRES_OK(ctx, ReadOrder(ctx, &order));
    OP_REQUIRES_OK(ctx, ReadLoaderOptions(ctx, &settings.loader));
    OP_REQUIRES_OK(
        ctx, ToTf(FileHints::Parse(file_hints_, manifest->files(), &settings.loader.index.hints)));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "call", &settings.call));
    if (has_later_inputs_) OP_REQUIRES_OK(ctx, ReadLaterInputs(ctx, &order, &settings));
    order.has_random_features = decoded_ && decoded_->is_random();
    OP_REQUIRES_OK(ctx, ToTf(LoadPlan::Create(manifest, schedule, order, &settings.plan)));
    OP_REQUIRES(ctx, !numbers_records_ || settings.plan->mixture().sources().size() == 1,
                InvalidArgument("the records of a mix have no numbers"));
    OP_REQUIRES(ctx, parse_ || !settings.plan->has_rows(), InvalidArgument("rows must be parsed"));
    if (parse_) {
      tf::OpInputList inputs;
      OP_REQUIRES_OK(ctx, ctx->input_list("dense_defaults", &inputs));
      const std::vector<Tensor> defaults(inputs.begin(), inputs.end());
      auto parser = ExampleParser::Create(tf::AttrSlice(def()), defaults);
      OP_REQUIRES_OK(ctx, parser.status());
      settings.parser = std::move(*parser);
      settings.decoded = decoded_;
      settings.numbers_records = numbers_records_;
      settings.pads = pads_;
    }
    settings.keeps_origins = keeps_origins_;
    *output = new LoadDataset(ctx, std::move(settings));
  }

 private:
  bool parse_ = false;
  bool has_later_inputs_ = false;
  bool numbers_records_ = false;
  bool pads_ = false;
  bool keeps_origins_ = false;
  std::string file_hints_;
  std::shared_ptr<const decode::DecodePlan> decoded_;
};

REGISTER_KERNEL_BUILDER(Name("TFRecordDatasetV902").Device(tf::DEVICE_CPU), LoadKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>ShardedLoadDataset").Device(tf::DEVICE_CPU), LoadKernel);
REGISTER_KERNEL_BUILDER(Name("TFRecordDatasetV903").Device(tf::DEVICE_CPU), LoadKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>ShardedLoadDatasetV2").Device(tf::DEVICE_CPU), LoadKernel);

}  // namespace

}  // namespace dataops
