#include "cc/kernels/load/load_dataset.h"

#include <utility>

#include "cc/core/io/routing.h"
#include "cc/kernels/common/origins.h"
#include "cc/kernels/common/plugin_iterator.h"
#include "cc/kernels/load/replay_watch.h"
#include "cc/kernels/parse/decoded_tensors.h"
#include "cc/kernels/strings/record_tensors.h"

namespace dataops {
namespace {

// What follows the parser's outputs: the images and arrays of records, and then the steps of rows.
std::vector<decode::DecodedOutput> ArrayOutputs(const LoadSettings& settings, int64_t rows) {
  std::vector<decode::DecodedOutput> outputs;
  if (settings.decoded) outputs = settings.decoded->Outputs(rows);
  if (settings.plan->has_rows()) {
    for (const auto& output : settings.plan->row_sources()[0].spec().Outputs(rows))
      outputs.push_back(output);
  }
  return outputs;
}

tf::DataTypeVector OutputTypes(const LoadSettings& settings) {
  if (!settings.parser) return {tf::DT_STRING};
  tf::DataTypeVector dtypes = settings.parser->output_dtypes();
  for (const auto& output : ArrayOutputs(settings, -1))
    dtypes.push_back(TensorTypeOf(output.dtype));
  if (settings.numbers_records) dtypes.insert(dtypes.end(), 2, tf::DT_INT64);
  if (settings.pads) dtypes.push_back(tf::DT_BOOL);
  return dtypes;
}

std::vector<tf::PartialTensorShape> OutputShapes(const LoadSettings& settings) {
  const ScheduleOptions& options = settings.plan->schedule().options();
  const int64_t rows = options.drop_remainder || settings.pads ? options.batch_size : -1;
  if (!settings.parser) return {ShapeOrUnknown({rows})};
  std::vector<tf::PartialTensorShape> shapes = settings.parser->output_shapes(rows);
  for (const auto& output : ArrayOutputs(settings, rows))
    shapes.push_back(ShapeOrUnknown(output.shape));
  if (settings.numbers_records) shapes.insert(shapes.end(), 2, ShapeOrUnknown({rows}));
  if (settings.pads) shapes.push_back(ShapeOrUnknown({rows}));
  return shapes;
}

}  // namespace

// Its input yields units of work, and is not opened if this iterator has them all.
class LoadDataset::Iterator final : public StatefulIterator<LoadDataset> {
 public:
  explicit Iterator(const Params& params)
      : StatefulIterator(params),
        plan_(dataset()->settings_.plan),
        watch_(*plan_, dataset()->settings_.call) {}

  absl::Status Initialize(IteratorContext* ctx) override {
    if (plan_->schedule().options().pipelines > 1 && IsShardedDownstream(*this)) {
      return InvalidArgument(
          "load(shard=...) is being sharded a second time, which would lose records. Leave out "
          "shard=, or else the second sharding: under keras.distribution, set the distribution's "
          "auto_shard_dataset to False; under tf.distribute, set the auto-shard policy of the "
          "whole pipeline to OFF.");
    }
    loader_ = NewLoader();
    if (dataset()->HasAllUnits() && ctx->split_providers().empty()) {
      loader_->Request({0, plan_->schedule().batches()});
    } else {
      TF_RETURN_IF_ERROR(OpenInput(ctx));
    }
    StopTiming();
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<Loader> NewLoader() const {
    LoaderOptions options = dataset()->settings_.loader;
    options.format = dataset()->Format();
    return std::make_unique<Loader>(AnyFileSystem(), plan_, std::move(options));
  }

  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element,
                               bool* end_of_sequence) override {
    const std::lock_guard lock(mutex_);
    TF_RETURN_IF_ERROR(ToTf(loader_->CheckProcess()));
    if (!std::exchange(begun_, true)) watch_.Started();
    std::any product;
    while (!product.has_value()) {
      TF_RETURN_IF_ERROR(RequestUnits(ctx));
      *end_of_sequence = !loader_->HasRequests();
      if (*end_of_sequence) {
        loader_ = NewLoader();  // Releases files, windows and its share of memory.
        return absl::OkStatus();
      }
      TF_RETURN_IF_ERROR(ToTf(loader_->Next(CancelledBy(ctx), &product)));
    }
    // Keras stops at the last batch, and never asks for the end.
    if ((!input_ || units_ended_) && !loader_->HasRequests()) watch_.Ended();
    *element = std::move(*std::any_cast<std::vector<Tensor>>(&product));
    if (!dataset()->settings_.keeps_origins) return absl::OkStatus();
    Tensor origins = std::move(element->front());
    element->erase(element->begin());
    return WithoutBadAlloc(
        [&] { AttachOrigins(std::move(origins), dataset()->settings_.pads, element); });
  }

  absl::Status RequestUnits(IteratorContext* ctx) {
    while (input_ && !units_ended_ && loader_->WantsRequests()) {
      if (IsCancelled(ctx)) return ToTf(CancelledError());
      std::vector<Tensor> unit;
      TF_RETURN_IF_ERROR(input_->GetNext(ctx, &unit, &units_ended_));
      if (units_ended_) break;
      if (unit.size() != 1 || unit[0].dtype() != tf::DT_INT64 || unit[0].dims() != 0 ||
          unit[0].scalar<int64_t>()() < 0) {
        return InvalidArgument("a unit of work must be a scalar int64 that is not negative");
      }
      const Range batches = plan_->BatchesOf(unit[0].scalar<int64_t>()());
      units_ended_ = batches.begin == plan_->schedule().batches();
      loader_->Request(batches);
    }
    return absl::OkStatus();
  }

  absl::Status SaveState(SerializationContext*, IteratorStateWriter*,
                         FieldWriter* fields) override {
    fields->Number(input_ != nullptr);
    fields->Number(units_ended_);
    loader_->Save(fields);
    return absl::OkStatus();
  }

  absl::Status RestoreState(IteratorContext* ctx, IteratorStateReader*,
                            FieldReader* fields) override {
    fields->Expect(fields->Number() == (input_ != nullptr));
    const bool units_ended = fields->Number();
    std::unique_ptr<Loader> restored = NewLoader();
    TF_RETURN_IF_ERROR(ToTf(restored->Restore(fields, CancelledBy(ctx))));
    if (!fields->ok()) return Malformed();
    loader_ = std::move(restored);
    units_ended_ = units_ended;
    begun_ = true;
    return absl::OkStatus();
  }

  const std::shared_ptr<const LoadPlan> plan_;
  const ReplayWatch watch_;
  bool units_ended_ = false;
  bool begun_ = false;
  std::unique_ptr<Loader> loader_;
};

LoadDataset::LoadDataset(tf::OpKernelContext* ctx, LoadSettings settings)
    : PluginDataset(ctx, OutputTypes(settings), OutputShapes(settings)),
      settings_(std::move(settings)) {
  // It differs between equal pipelines, whose graphs `snapshot` compares.
  ReplaceInStoredGraphs("call", Tensor(int64_t{0}));
}

bool LoadDataset::HasAllUnits() const {
  const DatasetBase& units = input();
  return units.type_string() == "RangeDataset" &&
         units.Cardinality({}) == static_cast<int64_t>(Schedule::kEndless);
}

int64_t LoadDataset::CardinalityInternal(tf::data::CardinalityOptions) const {
  const uint64_t batches = settings_.plan->schedule().batches();
  if (batches == Schedule::kEndless) return kInfiniteCardinality;
  return HasAllUnits() ? batches : kUnknownCardinality;
}

std::unique_ptr<IteratorBase> LoadDataset::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::DataOpsLoad"});
}

BatchFormat LoadDataset::Format() const {
  BatchFormat format;
  format.parse = [this](auto&&... arguments) { return Parse(arguments...); };
  const auto& parser = settings_.parser;
  if (!parser) return format;
  const tf::DataTypeVector& dtypes = parser->output_dtypes();
  const bool has_strings = std::count(dtypes.begin(), dtypes.end(), tf::DT_STRING) > 0;
  format.copies_below = has_strings ? ParseHooks::kLargeBytes : SIZE_MAX;
  if (settings_.skips_mismatches)
    format.find_mismatches = [parser](const RecordBatch& batch) {
      return parser->Mismatches(batch.records);
    };
  format.decoded = settings_.decoded;
  format.numbers_records = settings_.numbers_records;
  if (settings_.pads) format.blank_record = [parser] { return parser->plan().BlankRecord(); };
  format.append = [](std::vector<decode::Array> arrays, std::any* product) {
    for (decode::Array& array : arrays)
      std::any_cast<std::vector<Tensor>>(product)->push_back(ToTensor(std::move(array)));
  };
  return format;
}

Status LoadDataset::Parse(const RecordBatch& batch, const DescribeRow& describe_row,
                          std::any* product, uint64_t* bytes) const {
  std::vector<Tensor> columns;
  if (settings_.parser) {
    RecordPinner pinner(batch);
    std::vector<std::string_view> viewed;
    ParseHooks hooks;
    hooks.describe_row = describe_row;
    hooks.assign_large = [&](size_t, std::string_view value, tstring* out) {
      pinner.Assign(viewed.emplace_back(value), out);
    };
    DATAOPS_RETURN_IF_ERROR(FromTf(settings_.parser->Parse(batch.records, hooks, &columns)));
    // What follows a value is framing, which the parser has needed until now.
    for (const std::string_view value : viewed) TerminateInPlace(value);
  } else {
    DATAOPS_RETURN_IF_ERROR(FromTf(ToVector(batch, &columns.emplace_back())));
  }
  if (settings_.keeps_origins) {  // The iterator takes them out again.
    columns.insert(columns.begin(), PackOrigins(batch.records.size(), describe_row));
    *bytes += columns.front().TotalBytes();
  }
  for (const Tensor& column : columns) {
    *bytes +=
        column.NumElements() *
        (column.dtype() == tf::DT_STRING ? sizeof(tstring) : tf::DataTypeSize(column.dtype()));
  }
  *product = std::move(columns);
  return {};
}

}  // namespace dataops
