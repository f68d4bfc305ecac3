// Binds the queue of bucket requests (remote_calls.h) for the threads in buckets/serving.py, and
// the settings of the disk cache.
#include "cc/core/io/disk_cache.h"
#include "cc/core/io/remote_calls.h"
#include "cc/python/bindings.h"

namespace dataops {

namespace {

RemoteCallRef Take() {
  RemoteCallRef call;
  WithoutGil([&] { call = TakeRemoteCall(); });
  return call;
}

bool Fill(RemoteCall& call, uint64_t at, const py::buffer& bytes) {
  const py::buffer_info view = bytes.request();
  const std::string_view part(static_cast<const char*>(view.ptr), view.size);
  // For so little, taking the GIL again would cost more than the copy.
  if (part.size() < 32 << 10) return FillRemoteCall(call, at, part);
  bool is_wanted = false;
  WithoutGil([&] { is_wanted = FillRemoteCall(call, at, part); });
  return is_wanted;
}

void Answer(RemoteCall& call, const std::string& bytes) {
  WithoutGil([&] { AnswerRemoteCall(call, {}, bytes); });
}

void Fail(RemoteCall& call, int code, const std::string& message) {
  const Status error(static_cast<Code>(code), message);
  WithoutGil([&] { AnswerRemoteCall(call, error, {}); });
}

}  // namespace

void BindRemote(py::module_& module) {
  py::class_<RemoteCall, RemoteCallRef>(module, "RemoteCall")
      .def_property_readonly("kind",
                             [](const RemoteCall& self) { return static_cast<int>(self.kind); })
      .def_property_readonly("path", [](const RemoteCall& self) { return py::bytes(self.path); })
      .def_property_readonly("text", [](const RemoteCall& self) { return py::bytes(self.text); })
      .def_property_readonly(
          "is_wanted",
          [](const RemoteCall& self) { return !self.answered && !self.operation.expired(); })
      .def_readonly("offset", &RemoteCall::offset)
      .def_readonly("size", &RemoteCall::size)
      .def("fill", &Fill)
      .def("answer", &Answer)
      .def("fail", &Fail);
  module.def("configure_cache", &DiskCache::Configure);
  module.def("take_remote_call", &Take);
  module.def("set_serving",
             [](bool is_serving) { WithoutGil([=] { SetServingRemoteCalls(is_serving); }); });
}

}  // namespace dataops
