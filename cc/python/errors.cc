#include "cc/python/errors.h"

#include <chrono>
#include <optional>

namespace dataops {
namespace {

py::object ExceptionType(Code code) {
  const auto builtin = [](PyObject* type) { return py::reinterpret_borrow<py::object>(type); };
  switch (code) {
    case Code::kDataLoss:
      return py::module_::import("dataops_records._errors").attr("DataLossError");
    case Code::kInvalidArgument:
      return builtin(PyExc_ValueError);
    case Code::kNotFound:
      return builtin(PyExc_FileNotFoundError);
    case Code::kPermissionDenied:
      return builtin(PyExc_PermissionError);
    default:
      return builtin(PyExc_OSError);
  }
}

}  // namespace

py::str DecodeMessage(const std::string& message) {
  return py::bytes(message).attr("decode")("utf-8", "backslashreplace");
}

void RaiseIfError(const Status& status) {
  if (status.ok()) return;
  py::set_error(ExceptionType(status.code()), DecodeMessage(status.message()));
  throw py::error_already_set();
}

void RunWithoutGil(const std::function<Status(const Cancelled&)>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSignalPoll(100);
  std::optional<py::error_already_set> interrupt;
  Clock::time_point next_poll = Clock::now() + kSignalPoll;
  const Cancelled interrupted = [&] {
    if (!interrupt && Clock::now() >= next_poll) {
      next_poll = Clock::now() + kSignalPoll;
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) interrupt.emplace();
    }
    return interrupt.has_value();
  };
  Status status;
  {
    const py::gil_scoped_release released;
    status = CatchOutOfMemory([&] { return work(interrupted); });
  }
  if (interrupt) throw *interrupt;
  RaiseIfError(status);
}

void LogWarning(const std::string& message) {
  const py::gil_scoped_acquire gil;
  try {
    py::module_::import("dataops_records._errors")
        .attr("logger")
        .attr("warning")("%s", DecodeMessage(message));
  } catch (py::error_already_set& error) {
    error.discard_as_unraisable("logging a warning");
  }
}

}  // namespace dataops
