#include "cc/python/feature_value.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dataops {
namespace {

float ExactFloat(int64_t integer) {
  const float number = static_cast<float>(integer);
  if (number >= 0x1p63f || static_cast<int64_t>(number) != integer) {
    Raise(PyExc_ValueError,
          py::str("the feature holds floats, and a float32 would round the integer {}; give it "
                  "integers alone, or convert this one to a float")
              .format(integer));
  }
  return number;
}

}  // namespace

void FeatureValue::Read(py::object value) {
  if (!TryRead(value) && !TryRead(simplify_(value))) {
    Raise(PyExc_TypeError, py::str("an Example cannot hold {!r:.60}").format(value));
  }
  if (!strings_.empty() && integers_.size() + floats_.size() > 0) {
    Raise(PyExc_TypeError, "it has both strings and numbers");
  }
}

void FeatureValue::ConvertToFloats() {
  for (const int64_t integer : integers_) floats_.push_back(ExactFloat(integer));
  integers_.clear();
}

std::optional<example::Kind> FeatureValue::kind() const {
  if (!strings_.empty()) return example::Kind::kBytes;
  if (!floats_.empty()) return example::Kind::kFloat;
  if (!integers_.empty()) return example::Kind::kInt64;
  return std::nullopt;
}

bool FeatureValue::TryRead(py::object value) {
  integers_.clear();
  floats_.clear();
  strings_.clear();
  encoded_.clear();
  value_ = std::move(value);
  PyObject* const object = value_.ptr();
  if (is_missing() || TakeScalar(object)) return true;
  if (PyList_Check(object) || PyTuple_Check(object)) {
    PyObject** const items = PySequence_Fast_ITEMS(object);
    return std::all_of(items, items + PySequence_Fast_GET_SIZE(object),
                       [&](PyObject* item) { return TakeScalar(item); });
  }
  // A subclass may have a mask.
  return std::string_view(Py_TYPE(object)->tp_name) == "numpy.ndarray" &&
         TakeArray(py::reinterpret_borrow<py::array>(value_));
}

bool FeatureValue::TakeScalar(PyObject* value) {
  if (PyLong_Check(value)) {
    int overflow;
    const int64_t integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow != 0)
      Raise(PyExc_ValueError, py::str("{} does not fit in an int64").format(py::handle(value)));
    floats_.empty() ? integers_.push_back(integer) : floats_.push_back(ExactFloat(integer));
  } else if (const std::string_view plain = PlainString(value); plain.data() != nullptr) {
    strings_.push_back(plain);
  } else if (PyFloat_Check(value)) {
    const double number = PyFloat_AS_DOUBLE(value);
    if (!integers_.empty()) ConvertToFloats();
    if (std::isinf(floats_.emplace_back(number)) && !std::isinf(number)) {
      Raise(PyExc_ValueError, py::str("{} does not fit in a float32").format(number));
    }
  } else if (PyUnicode_Check(value)) {
    PyObject* const utf8 = PyUnicode_AsUTF8String(value);
    if (utf8 == nullptr) throw py::error_already_set();
    encoded_.push_back(py::reinterpret_steal<py::object>(utf8));
    strings_.push_back(PlainString(utf8));
  } else {
    return false;
  }
  return true;
}

bool FeatureValue::TakeArray(const py::array& array) {
  const auto take = [&](auto& values) {
    using Value = typename std::decay_t<decltype(values)>::value_type;
    if (!py::isinstance<py::array_t<Value, py::array::c_style>>(array)) return false;
    values.resize(array.size());
    if (!values.empty()) std::memcpy(values.data(), array.data(), array.nbytes());
    return true;
  };
  return take(integers_) || take(floats_);
}

}  // namespace dataops
