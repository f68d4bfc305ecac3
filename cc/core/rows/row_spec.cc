#include "cc/core/rows/row_spec.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cc/core/example/errors.h"

namespace dataops::rows {
namespace {

constexpr uint64_t kSpecVersion = 1;

enum class Reading { kAsStored = 0, kBytes = 1, kConverted = 2 };

template <typename Enum>
Enum ReadEnum(FieldReader& fields, Enum last) {
  const uint64_t number = fields.Number();
  return fields.Expect(number <= static_cast<uint64_t>(last)) ? static_cast<Enum>(number) : last;
}

Status CheckRowLength(const char* what, uint64_t length) {
  if (length >= 1 && length <= kMaxRowLength) return {};
  return Error(Code::kInvalidArgument, what, " must be from 1 to ", kMaxRowLength, ", got ",
               length);
}

}  // namespace

Status RowSpec::Create(std::string_view description, std::shared_ptr<const RowSpec>* spec) {
  FieldReader fields(description);
  if (const uint64_t version = fields.Number(); fields.ok() && version != kSpecVersion) {
    return Error(Code::kInvalidArgument, "rows are described in version ", version,
                 ", but this release knows ", kSpecVersion);
  }
  const auto made = std::make_shared<RowSpec>();
  const Status status = made->Read(fields);
  if (!fields.ok()) return Status(Code::kInvalidArgument, "the description of rows is malformed");
  DATAOPS_RETURN_IF_ERROR(status);
  *spec = made;
  return made->ListOutputs();
}

Status RowSpec::Read(FieldReader& fields) {
  method = ReadEnum(fields, Method::kWindows);
  if (packs()) {
    DATAOPS_RETURN_IF_ERROR(CheckRowLength("length", length = fields.Number()));
    overflow = ReadEnum(fields, Overflow::kRaise);
    has_eos = fields.Number();
  } else {
    stride = fields.Number();
    if (stride < 1 || stride > kMaxSteps)
      return Error(Code::kInvalidArgument, "stride must be from 1 to ", kMaxSteps, ", got ",
                   stride);
    edges = ReadEnum(fields, Edges::kZeros);
    ReadContext(fields);
  }
  DATAOPS_RETURN_IF_ERROR(decode::DecodePlan::Create(fields.Text(), &decoded));
  if (!fields.Expect(decoded && !decoded->features().empty())) return {};
  lists.emplace(decoded->schema().columns(), example::Dialect::kFeatureLists);
  for (const decode::DecodedFeature& each : decoded->features()) {
    features.emplace_back().decoded = &each;
    if (const Status status = ReadFeature(fields, &features.back()); !status.ok())
      return Error(status.code(), example::DescribeFeature(each.name), ": ", status.message());
  }
  std::sort(offsets.begin(), offsets.end());
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  return {};
}

void RowSpec::ReadContext(FieldReader& fields) {
  std::set<std::string_view> keys;
  for (uint64_t left = fields.Number(); left > 0 && fields.ok(); --left) keys.insert(fields.Text());
  blank_context = fields.Text();
  std::vector<example::Column> columns;
  for (const std::string_view key : keys) columns.push_back({std::string(key)});
  if (!columns.empty()) context.emplace(std::move(columns), example::Dialect::kExampleBatch);
}

Status RowSpec::ReadFeature(FieldReader& fields, StepFeature* feature) {
  const decode::ArraySpec* const array = feature->decoded->array();
  const Reading reading = ReadEnum(fields, Reading::kConverted);
  feature->is_bytes = reading == Reading::kBytes;
  feature->converts = reading == Reading::kConverted;
  if (!fields.Expect(array != nullptr || !feature->is_bytes)) return {};
  if (array != nullptr && array->is_ragged()) {
    return Status(Code::kInvalidArgument,
                  "the spec describes one step, whose sizes must all be known. If None stands for "
                  "the number of steps, leave it out: a token has the shape [].");
  }
  if (array != nullptr) feature->width = array->values();
  if (packs()) {
    feature->length = length;
    feature->pad = fields.Text();
    feature->eos = fields.Text();
    const size_t size = InfoOf(array ? array->dtype : feature->decoded->image()->dtype).size;
    for (const size_t given : {feature->pad.size(), feature->eos.size()})
      fields.Expect(feature->is_bytes || given == size || given == size * feature->width);
    return {};
  }
  feature->length = fields.Number();
  DATAOPS_RETURN_IF_ERROR(CheckRowLength("the number of offsets", feature->length));
  for (uint64_t i = 0; i < feature->length && fields.ok(); ++i) {
    const int64_t offset = offsets.emplace_back(feature->offsets.emplace_back(fields.Number()));
    if (offset < -kMaxSteps || offset > kMaxSteps)
      return Error(Code::kInvalidArgument, "an offset can be at most ", kMaxSteps, " from 0");
  }
  return {};
}

Status RowSpec::ListOutputs() {
  using decode::DType;
  // Null for the name of a feature that has no array.
  std::multimap<std::string, std::pair<decode::DecodedOutput, size_t*>> named;
  const auto add = [&](decode::DecodedOutput output, size_t* place) {
    named.emplace(output.name, std::pair(output, place));
  };
  const std::vector<decode::DecodedOutput> of_one_step = decoded->Outputs(-1);
  for (size_t f = 0; f < features.size(); ++f) {
    StepFeature& feature = features[f];
    const int64_t steps = feature.length;
    const size_t first = decoded->first_output_of(f);
    const size_t end =
        f + 1 < features.size() ? decoded->first_output_of(f + 1) : of_one_step.size();
    feature.outputs.resize(end - first);
    for (size_t i = first; i < end; ++i) {
      decode::DecodedOutput output = of_one_step[i];
      output.shape.insert(output.shape.begin() + 1, steps);
      add(output, feature.is_bytes ? nullptr : &feature.outputs[i - first]);
    }
    if (!packs() && edges != Edges::kDrop)
      add({feature.decoded->name + "/mask", DType::kBool, {-1, steps}}, &feature.mask.emplace());
  }
  if (packs()) {
    add({"segment_ids", DType::kInt32, {-1, static_cast<int64_t>(length)}}, &segment_ids);
    add({"position_ids", DType::kInt32, {-1, static_cast<int64_t>(length)}}, &position_ids);
  } else {
    add({"step", DType::kInt32, {-1}}, &step_output);
  }
  for (const auto& [name, entry] : named) {
    if (named.count(name) > 1) {
      const auto [begin, end] = named.equal_range(name);
      const bool is_bytes =
          std::any_of(begin, end, [](const auto& each) { return each.second.second == nullptr; });
      return Error(Code::kInvalidArgument, example::DescribeFeature(name),
                   " has the name of an output that each batch of rows adds. ",
                   is_bytes ? "Store it under another name, since strings cannot be read with"
                            : "Read it under another name, with an ArrayFeature or ImageFeature "
                              "that has",
                   " key=\"", name, "\".");
    }
    if (entry.second == nullptr) continue;
    *entry.second = outputs_.size();
    outputs_.push_back(entry.first);
  }
  return {};
}

std::vector<decode::DecodedOutput> RowSpec::Outputs(int64_t rows) const {
  std::vector<decode::DecodedOutput> outputs = outputs_;
  for (decode::DecodedOutput& output : outputs) output.shape[0] = rows;
  return outputs;
}

std::string RowSpec::CountingKey() const {
  std::set<std::string> keys;
  for (const StepFeature& feature : features) {
    const decode::ArraySpec* const array = feature.is_bytes ? nullptr : feature.decoded->array();
    const bool is_list = array && array->encoding == decode::Encoding::kList;
    FieldWriter key;
    key.Text(feature.decoded->key);
    key.Number(array ? 1 + static_cast<uint64_t>(array->encoding) : 0);
    const std::string dtype = array && !feature.converts ? InfoOf(array->dtype).name : "";
    key.Text(array && !is_list ? dtype + decode::ShapeText(array->shape) : dtype);
    key.Number(feature.width);
    keys.insert(key.bytes());
  }
  std::string joined;
  for (const std::string& key : keys) joined += key;
  return joined;
}

uint64_t RowSpec::row_bytes() const {
  uint64_t total = 0;
  for (const decode::DecodedOutput& output : Outputs(1)) {
    uint64_t bytes = InfoOf(output.dtype).size;
    for (const int64_t size : output.shape) bytes *= std::max<int64_t>(size, 0);
    total += bytes;
  }
  return total;
}

}  // namespace dataops::rows
