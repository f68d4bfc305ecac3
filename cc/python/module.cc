#include "cc/core/base/build_info.h"
#include "cc/python/bindings.h"

PYBIND11_MODULE(_native, module) {
  module.def("crc32c_implementation", &dataops::Crc32cImplementation);
  module.def("inflate_implementation", &dataops::InflateImplementation);
  dataops::BindProcess(module);
  dataops::BindRemote(module);
  dataops::BindArrowStream(module);
  dataops::BindScanning(module);
  dataops::BindIndexing(module);
  dataops::BindWriting(module);
  dataops::BindOrders(module);
  dataops::BindSelecting(module);
  dataops::BindParsing(module);
  dataops::BindRows(module);
  dataops::BindLoading(module);
}
