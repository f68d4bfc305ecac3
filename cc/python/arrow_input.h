// Shows an Arrow stream to dataops_records/_write/arrow_layouts.py, as NumPy views of its buffers.
// _native.pyi describes the classes.
#ifndef CC_PYTHON_ARROW_INPUT_H_
#define CC_PYTHON_ARROW_INPUT_H_

#include <pybind11/numpy.h>

#include <optional>
#include <vector>

#include "cc/core/example/flat_column.h"
#include "cc/python/errors.h"

namespace dataops {

// Some strings of an Arrow array, for Table.
class InputStrings {
 public:
  using Bytes = py::array_t<uint8_t, py::array::c_style>;
  using Picks = py::array_t<int64_t, py::array::c_style>;

  InputStrings(py::array items, std::vector<Bytes> buffers, std::optional<Picks> picks);

  const example::StringArray& array() const { return array_; }
  size_t size() const { return picks_ ? picks_->size() : array_.count; }
  py::list ToList() const;

 private:
  const py::array items_;
  const std::vector<Bytes> buffers_;
  const std::optional<Picks> picks_;
  example::StringArray array_;
};

void BindArrowInput(py::module_& module);

}  // namespace dataops

#endif  // CC_PYTHON_ARROW_INPUT_H_
