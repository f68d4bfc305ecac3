#include "cc/core/example/flat_column.h"

namespace dataops::example {

bool RowEncoder::ReadStrings(const FlatColumn& column, size_t begin, size_t end) {
  strings_.resize(end - begin);
  for (std::string_view& value : strings_) {
    if (!column.strings.Get(begin++, &value)) return false;
  }
  return true;
}

bool RowEncoder::AddFeatureList(const FlatColumn& column, size_t row) {
  const size_t first = column.steps[row], last = column.steps[row + 1];
  if (first > last || last > column.features) return false;
  for (size_t step = first; step < last; ++step) {
    size_t begin, end;
    if (!FindValues(column, step, &begin, &end)) return false;
    if (!column.kind || (column.missing_steps != nullptr && column.missing_steps[step])) {
      feature_lists_.AddKindlessStep();
    } else if (column.kind == Kind::kBytes) {
      if (!ReadStrings(column, begin, end)) return false;
      feature_lists_.AddStep(strings_);
    } else if (column.kind == Kind::kFloat) {
      const auto* const values = static_cast<const float*>(column.numbers);
      floats_.assign(values + begin, values + end);
      feature_lists_.AddStep(floats_);
    } else {
      const auto* const values = static_cast<const int64_t*>(column.numbers);
      integers_.assign(values + begin, values + end);
      feature_lists_.AddStep(integers_);
    }
  }
  feature_lists_.EndList(column.key);
  return true;
}

}  // namespace dataops::example
