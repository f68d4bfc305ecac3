// Converts one Python object into the values of one Feature. Table uses it for each entry of a
// column of objects.
#ifndef CC_PYTHON_FEATURE_VALUE_H_
#define CC_PYTHON_FEATURE_VALUE_H_

#include <pybind11/numpy.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cc/core/example/feature_list.h"
#include "cc/python/errors.h"

namespace dataops {

// Reads None, numbers, strings, lists of those, and arrays of int64 or float32. It needs the GIL.
class FeatureValue {
 public:
  // `simplify` turns any other object into one of those, or raises.
  explicit FeatureValue(py::object simplify) : simplify_(std::move(simplify)) {}

  // Raises TypeError or ValueError. The results are valid until any other Python code runs.
  void Read(py::object value);
  // Raises ValueError if that would change an integer.
  void ConvertToFloats();

  bool is_missing() const { return value_.is_none(); }
  // Unset if there are no values. Integers among floats count as floats.
  std::optional<example::Kind> kind() const;
  const std::vector<int64_t>& integers() const { return integers_; }
  const std::vector<float>& floats() const { return floats_; }
  const std::vector<std::string_view>& strings() const { return strings_; }

 private:
  bool TryRead(py::object value);
  bool TakeScalar(PyObject* value);
  bool TakeArray(const py::array& array);

  const py::object simplify_;
  py::object value_;
  std::vector<int64_t> integers_;
  std::vector<float> floats_;
  std::vector<std::string_view> strings_;
  std::vector<py::object> encoded_;  // The UTF-8 of text that is not ASCII.
};

// The bytes of a `bytes`, or of a `str` that is ASCII. For anything else, data() is null.
inline std::string_view PlainString(PyObject* value) {
  if (PyBytes_Check(value))
    return std::string_view(PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value));
  if (!PyUnicode_Check(value) || !PyUnicode_IS_COMPACT_ASCII(value)) return {};
  return std::string_view(static_cast<const char*>(PyUnicode_DATA(value)),
                          PyUnicode_GET_LENGTH(value));
}

[[noreturn]] inline void Raise(PyObject* type, const py::str& message) {
  py::set_error(type, message);
  throw py::error_already_set();
}

}  // namespace dataops

#endif  // CC_PYTHON_FEATURE_VALUE_H_
