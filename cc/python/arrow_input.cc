#include "cc/python/arrow_input.h"

#include <pybind11/stl.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "cc/core/arrow/abi.h"
#include "cc/python/table.h"

namespace dataops {
namespace {

template <typename Struct>
struct ArrowOwner : Struct {
  ArrowOwner() : Struct{} {}
  ArrowOwner(const ArrowOwner&) = delete;
  ArrowOwner& operator=(const ArrowOwner&) = delete;
  ~ArrowOwner() {
    if (this->release != nullptr) this->release(this);
  }
};

py::dict ReadFieldMetadata(const char* at) {
  py::dict metadata;
  if (at == nullptr) return metadata;
  const auto number = [&] { return Load<int32_t>(std::exchange(at, at + sizeof(int32_t))); };
  const auto text = [&] {
    const int32_t size = number();
    return py::bytes(std::exchange(at, at + size), size);
  };
  for (int32_t pairs = number(); pairs > 0; --pairs) {
    const py::bytes key = text();
    metadata[key] = text();
  }
  return metadata;
}

py::tuple DescribeInputField(const ArrowSchema& field, int depth) {
  constexpr int kDeepest = 64;
  if (depth > kDeepest) throw py::value_error(Concat("Arrow types may nest ", kDeepest, " deep"));
  py::list children;
  for (int64_t i = 0; i < field.n_children; ++i)
    children.append(DescribeInputField(*field.children[i], depth + 1));
  return py::make_tuple(
      py::str(field.name != nullptr ? field.name : ""), py::str(field.format),
      ReadFieldMetadata(field.metadata), children,
      field.dictionary ? py::object(DescribeInputField(*field.dictionary, depth + 1)) : py::none());
}

// A batch or any array within it, which keeps the whole batch alive.
struct InputArray {
  std::vector<InputArray> Children() const {
    std::vector<InputArray> children;
    for (int64_t i = 0; i < array->n_children; ++i)
      children.push_back({{array, array->children[i]}});
    return children;
  }

  InputArray Dictionary() const {
    if (array->dictionary == nullptr) throw py::value_error("its Arrow array lacks a dictionary");
    return {{array, array->dictionary}};
  }

  bool HasBuffer(int64_t number) const {
    return number >= 0 && number < array->n_buffers && array->buffers[number] != nullptr;
  }

  bool MayHaveNulls() const { return array->null_count != 0 && HasBuffer(0); }

  std::shared_ptr<const ArrowArray> array;
};

py::array ViewInputBuffer(const py::object& self, int64_t number, size_t size) {
  const auto& input = self.cast<const InputArray&>();
  if (size == 0) return py::array_t<uint8_t>(0);
  if (!input.HasBuffer(number)) throw py::value_error("its Arrow array lacks a buffer");
  return py::array_t<uint8_t>(size, static_cast<const uint8_t*>(input.array->buffers[number]),
                              self);
}

// A column whose values are stored as they lie, with the arrays that FlatColumn needs besides.
struct DirectColumn {
  // `list` is the format of the lists around the values, or empty. False if Python must look at it.
  bool Read(const std::string& format, const std::string& list, int64_t first, int64_t rows,
            example::FlatColumn* flat) {
    const ArrowArray& array = *input.array;
    if (first + rows > array.length) return false;
    first += array.offset;
    flat->features = rows;
    if (input.MayHaveNulls()) {
      const auto* const bits = static_cast<const uint8_t*>(array.buffers[0]);
      flat->missing = (missing = std::make_unique<bool[]>(rows)).get();
      for (int64_t row = 0, at = first; row < rows; ++row, ++at)
        missing[row] = !((bits[at / 8] >> (at % 8)) & 1);
    }
    if (list.empty()) return ReadValues(input, format, first, rows, flat);
    if (array.n_children != 1) return false;
    const InputArray inner = input.Children()[0];
    if (inner.MayHaveNulls() || (list[1] != 'w' && !input.HasBuffer(1))) return false;
    const int64_t width = list[1] == 'w' ? std::atoll(list.c_str() + 3) : 0;
    const auto* const offsets =
        list[1] == 'w' ? nullptr : static_cast<const char*>(array.buffers[1]);
    for (int64_t at = first; at <= first + rows; ++at) {
      splits.push_back(!offsets       ? at * width
                       : list == "+l" ? Load<int32_t>(offsets + 4 * at)
                                      : Load<int64_t>(offsets + 8 * at));
    }
    flat->splits = splits.data();
    return ReadValues(inner, format, inner.array->offset, inner.array->length, flat);
  }

  static bool ReadValues(const InputArray& values, const std::string& format, int64_t first,
                         int64_t count, example::FlatColumn* flat) {
    using example::Kind;
    flat->kind = format == "l" ? Kind::kInt64 : format == "f" ? Kind::kFloat : Kind::kBytes;
    if ((flat->values = count) == 0) return true;
    if (!values.HasBuffer(1)) return false;
    const size_t size = format == "l" || format == "U" || format == "Z" ? 8 : 4;
    const char* const items = static_cast<const char*>(values.array->buffers[1]) + first * size;
    flat->numbers = items;
    if (flat->kind != Kind::kBytes) return reinterpret_cast<uintptr_t>(items) % size == 0;
    const char* const last = items + count * size;
    const int64_t end = size == 4 ? Load<int32_t>(last) : Load<int64_t>(last);
    if (end < 0 || !values.HasBuffer(2)) return false;
    const std::string_view bytes(static_cast<const char*>(values.array->buffers[2]), end);
    flat->strings = {example::StringArray::Layout::kOffsets, items, size, flat->values, {bytes}};
    return true;
  }

  InputArray input;
  std::unique_ptr<bool[]> missing = nullptr;
  std::vector<int64_t> splits = {};
};

bool AddDirectColumns(const InputArray& batch, Table& table,
                      const std::vector<std::tuple<py::str, std::string, std::string>>& fields) {
  const std::vector<InputArray> children = batch.Children();
  if (batch.MayHaveNulls() || children.size() != fields.size() ||
      table.rows() != static_cast<size_t>(batch.array->length)) {
    return false;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto& [name, format, list] = fields[i];
    const auto column = std::make_shared<DirectColumn>(DirectColumn{children[i]});
    example::FlatColumn flat{std::string(name)};
    if (!column->Read(format, list, batch.array->offset, batch.array->length, &flat)) return false;
    table.AddOwnedColumn(name, std::move(flat), column);
  }
  return true;
}

// A producer may need the GIL on another thread, so the stream is used and released without it.
class InputStream {
 public:
  explicit InputStream(const py::object& capsule)
      : stream_(MakeThreaded<ArrowOwner<ArrowArrayStream>>()) {
    auto* const given =
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
    if (given == nullptr) throw py::error_already_set();
    if (given->release == nullptr) throw py::value_error("this Arrow stream has been read already");
    static_cast<ArrowArrayStream&>(*stream_) = *given;
    given->release = nullptr;
  }

  py::tuple Schema() {
    ArrowOwner<ArrowSchema> schema;
    Call([&] { return stream_->get_schema(stream_.get(), &schema); });
    return DescribeInputField(schema, 0);
  }

  std::optional<InputArray> Next() {
    const auto batch = std::make_shared<ArrowOwner<ArrowArray>>();
    Call([&] { return stream_->get_next(stream_.get(), batch.get()); });
    return batch->release != nullptr ? std::optional(InputArray{batch}) : std::nullopt;
  }

 private:
  void Call(const std::function<int()>& call) {
    int error = 0;
    WithoutGil([&] { error = call(); });
    if (error == 0) return;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    const char* const message = stream_->get_last_error(stream_.get());
    RaiseIfError(Error(error == EINVAL ? Code::kInvalidArgument : Code::kUnknown,
                       "reading the Arrow stream failed: ", message ? message : strerror(error)));
  }

  const std::shared_ptr<ArrowOwner<ArrowArrayStream>> stream_;
};

}  // namespace

InputStrings::InputStrings(py::array items, std::vector<Bytes> buffers, std::optional<Picks> picks)
    : items_(std::move(items)), buffers_(std::move(buffers)), picks_(std::move(picks)) {
  using Layout = example::StringArray::Layout;
  array_.items = static_cast<const char*>(items_.data());
  array_.count = items_.shape(0);
  array_.item_bytes = items_.itemsize() * (items_.ndim() == 2 ? items_.shape(1) : 1);
  bool is_valid = items_.flags() & py::array::c_style;
  if (items_.ndim() == 1) {
    array_.layout = Layout::kOffsets;
    is_valid &= array_.count-- > 0 && (array_.item_bytes == 4 || array_.item_bytes == 8);
  } else if (items_.itemsize() > 1) {
    array_.layout = Layout::kViews;
    is_valid &= array_.item_bytes == 16;
  }
  if (!is_valid) throw py::value_error("these are no offsets, views or strings of one size");
  for (const Bytes& buffer : buffers_)
    array_.buffers.emplace_back(reinterpret_cast<const char*>(buffer.data()), buffer.size());
  if (picks_) array_.picks = picks_->data();
}

py::list InputStrings::ToList() const {
  py::list strings;
  for (size_t i = 0; i < size(); ++i) {
    std::string_view value;
    if (!array_.Get(i, &value)) throw py::value_error("its offsets lie outside its buffers");
    strings.append(py::bytes(value));
  }
  return strings;
}

void BindArrowInput(py::module_& module) {
  py::class_<InputStream>(module, "InputStream")
      .def(py::init<const py::object&>())
      .def("schema", &InputStream::Schema)
      .def("next", &InputStream::Next);
  py::class_<InputArray>(module, "InputArray")
      .def_property_readonly("length", [](const InputArray& a) { return a.array->length; })
      .def_property_readonly("offset", [](const InputArray& a) { return a.array->offset; })
      .def_property_readonly("buffers", [](const InputArray& a) { return a.array->n_buffers; })
      .def_property_readonly("may_have_nulls", &InputArray::MayHaveNulls)
      .def("add_to", &AddDirectColumns)
      .def("children", &InputArray::Children)
      .def("dictionary", &InputArray::Dictionary)
      .def("buffer", &ViewInputBuffer);
  py::class_<InputStrings>(module, "InputStrings")
      .def(py::init<py::array, std::vector<InputStrings::Bytes>,
                    std::optional<InputStrings::Picks>>())
      .def("__len__", &InputStrings::size)
      .def("tolist", &InputStrings::ToList);
}

}  // namespace dataops
