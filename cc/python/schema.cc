#include "cc/python/schema.h"

#include <pybind11/stl.h>

#include <string>

namespace dataops {
namespace {

std::string TextField(const py::object& column, const char* name) {
  const py::object field = column.attr(name);
  if (!py::isinstance<py::str>(field) && !py::isinstance<py::bytes>(field))
    throw py::type_error(Concat("a feature's ", name, " must be text, got ", py::repr(field)));
  return py::isinstance<py::str>(field) ? std::string(py::str(field)) : field.cast<std::string>();
}

// For each column of the FeatureSet, its index in `columns`.
std::vector<size_t> GivenIndices(const Columns& columns) {
  std::vector<size_t> indices;
  for (const char* layout : {"dense", "sparse", "ragged"}) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (TextField(columns[i], "layout") == layout) indices.push_back(i);
    }
  }
  return indices;
}

}  // namespace

example::FeatureSet FeaturesOf(const Columns& columns) {
  using example::Kind;
  example::FeatureSet set;
  for (const py::object& column : columns) {
    const std::string dtype = TextField(column, "dtype"), layout = TextField(column, "layout");
    const bool is_dense = layout == "dense";
    (is_dense             ? set.dense
     : layout == "sparse" ? set.sparse
                          : set.ragged)
        .push_back(
            {TextField(column, "key"),
             dtype == "int64"     ? Kind::kInt64
             : dtype == "float32" ? Kind::kFloat
                                  : Kind::kBytes,
             is_dense ? column.attr("shape").cast<std::vector<int64_t>>() : std::vector<int64_t>(),
             column.attr("int32_splits").cast<bool>(), column.attr("may_be_missing").cast<bool>()});
  }
  return set;
}

std::optional<example::FeatureSet> FeaturesOf(const std::optional<Columns>& columns) {
  return columns ? std::optional(FeaturesOf(*columns)) : std::nullopt;
}

py::list DescribeOutputs(const Columns& features, const std::optional<Columns>& lists,
                         int64_t rows) {
  constexpr const char* kPartNames[example::kParts] = {"values",      "lengths",    "indices",
                                                       "dense_shape", "row_splits", "step_splits"};
  constexpr const char* kTypeNames[] = {"bytes", "float32", "int64", "int32"};
  const std::vector<size_t> given[] = {GivenIndices(features),
                                       GivenIndices(lists.value_or(Columns()))};
  py::list described;
  for (const auto& output : example::ListOutputs(FeaturesOf(features), FeaturesOf(lists), rows)) {
    described.append(py::make_tuple(output.is_list, given[output.is_list][output.column],
                                    kPartNames[static_cast<size_t>(output.part)],
                                    kTypeNames[static_cast<size_t>(output.type)], output.shape));
  }
  return described;
}

}  // namespace dataops
