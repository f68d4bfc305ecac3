// Turns the columns of dataops_records/_schema/schema.py into the core's features.
#ifndef CC_PYTHON_SCHEMA_H_
#define CC_PYTHON_SCHEMA_H_

#include <optional>
#include <vector>

#include "cc/core/example/outputs.h"
#include "cc/python/errors.h"

namespace dataops {

using Columns = std::vector<py::object>;

example::FeatureSet FeaturesOf(const Columns& columns);
std::optional<example::FeatureSet> FeaturesOf(const std::optional<Columns>& columns);

// For each output, the fields of Python's `Output`.
py::list DescribeOutputs(const Columns& features, const std::optional<Columns>& lists,
                         int64_t rows);

}  // namespace dataops

#endif  // CC_PYTHON_SCHEMA_H_
