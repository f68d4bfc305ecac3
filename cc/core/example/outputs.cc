#include "cc/core/example/outputs.h"

#include <initializer_list>

namespace dataops::example {
namespace {

ValueType TypeOf(const Feature& feature, Part part) {
  const bool is_splits = part == Part::kRowSplits || part == Part::kStepSplits;
  if (is_splits && feature.int32_splits) return ValueType::kInt32;
  if (part != Part::kValues) return ValueType::kInt64;
  return feature.kind == Kind::kFloat   ? ValueType::kFloat
         : feature.kind == Kind::kInt64 ? ValueType::kInt64
                                        : ValueType::kBytes;
}

std::vector<int64_t> ShapeOf(const Feature& feature, Part part, bool is_dense, bool is_list,
                             int64_t rows) {
  const int64_t rank = is_list ? 3 : 2;
  if (part == Part::kLengths) return {rows};
  if (part == Part::kIndices) return {-1, rank};
  if (part == Part::kDenseShape) return {rank};
  if (part == Part::kRowSplits) return {rows < 0 || rows == INT64_MAX ? -1 : rows + 1};
  if (!is_dense) return {-1};
  std::vector<int64_t> shape = {rows};
  if (is_list) shape.push_back(-1);
  shape.insert(shape.end(), feature.shape.begin(), feature.shape.end());
  return shape;
}

void AddOutputs(const FeatureSet& set, bool is_list, int64_t rows,
                std::vector<OutputSpec>* outputs) {
  size_t first_column = 0;
  const auto add = [&](const std::vector<Feature>& group, std::initializer_list<Part> parts) {
    for (const Part part : parts) {
      if (!is_list && (part == Part::kLengths || part == Part::kStepSplits)) continue;
      for (size_t i = 0; i < group.size(); ++i) {
        outputs->push_back({is_list, first_column + i, part, TypeOf(group[i], part),
                            ShapeOf(group[i], part, &group == &set.dense, is_list, rows)});
      }
    }
    first_column += group.size();
  };
  add(set.dense, {Part::kValues, Part::kLengths});
  add(set.sparse, {Part::kIndices, Part::kValues, Part::kDenseShape});
  add(set.ragged, {Part::kValues, Part::kRowSplits, Part::kStepSplits});
}

}  // namespace

std::vector<OutputSpec> ListOutputs(const FeatureSet& features,
                                    const std::optional<FeatureSet>& lists, int64_t rows) {
  std::vector<OutputSpec> outputs;
  AddOutputs(features, /*is_list=*/false, rows, &outputs);
  if (lists) AddOutputs(*lists, /*is_list=*/true, rows, &outputs);
  return outputs;
}

}  // namespace dataops::example
