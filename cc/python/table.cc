#include "cc/python/table.h"

#include <algorithm>
#include <string>
#include <utility>

#include "cc/core/example/schema.h"
#include "cc/python/arrow_input.h"

namespace dataops {

using example::Kind;

namespace {

using StringLayout = example::StringArray::Layout;

[[noreturn]] void RaiseChanged(const py::str& name) {
  Raise(PyExc_ValueError, py::str("column {!r} changed while it was being written").format(name));
}

std::optional<Kind> KindIfKnown(int kind) {
  return kind != 0 ? std::optional(static_cast<Kind>(kind)) : std::nullopt;
}

}  // namespace

Table::Table(size_t first_row, size_t rows, py::object simplify)
    : first_row_(first_row), rows_(rows), value_(std::move(simplify)) {}

template <typename T>
const T* Table::Keep(const py::str& name, const py::object& array, size_t size) {
  using Array = py::array_t<T, py::array::c_style>;
  if (array.is_none()) return nullptr;
  if (!py::isinstance<Array>(array)) RaiseChanged(name);
  const auto typed = py::reinterpret_borrow<Array>(array);
  if (static_cast<size_t>(typed.size()) != size) RaiseChanged(name);
  arrays_.push_back(typed);
  return typed.data();
}

void Table::AddColumn(const py::str& name, const py::array& values, const py::object& missing,
                      int kind, bool is_feature_list) {
  const char storage = values.dtype().kind();
  if (values.ndim() != 2 || static_cast<size_t>(values.shape(0)) != rows_ ||
      !(values.flags() & py::array::c_style) ||
      (storage == 'O' ? values.shape(1) != 1 : is_feature_list)) {
    RaiseChanged(name);
  }
  Column column{name, example::FlatColumn(std::string(name)), nullptr, is_feature_list};
  example::FlatColumn& flat = column.flat;
  flat.values = values.size();
  flat.width = values.shape(1);
  flat.missing = Keep<bool>(name, missing, rows_);
  arrays_.push_back(values);
  if (storage == 'O') {
    flat.kind = KindIfKnown(kind);
    column.objects = static_cast<PyObject* const*>(values.data());
  } else if (storage == 'S') {
    flat.kind = Kind::kBytes;
    flat.strings.layout = StringLayout::kPadded;
    flat.strings.items = static_cast<const char*>(values.data());
    flat.strings.item_bytes = values.itemsize();
    flat.strings.count = flat.values;
  } else if (storage == 'f') {
    flat.kind = Kind::kFloat;
    flat.numbers = Keep<float>(name, values, flat.values);
  } else {
    flat.kind = Kind::kInt64;
    flat.numbers = Keep<int64_t>(name, values, flat.values);
  }
  has_objects_ |= storage == 'O';
  has_feature_lists_ |= is_feature_list;
  columns_.push_back(std::move(column));
}

void Table::AddFlatColumn(const py::str& name, int kind, const py::object& values,
                          const py::object& splits, const py::object& missing,
                          const py::object& steps, const py::object& missing_steps) {
  Column column{name, example::FlatColumn(std::string(name))};
  example::FlatColumn& flat = column.flat;
  flat.kind = KindIfKnown(kind);
  if (py::isinstance<InputStrings>(values) && flat.kind == Kind::kBytes) {
    arrays_.push_back(values);
    flat.strings = values.cast<const InputStrings&>().array();
    flat.values = py::len(values);
  } else if ((flat.values = py::len(values)) > 0) {
    if (flat.kind == Kind::kFloat) flat.numbers = Keep<float>(name, values, flat.values);
    if (flat.kind == Kind::kInt64) flat.numbers = Keep<int64_t>(name, values, flat.values);
    if (flat.numbers == nullptr) RaiseChanged(name);
  }
  flat.features = splits.is_none() ? flat.values : std::max<size_t>(py::len(splits), 1) - 1;
  if (steps.is_none() && flat.features != rows_) RaiseChanged(name);
  flat.splits = Keep<int64_t>(name, splits, flat.features + 1);
  flat.missing = Keep<bool>(name, missing, rows_);
  flat.steps = Keep<int64_t>(name, steps, rows_ + 1);
  flat.missing_steps = Keep<bool>(name, missing_steps, flat.features);
  has_feature_lists_ |= flat.steps != nullptr;
  columns_.push_back(std::move(column));
}

int Table::FindKind() {
  const Column& column = columns_.at(columns_.size() - 1);
  const bool* const missing = column.flat.missing;
  if (column.objects == nullptr) {
    const bool is_blank =
        missing && std::all_of(missing, missing + rows_, [](bool b) { return b; });
    return is_blank || !column.flat.kind ? 0 : static_cast<int>(*column.flat.kind);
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
    if (missing != nullptr && missing[row]) continue;
    if (!column.is_feature_list) {
      note(row, column.objects[row]);
    } else if (const py::object steps = StepsOf(column, row); !steps.is_none()) {
      for (const py::handle step : steps) note(row, step);
    }
  }
  return found;
}

inline bool Table::AddPlain(const Column& column, size_t row, example::RowEncoder& encoder) {
  if (column.objects == nullptr) return encoder.Add(column.flat, row);
  PyObject* const entry = column.objects[row];
  if (entry == nullptr || entry == Py_None) return true;
  if (column.flat.missing != nullptr && column.flat.missing[row]) return true;
  if (column.is_feature_list || column.flat.kind != Kind::kBytes) return false;
  const std::string_view plain = PlainString(entry);
  if (plain.data() != nullptr) encoder.features().AddString(column.flat.key, plain);
  return plain.data() != nullptr;
}

inline void Table::PrefetchObject(const Column& column, size_t row) const {
  constexpr size_t kRowsAhead = 4;
  if (column.objects != nullptr && row + kRowsAhead < rows_)
    __builtin_prefetch(column.objects[row + kRowsAhead]);
}

void Table::EncodePlain(size_t begin, size_t end, FramedRun& run) const {
  example::RowEncoder encoder;
  for (size_t row = begin; row < end && !run.is_full(); ++row) {
    for (const Column& column : columns_) {
      PrefetchObject(column, row);
      if (!AddPlain(column, row, encoder)) return;
    }
    const std::string_view record = encoder.Finish(has_feature_lists_);
    if (record.size() > example::kMaxExampleBytes) return;
    run.Add(record);
  }
}

std::string_view Table::Encode(size_t row) {
  for (const Column& column : columns_) {
    PrefetchObject(column, row);
    if (AddPlain(column, row, encoder_)) continue;
    if (column.objects == nullptr) {
      Raise(PyExc_ValueError, py::str("column {!r}, row {}: its offsets lie outside its buffers")
                                  .format(column.name, first_row_ + row));
    }
    column.is_feature_list ? AddFeatureList(column, row) : AddObject(column, row);
  }
  const std::string_view record = encoder_.Finish(has_feature_lists_);
  if (record.size() > example::kMaxExampleBytes) {
    Raise(PyExc_ValueError, Concat("row ", first_row_ + row, " takes ", record.size(),
                                   " bytes, and an Example must be under 2 GiB"));
  }
  return record;
}

void Table::AddObject(const Column& column, size_t row) {
  ReadValue(column, row, column.objects[row]);
  if (value_.is_missing()) return;
  example::Encoder& encoder = encoder_.features();
  const example::EncodedKey& key = column.flat.key;
  if (column.flat.kind == Kind::kBytes)
    return encoder.AddStrings(key, value_.strings().data(), value_.strings().size());
  if (column.flat.kind == Kind::kFloat)
    return encoder.AddFloats(key, value_.floats().data(), value_.floats().size());
  if (column.flat.kind == Kind::kInt64)
    return encoder.AddInt64s(key, value_.integers().data(), value_.integers().size());
  if (value_.kind()) RaiseChanged(column.name);
  encoder.AddKindless(key);
}

void Table::AddFeatureList(const Column& column, size_t row) {
  const py::object steps = StepsOf(column, row);
  if (steps.is_none()) return;
  example::SequenceEncoder& encoder = encoder_.feature_lists();
  for (const py::handle step : steps) {
    ReadValue(column, row, step);
    if (value_.is_missing() || !column.flat.kind) {
      encoder.AddKindlessStep();
    } else if (column.flat.kind == Kind::kBytes) {
      encoder.AddStep(value_.strings());
    } else if (column.flat.kind == Kind::kFloat) {
      encoder.AddStep(value_.floats());
    } else {
      encoder.AddStep(value_.integers());
    }
  }
  encoder.EndList(column.flat.key);
}

py::object Table::StepsOf(const Column& column, size_t row) {
  PyObject* const entry = column.objects[row];
  return py::reinterpret_borrow<py::object>(entry != nullptr ? entry : Py_None);
}

void Table::ReadValue(const Column& column, size_t row, py::handle object) {
  const std::optional<Kind> kind = column.flat.kind;
  try {
    value_.Read(py::reinterpret_borrow<py::object>(object ? object : py::handle(Py_None)));
    if (kind == Kind::kFloat) value_.ConvertToFloats();
    if (kind && value_.kind().value_or(*kind) != kind) {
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
