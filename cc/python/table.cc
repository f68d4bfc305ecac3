#include "cc/python/table.h"

#include <algorithm>
#include <string>
#include <utility>

#include "cc/core/example/schema.h"

namespace dataops {

using example::Kind;

Table::Table(size_t first_row, size_t rows, py::object simplify)
    : first_row_(first_row), rows_(rows), value_(std::move(simplify)) {}

void Table::AddColumn(const py::str& name, const py::array& values,
                      const std::optional<py::array>& missing, int kind, bool is_feature_list) {
  const auto has_rows = [&](const py::array& array, int rank) {
    return array.ndim() == rank && static_cast<size_t>(array.shape(0)) == rows_ &&
           (array.flags() & py::array::c_style);
  };
  const char storage = values.dtype().kind();
  const bool is_known =
      storage == 'S' || (storage == 'O' && values.size() == static_cast<py::ssize_t>(rows_)) ||
      py::isinstance<py::array_t<int64_t>>(values) || py::isinstance<py::array_t<float>>(values);
  if (!is_known || (is_feature_list && storage != 'O') || !has_rows(values, 2) ||
      (missing && !has_rows(*missing, 1))) {
    Raise(PyExc_ValueError, py::str("column {!r} changed while it was being written").format(name));
  }
  has_feature_lists_ |= is_feature_list;
  columns_.push_back({name, example::EncodedKey(std::string(name)), kind, is_feature_list, values,
                      missing ? py::object(*missing) : py::object(), storage,
                      static_cast<const char*>(values.data()), static_cast<size_t>(values.shape(1)),
                      static_cast<size_t>(values.itemsize()),
                      missing ? static_cast<const bool*>(missing->data()) : nullptr});
}

int Table::FindKind() {
  const Column& column = columns_.at(columns_.size() - 1);
  if (column.storage != 'O') {
    if (column.missing &&
        std::all_of(column.missing, column.missing + rows_, [](bool b) { return b; }))
      return 0;
    return static_cast<int>(column.storage == 'S'   ? Kind::kBytes
                            : column.storage == 'f' ? Kind::kFloat
                                                    : Kind::kInt64);
  }
  int found = 0;
  const auto is_final = [&] { return found != 0 && found != static_cast<int>(Kind::kInt64); };
  const auto note = [&](size_t row, py::handle object) {
    ReadValue(column, row, object);
    // Strings after integers are left for Encode to report.
    if (value_.kind() && !is_final() && (found == 0 || value_.kind() != Kind::kBytes))
      found = static_cast<int>(*value_.kind());
  };
  for (size_t row = 0; row < rows_ && !is_final(); ++row) {
    if (column.missing != nullptr && column.missing[row]) continue;
    if (!column.is_feature_list) {
      note(row, *Row<PyObject*>(column, row));
    } else if (const py::object steps = StepsOf(column, row); !steps.is_none()) {
      for (const py::handle step : steps) note(row, step);
    }
  }
  return found;
}

std::string_view Table::Encode(size_t row) {
  for (const Column& column : columns_) {
    if (column.missing != nullptr && column.missing[row]) continue;
    if (column.storage == 'f') {
      encoder_.AddFloats(column.key, Row<float>(column, row), column.width);
    } else if (column.storage == 'i') {
      encoder_.AddInt64s(column.key, Row<int64_t>(column, row), column.width);
    } else if (column.storage == 'S') {
      AddPaddedStrings(column, row);
    } else if (column.is_feature_list) {
      AddFeatureList(column, row);
    } else {
      AddObject(column, row);
    }
  }
  std::string_view record = encoder_.Finish();
  if (has_feature_lists_) record = sequence_encoder_.Finish(record);
  if (record.size() > example::kMaxExampleBytes) {
    Raise(PyExc_ValueError, Concat("row ", first_row_ + row, " takes ", record.size(),
                                   " bytes, and an Example must be under 2 GiB"));
  }
  return record;
}

void Table::AddPaddedStrings(const Column& column, size_t row) {
  const auto unpadded = [&](size_t i) {
    const char* const bytes = column.values + (row * column.width + i) * column.item_bytes;
    size_t size = column.item_bytes;
    while (size > 0 && bytes[size - 1] == '\0') --size;
    return std::string_view(bytes, size);
  };
  if (column.width == 1) return encoder_.AddString(column.key, unpadded(0));
  strings_.resize(column.width);
  for (size_t i = 0; i < column.width; ++i) strings_[i] = unpadded(i);
  encoder_.AddStrings(column.key, strings_.data(), strings_.size());
}

void Table::AddObject(const Column& column, size_t row) {
  constexpr size_t kRowsAhead = 4;
  PyObject* const* const entry = Row<PyObject*>(column, row);
  if (row + kRowsAhead < rows_) __builtin_prefetch(entry[kRowsAhead]);
  const Kind kind = static_cast<Kind>(column.kind);
  if (kind == Kind::kBytes && *entry != nullptr) {
    const std::string_view plain = PlainString(*entry);
    if (plain.data() != nullptr) return encoder_.AddString(column.key, plain);
  }
  ReadValue(column, row, *entry);
  if (value_.is_missing()) return;
  if (kind == Kind::kBytes)
    return encoder_.AddStrings(column.key, value_.strings().data(), value_.strings().size());
  if (kind == Kind::kFloat)
    return encoder_.AddFloats(column.key, value_.floats().data(), value_.floats().size());
  if (kind == Kind::kInt64)
    return encoder_.AddInt64s(column.key, value_.integers().data(), value_.integers().size());
  if (value_.kind()) {
    Raise(PyExc_ValueError,
          py::str("column {!r} changed while it was being written").format(column.name));
  }
  encoder_.AddKindless(column.key);
}

void Table::AddFeatureList(const Column& column, size_t row) {
  const py::object steps = StepsOf(column, row);
  if (steps.is_none()) return;
  const Kind kind = static_cast<Kind>(column.kind);
  for (const py::handle step : steps) {
    ReadValue(column, row, step);
    if (value_.is_missing() || column.kind == 0) {
      sequence_encoder_.AddKindlessStep();
    } else if (kind == Kind::kBytes) {
      sequence_encoder_.AddStep(value_.strings());
    } else if (kind == Kind::kFloat) {
      sequence_encoder_.AddStep(value_.floats());
    } else {
      sequence_encoder_.AddStep(value_.integers());
    }
  }
  sequence_encoder_.EndList(column.key);
}

py::object Table::StepsOf(const Column& column, size_t row) {
  PyObject* const entry = *Row<PyObject*>(column, row);
  return py::reinterpret_borrow<py::object>(entry != nullptr ? entry : Py_None);
}

void Table::ReadValue(const Column& column, size_t row, py::handle object) {
  const Kind kind = static_cast<Kind>(column.kind);
  try {
    value_.Read(py::reinterpret_borrow<py::object>(object ? object : py::handle(Py_None)));
    if (kind == Kind::kFloat) value_.ConvertToFloats();
    if (column.kind != 0 && value_.kind().value_or(kind) != kind) {
      Raise(PyExc_TypeError, "the column has both strings and numbers");
    }
  } catch (const py::error_already_set& error) {
    PyObject* const type = error.matches(PyExc_TypeError) ? PyExc_TypeError : PyExc_ValueError;
    if (!error.matches(type)) throw;
    Raise(type,
          py::str("column {!r}, row {}: {}").format(column.name, first_row_ + row, error.value()));
  }
}

}  // namespace dataops
