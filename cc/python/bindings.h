// The parts of the module dataops_records._native. Its stub file documents them.
#ifndef CC_PYTHON_BINDINGS_H_
#define CC_PYTHON_BINDINGS_H_

#include <memory>
#include <string>
#include <vector>

#include "cc/core/index/manifest.h"
#include "cc/core/io/routing.h"
#include "cc/python/errors.h"

namespace dataops {

using Summaries = std::vector<FileSummary::Row>;
std::shared_ptr<const Manifest> MakeManifest(std::vector<std::string> paths, const Summaries& rows);

inline py::list ListOfBytes(const std::vector<std::string_view>& records) {
  py::list list;
  for (const std::string_view record : records) list.append(py::bytes(record));
  return list;
}

void BindProcess(py::module_& module);
void BindRemote(py::module_& module);
void BindArrowStream(py::module_& module);
void BindScanning(py::module_& module);
void BindIndexing(py::module_& module);
void BindWriting(py::module_& module);
void BindOrders(py::module_& module);
void BindSelecting(py::module_& module);
void BindParsing(py::module_& module);
void BindRows(py::module_& module);
void BindLoading(py::module_& module);

}  // namespace dataops

#endif  // CC_PYTHON_BINDINGS_H_
