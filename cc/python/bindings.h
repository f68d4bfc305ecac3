// The parts of the module dataops_records._native. Its stub file documents them.
#ifndef CC_PYTHON_BINDINGS_H_
#define CC_PYTHON_BINDINGS_H_

#include "cc/python/errors.h"

namespace dataops {

void BindScanning(py::module_& module);
void BindIndexing(py::module_& module);
void BindOrders(py::module_& module);

}  // namespace dataops

#endif  // CC_PYTHON_BINDINGS_H_
