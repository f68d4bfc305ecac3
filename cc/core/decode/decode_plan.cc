#include "cc/core/decode/decode_plan.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace dataops::decode {
namespace {

void AddOutputs(const DecodedFeature& feature, int64_t rows, std::vector<DecodedOutput>* outputs) {
  if (const ArraySpec* array = feature.array()) {
    std::vector<int64_t> shape = array->shape;
    if (!array->is_ragged()) shape.insert(shape.begin(), rows);
    outputs->push_back({feature.name, array->dtype, shape});
    const int64_t splits = rows < 0 || rows == INT64_MAX ? -1 : rows + 1;
    if (array->is_ragged()) outputs->push_back({feature.name, DType::kInt64, {splits}, true});
    return;
  }
  const ImageSpec& image = *feature.image();
  outputs->push_back({feature.name, image.dtype,
                      image.has_size() ? ImageShape(image, rows, image.height, image.width)
                                       : ImageShape(image, rows, -1, -1)});
  if (!image.has_geometry) return;
  outputs->push_back({feature.name + "/box", DType::kFloat32, {rows, 4}});
  outputs->push_back({feature.name + "/flipped", DType::kBool, {rows}});
  outputs->push_back({feature.name + "/source_size", DType::kInt32, {rows, 2}});
}

}  // namespace

std::vector<int64_t> ImageShape(const ImageSpec& spec, int64_t rows, int64_t height,
                                int64_t width) {
  if (spec.channels_first) return {rows, spec.channels, height, width};
  return {rows, height, width, spec.channels};
}

Status DecodePlan::Create(std::string_view description, std::shared_ptr<const DecodePlan>* plan) {
  *plan = nullptr;
  if (description.empty()) return {};
  const auto made = std::make_shared<DecodePlan>();
  DATAOPS_RETURN_IF_ERROR(ReadDescription(description, &made->decoded_));
  std::vector<example::Column> columns;
  std::unordered_map<std::string_view, size_t> known;
  std::vector<DecodedOutput> outputs;
  for (const DecodedFeature& feature : made->features()) {
    const auto [entry, is_new] = known.emplace(feature.key, columns.size());
    if (is_new) columns.push_back({feature.key});
    made->columns_.push_back(entry->second);
    made->first_outputs_.push_back(outputs.size());
    AddOutputs(feature, 1, &outputs);
  }
  for (const DecodedOutput& output : outputs) {
    uint64_t bytes = InfoOf(output.dtype).size;
    for (const int64_t size : output.shape) bytes *= std::max<int64_t>(size, 0);
    made->row_bytes_ += bytes;
  }
  using example::Dialect;
  made->schema_.emplace(std::move(columns),
                        made->decoded_.in_context ? Dialect::kContext : Dialect::kExampleBatch);
  *plan = made;
  return {};
}

std::vector<DecodedOutput> DecodePlan::Outputs(int64_t rows) const {
  std::vector<DecodedOutput> outputs;
  for (const DecodedFeature& feature : features()) AddOutputs(feature, rows, &outputs);
  return outputs;
}

bool DecodePlan::has_images() const {
  return std::any_of(features().begin(), features().end(),
                     [](const DecodedFeature& each) { return each.image(); });
}

bool DecodePlan::is_random() const {
  return std::any_of(features().begin(), features().end(), [](const DecodedFeature& each) {
    return each.image() && each.image()->is_random();
  });
}

}  // namespace dataops::decode
