#include "cc/python/errors.h"

#include <cxxabi.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>

namespace dataops {
namespace {

py::object ExceptionType(Code code) {
  const auto builtin = [](PyObject* type) { return py::reinterpret_borrow<py::object>(type); };
  switch (code) {
    case Code::kDataLoss:
      return py::module_::import("dataops_records._base.errors").attr("DataLossError");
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

// Python ends a daemon thread that asks for the GIL during exit, by unwinding its stack. That would
// abort in a destructor, or free objects without the GIL, so the thread waits for the end here.
void TakeGil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

struct Warning {
  std::string message;
  Warning* earlier;
};
// A list with no lock, which a fork could leave locked.
std::atomic<Warning*> latest_warning = nullptr;

void LogWarningsSoFar() {
  std::vector<std::unique_ptr<Warning>> warnings;
  for (Warning* each = latest_warning.exchange(nullptr); each != nullptr; each = each->earlier) {
    warnings.emplace_back(each);
  }
  for (; !warnings.empty(); warnings.pop_back()) {
    const py::object logger = py::module_::import("dataops_records._base.errors").attr("logger");
    logger.attr("warning")("%s", DecodeMessage(warnings.back()->message));
  }
}

}  // namespace

py::str DecodeMessage(const std::string& message) {
  return py::bytes(message).attr("decode")("utf-8", "backslashreplace");
}

void RaiseIfError(const Status& status) {
  if (status.ok()) return;
  const py::object type = ExceptionType(status.code());
  const py::object error = type(DecodeMessage(status.message()));
  error.attr("status_code") = static_cast<int>(status.code());
  py::set_error(type, error);
  throw py::error_already_set();
}

void WithoutGil(const std::function<void()>& work) {
  PyThreadState* const state = PyEval_SaveThread();
  work();
  TakeGil(state);
}

void RunWithoutGil(const std::function<Status(const Cancelled&)>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSignalPoll(100);
  std::optional<py::error_already_set> interrupt;
  Clock::time_point next_poll = Clock::now() + kSignalPoll;
  PyThreadState* state = nullptr;
  const Cancelled interrupted = [&] {
    if (!interrupt && Clock::now() >= next_poll) {
      next_poll = Clock::now() + kSignalPoll;
      TakeGil(state);
      if (PyErr_CheckSignals() != 0) interrupt.emplace();
      PyEval_SaveThread();
    }
    return interrupt.has_value();
  };
  state = PyEval_SaveThread();
  const Status status = CatchOutOfMemory([&] { return work(interrupted); });
  TakeGil(state);
  LogWarningsSoFar();
  if (interrupt) throw *interrupt;
  RaiseIfError(status);
}

void LogWarning(const std::string& message) {
  auto* const warning = new Warning{message, latest_warning};
  while (!latest_warning.compare_exchange_weak(warning->earlier, warning)) {
  }
}

}  // namespace dataops
