#include <pybind11/stl.h>

#include "cc/python/array_parser.h"
#include "cc/python/bindings.h"
#include "cc/python/schema.h"

namespace dataops {

void BindParsing(py::module_& module) {
  module.def("list_outputs", &DescribeOutputs);
  py::class_<ArrayParser, std::shared_ptr<ArrayParser>>(module, "ArrayParser")
      .def(py::init<const Columns&, const std::optional<Columns>&, ArrayParser::Defaults>());
}

}  // namespace dataops
