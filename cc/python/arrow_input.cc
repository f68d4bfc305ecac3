#include "cc/python/arrow_input.h"

#include <pybind11/stl.h>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "cc/core/arrow/abi.h"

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

  std::shared_ptr<const ArrowArray> array;
};

py::array ViewInputBuffer(const py::object& self, int64_t number, size_t size) {
  const auto& input = self.cast<const InputArray&>();
  if (size == 0) return py::array_t<uint8_t>(0);
  if (!input.HasBuffer(number)) throw py::value_error("its Arrow array lacks a buffer");
  return py::array_t<uint8_t>(size, static_cast<const uint8_t*>(input.array->buffers[number]),
                              self);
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
      .def_property_readonly(
          "may_have_nulls",
          [](const InputArray& a) { return a.array->null_count != 0 && a.HasBuffer(0); })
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
