// The features that are asked of a record, and the order of the arrays that they are parsed into.
//
// ListOutputs is the one place that knows this order. The parsers, the kernels and Python look
// outputs up in its result. SavedModels fix the order, since the parsing ops have it.
//
// A dense "label" and the ragged "ids" and "tags" give five outputs: the values of "label", "ids"
// and "tags", and then the row splits of "ids" and "tags".
#ifndef CC_CORE_EXAMPLE_OUTPUTS_H_
#define CC_CORE_EXAMPLE_OUTPUTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/example/feature_list.h"

namespace dataops::example {

struct Feature {
  std::string key;
  Kind kind = Kind::kBytes;
  // If dense: of one row, where a first size of -1 asks for padding, or of one step of a list.
  std::vector<int64_t> shape = {};
  bool int32_splits = false;    // If ragged.
  bool may_be_missing = false;  // If a dense feature list.
};

// A feature's *column* is its number in this order, as in a Schema.
struct FeatureSet {
  std::vector<Feature> dense, sparse, ragged;

  size_t size() const { return dense.size() + sparse.size() + ragged.size(); }
};

// Which of a feature's arrays an output is.
enum class Part {
  kValues,
  kLengths,     // Of a dense feature list: each row's number of steps.
  kIndices,     // Of a sparse feature.
  kDenseShape,  // Of a sparse feature.
  kRowSplits,   // Of a ragged feature: where each row's values or steps begin.
  kStepSplits,  // Of a ragged feature list: where each step's values begin.
};
inline constexpr size_t kParts = 6;

enum class ValueType { kBytes, kFloat, kInt64, kInt32 };

struct OutputSpec {
  bool is_list;  // Whether `column` counts the feature lists.
  size_t column;
  Part part;
  ValueType type;
  std::vector<int64_t> shape;  // -1 where it depends on the records.
};

// For a batch of `rows`, which is -1 if unknown.
std::vector<OutputSpec> ListOutputs(const FeatureSet& features,
                                    const std::optional<FeatureSet>& lists, int64_t rows);

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_OUTPUTS_H_
