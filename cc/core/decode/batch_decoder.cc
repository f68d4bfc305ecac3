#include "cc/core/decode/batch_decoder.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <thread>
#include <utility>

#include "cc/core/base/shared_rows.h"
#include "cc/core/base/stats.h"
#include "cc/core/base/thread_pool.h"
#include "cc/core/decode/image_outputs.h"
#include "cc/core/example/errors.h"

namespace dataops::decode {
namespace {

// Work is counted in bytes copied. A task is then about a third of a millisecond.
constexpr uint64_t kWorkOfATask = 2 << 20;
constexpr uint64_t kWorkOfAnImageByte = 64;

void KeepRows(const std::vector<bool>& kept, bool pads, Array* array) {
  const size_t row_bytes = array->row_bytes();
  size_t count = 0;
  for (size_t row = 0; row < kept.size(); ++row) {
    if (!kept[row] && pads) std::memset(array->row(row), 0, row_bytes);
    if (kept[row] && count != row) std::memcpy(array->row(count), array->row(row), row_bytes);
    count += kept[row] || pads;
  }
  array->shape[0] = count;
}

}  // namespace

BatchDecoder::BatchDecoder(const DecodePlan& plan, std::vector<std::string_view> records,
                           std::vector<uint64_t> seeds)
    : plan_(plan),
      records_(std::move(records)),
      seeds_(std::move(seeds)),
      sizes_(plan.features().size()),
      ragged_(plan.features().size()),
      problems_(records_.size()) {}

Status WithName(const DecodedFeature& feature, const Status& status) {
  if (status.ok()) return status;
  return Error(status.code(), example::DescribeFeature(feature.name), " ",
               feature.key == feature.name ? "" : Concat("(stored as '", feature.key, "') "),
               status.message());
}

Status BatchDecoder::Named(size_t feature, const Status& status) const {
  return WithName(plan_.features()[feature], status);
}

Status BatchDecoder::Locate(size_t row, std::vector<std::string_view>* stored) const {
  const example::Schema& schema = plan_.schema();
  stored->assign(schema.columns().size(), {});
  if (example::Defect defect; schema.Locate(records_[row], {}, stored->data(), &defect)) return {};
  return Status(Code::kInvalidArgument,
                Diagnose(schema, std::vector<bool>(stored->size()), records_[row]));
}

Status BatchDecoder::Find(size_t feature, size_t row, const std::vector<std::string_view>& stored,
                          StoredFeature* found) const {
  *found = {stored[plan_.column_of(feature)], plan_.schema().dialect()};
  if (found->bytes.data() != nullptr) return {};
  return Error(Code::kInvalidArgument, "is required: found no such key",
               ListKeys(plan_.schema(), records_[row], plan_.features()[feature].key));
}

Status BatchDecoder::OpenImage(size_t feature, size_t row,
                               const std::vector<std::string_view>& stored,
                               std::unique_ptr<ImageReader>* reader) const {
  StoredFeature found;
  std::string_view bytes;
  DATAOPS_RETURN_IF_ERROR(Find(feature, row, stored, &found));
  DATAOPS_RETURN_IF_ERROR(ReadOneString(found, &bytes));
  return ImageReader::Open(bytes, reader);
}

// If headers disagree, one may be damaged. That is its row's mismatch, and not the batch's error.
Status BatchDecoder::FindCommonSize(size_t feature, const DescribeRow& describe) {
  std::vector<std::string_view> stored;
  const auto open = [&](size_t row, std::unique_ptr<ImageReader>* reader) {
    return records_[row].data() != nullptr && Locate(row, &stored).ok() &&
           OpenImage(feature, row, stored, reader).ok();
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<size_t>> rows_by_size;
  std::unique_ptr<ImageReader> reader;
  for (size_t row = 0; row < records_.size(); ++row) {
    if (open(row, &reader))
      rows_by_size[{reader->header().size.height, reader->header().size.width}].push_back(row);
  }
  std::optional<size_t> witness;
  for (const auto& [sides, rows] : rows_by_size) {
    const Size size{sides.first, sides.second};
    for (const size_t row : rows) {
      if (Pixels pixels; rows_by_size.size() > 1 && open(row, &reader)) {
        const Status status =
            Named(feature, reader->Read({{0, 0, size.height, size.width}}, &pixels));
        if (!status.ok()) {
          problems_[row] = status.message();
          continue;
        }
      }
      if (witness) {
        return Error(Code::kInvalidArgument,
                     example::DescribeFeature(plan_.features()[feature].name),
                     " has no `size`, but the images of a batch differ: ", describe(*witness),
                     " has ", sizes_[feature].height, " by ", sizes_[feature].width,
                     " pixels, and ", describe(row), " has ", size.height, " by ", size.width);
      }
      witness = row;
      sizes_[feature] = size;
      break;
    }
  }
  return {};
}

Status BatchDecoder::Start(const DescribeRow& describe, BlockRecycler* recycler) {
  const int64_t rows = records_.size();
  std::vector<DecodedOutput> outputs = plan_.Outputs(rows);
  for (size_t f = 0; f < plan_.features().size(); ++f) {
    std::vector<int64_t>& shape = outputs[plan_.first_output_of(f)].shape;
    if (const ImageSpec* image = plan_.features()[f].image()) {
      sizes_[f] = {image->height, image->width};
      if (!image->has_size()) DATAOPS_RETURN_IF_ERROR(FindCommonSize(f, describe));
      shape = ImageShape(*image, rows, sizes_[f].height, sizes_[f].width);
    } else if (plan_.features()[f].array()->is_ragged()) {
      ragged_[f].resize(rows);
      shape[0] = 0;  // Until Finish.
    }
  }
  for (DecodedOutput& output : outputs)
    outputs_.push_back(Array::Allocate(output.dtype, std::move(output.shape), recycler));
  PlanTasks();
  return {};
}

uint64_t BatchDecoder::bytes() const {
  uint64_t bytes = 0;
  for (const Array& output : outputs_) bytes += output.block->capacity();
  return bytes;
}

void BatchDecoder::PlanTasks() {
  const uint64_t each_byte = plan_.has_images() ? kWorkOfAnImageByte : 1;
  uint64_t work = 0;
  for (size_t row = 0; row < records_.size(); ++row) {
    work += records_[row].size() * each_byte + plan_.row_bytes();
    if (work < kWorkOfATask && row + 1 < records_.size()) continue;
    task_ends_.push_back(row + 1);
    work = 0;
  }
}

Status BatchDecoder::Run(size_t task, const Cancelled& cancelled) {
  if (cancelled()) return CancelledError();
  const Stopwatch parsing(Stat::kParsing);
  std::vector<std::string_view> stored;
  for (size_t row = task == 0 ? 0 : task_ends_[task - 1]; row < task_ends_[task]; ++row) {
    if (records_[row].data() == nullptr || !problems_[row].empty()) continue;
    const Status status = DecodeRow(row, &stored);
    if (!status.ok() && status.code() != Code::kInvalidArgument) return status;
    problems_[row] = status.message();
  }
  return {};
}

Status BatchDecoder::DecodeRow(size_t row, std::vector<std::string_view>* stored) {
  DATAOPS_RETURN_IF_ERROR(Locate(row, stored));
  for (size_t f = 0; f < plan_.features().size(); ++f) {
    if (plan_.features()[f].array())
      DATAOPS_RETURN_IF_ERROR(Named(f, DecodeArray(f, row, *stored)));
  }
  return plan_.has_images() ? DecodeImages(row, *stored) : Status();
}

Status BatchDecoder::DecodeArray(size_t feature, size_t row,
                                 const std::vector<std::string_view>& stored) {
  const ArraySpec& spec = *plan_.features()[feature].array();
  StoredFeature found;
  DATAOPS_RETURN_IF_ERROR(Find(feature, row, stored, &found));
  return spec.is_ragged()
             ? ReadRaggedRow(spec, found, &ragged_[feature][row])
             : ReadArray(spec, found, outputs_[plan_.first_output_of(feature)].row(row));
}

Status BatchDecoder::DecodeImages(size_t row, const std::vector<std::string_view>& stored) {
  const std::vector<DecodedFeature>& features = plan_.features();
  // All headers come first, since a view that is `like` another needs the size of that image.
  std::vector<std::unique_ptr<ImageReader>> readers(features.size());
  for (size_t f = 0; f < features.size(); ++f) {
    if (features[f].image())
      DATAOPS_RETURN_IF_ERROR(Named(f, OpenImage(f, row, stored, &readers[f])));
  }
  for (size_t f = 0; f < features.size(); ++f) {
    const ImageSpec* const spec = features[f].image();
    if (spec == nullptr) continue;
    const size_t leader = spec->like.value_or(f), output = plan_.first_output_of(f);
    ImageOutputs out = {};
    for (size_t i = 0; i < (spec->has_geometry ? out.size() : 1); ++i)
      out[i] = outputs_[output + i].row(row);
    DATAOPS_RETURN_IF_ERROR(
        Named(f, WriteImage(*spec, features[leader], readers[leader]->header().size,
                            seeds_.empty() ? 0 : seeds_[row], sizes_[f], *readers[f], out)));
  }
  return {};
}

std::vector<Mismatch> BatchDecoder::Mismatches() const {
  std::vector<Mismatch> mismatches;
  for (size_t row = 0; row < problems_.size(); ++row) {
    if (!problems_[row].empty()) mismatches.push_back({row, problems_[row]});
  }
  return mismatches;
}

void BatchDecoder::JoinRaggedRows(size_t feature, const std::vector<bool>& kept, bool pads) {
  Array& values = outputs_[plan_.first_output_of(feature)];
  Array& splits = outputs_[plan_.first_output_of(feature) + 1];
  const size_t step_bytes = values.row_bytes();
  auto* const ends = reinterpret_cast<int64_t*>(splits.block->data());
  size_t rows = 0;
  ends[0] = 0;
  for (size_t row = 0; row < kept.size(); ++row) {
    if (!kept[row]) ragged_[feature][row] = {};
    if (!kept[row] && !pads) continue;
    ends[rows + 1] = ends[rows] + ragged_[feature][row].bytes / step_bytes;
    ++rows;
  }
  splits.shape[0] = rows + 1;
  values.shape[0] = ends[rows];
  values = Array::Allocate(values.dtype, values.shape);
  char* out = values.block->data();
  for (const RaggedRow& row : ragged_[feature]) {
    for (const StoredArray& part : row.parts) {
      CopyValues(part, out);
      out += part.values.size();
    }
  }
}

std::vector<Array> BatchDecoder::Finish(const std::vector<bool>& kept, bool pads) {
  const size_t features = plan_.features().size();
  const bool keeps_all = std::find(kept.begin(), kept.end(), false) == kept.end();
  for (size_t f = 0; f < features; ++f) {
    if (const ArraySpec* array = plan_.features()[f].array(); array && array->is_ragged()) {
      JoinRaggedRows(f, kept, pads);
    } else if (!keeps_all) {
      const size_t end = f + 1 < features ? plan_.first_output_of(f + 1) : outputs_.size();
      for (size_t i = plan_.first_output_of(f); i < end; ++i) KeepRows(kept, pads, &outputs_[i]);
    }
  }
  return std::move(outputs_);
}

Status DecodeBatch(const DecodePlan& plan, std::vector<std::string_view> records,
                   const DescribeRow& describe, const Cancelled& cancelled,
                   std::vector<Array>* outputs, std::vector<Mismatch>* mismatches) {
  std::vector<bool> kept(records.size(), true);
  for (std::string_view& record : records) record = record.data() ? record : "";
  BatchDecoder decoder(plan, std::move(records), {});
  DATAOPS_RETURN_IF_ERROR(decoder.Start(describe));
  std::vector<Status> statuses(decoder.tasks());
  std::atomic<bool> gave_up = false;
  // Only the caller's thread may ask, since that may take the GIL.
  const Cancelled stops = [&, caller = std::this_thread::get_id()] {
    if (!gave_up && std::this_thread::get_id() == caller && cancelled()) gave_up = true;
    return gave_up.load();
  };
  const RowWork work = [&](size_t task, size_t) {
    statuses[task] = CatchOutOfMemory([&] { return decoder.Run(task, stops); });
  };
  const auto shared = std::make_shared<SharedRows>(statuses.size(), statuses.size(), work);
  ThreadPool& pool = ThreadPool::Compute();
  // With fewer helpers the work still gets done, and those already started must be waited for.
  static_cast<void>(CatchOutOfMemory([&] {
    for (size_t i = 1; i < statuses.size() && i <= pool.limit(); ++i)
      pool.Submit([shared] { shared->Work(); });
    return Status();
  }));
  shared->Work();
  shared->Wait();
  for (const Status& status : statuses) DATAOPS_RETURN_IF_ERROR(status);
  *mismatches = decoder.Mismatches();
  for (const Mismatch& mismatch : *mismatches) kept[mismatch.row] = false;
  *outputs = decoder.Finish(kept, /*pads=*/true);
  return {};
}

}  // namespace dataops::decode
